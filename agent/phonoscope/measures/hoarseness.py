"""What a listener hears as hoarseness: weak harmonics, and a pitch and level that do not hold.

It needs no pitch track, which the worst voices defeat, and it pools by addition.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Doubles, Floats, Ints, Mask, Sums
from phonoscope.features.pitch import magnitudes, parabolic_peak

_RATE, _HOP, _WINDOW, _FFT = 16_000, 160, 768, 1024
_BATCH_FRAMES = 64  # bounds memory
# All chosen by cross-validation on the speakers of PVQD's training split.
_EDGES_HZ = np.array([60, 500, 1000, 1800, 2800, 4000, 5500, 7500])
_PERIODS = slice(32, 267)  # samples: 500 to 60 Hz
_ENVELOPE_BINS = 17
_QUIETEST_DB, _WEIGHT_DB = -20.0, 15.0

_HZ = np.fft.rfftfreq(_FFT, 1 / _RATE).astype(np.float32)
_BANDS = (np.digitize(_HZ, _EDGES_HZ)[:, None] == np.arange(1, len(_EDGES_HZ))).astype(np.float32)
_BAND_MEANS = _BANDS / _BANDS.sum(axis=0)
_PITCH_BAND = np.interp(_HZ, [30, 80, 1500, 5000], [0, 1, 1, 0]).astype(np.float32)
_PITCH_BINS = int(np.flatnonzero(_PITCH_BAND)[-1]) + 1
_REACH, _BLOCK_BINS = 3 * _ENVELOPE_BINS // 2, len(_HZ) // 9
_TAPER = np.hanning(_WINDOW).astype(np.float32)


class Sampling(NamedTuple):
    """In frames of 10 ms."""

    every: int
    lags: tuple[int, ...]
    """Each frame is compared with those that come this much later."""


VOWEL = Sampling(3, (1, 4, 12))
SPEECH = Sampling(6, (2,))  # sparse, since it runs on every utterance


@dataclass(frozen=True, slots=True)
class HoarsenessSums(Sums):
    seconds: float = 0.0
    cues: Doubles | float = 0.0
    """Each cue's mean, times `seconds`."""

    def mean(self) -> Doubles:
        return np.asarray(self.cues / self.seconds)


class _Frames(NamedTuple):
    bands_db: Floats
    ripple: Floats
    """The log spectrum without its formants."""
    depth: Floats
    """The ripple's RMS in each band."""
    period: Floats
    prominence: Floats


@cache
def _tables() -> tuple[Floats, Floats]:
    """From a block of bins and its margins to its envelope, and from a ripple to its cepstrum."""
    kernel = np.convolve(np.ones(2 * _ENVELOPE_BINS + 1), np.ones(_ENVELOPE_BINS))
    shifted = sliding_window_view(np.pad(kernel, _BLOCK_BINS - 1), _BLOCK_BINS)[:, ::-1]
    turns = np.outer(np.arange(_PITCH_BINS), np.arange(_PERIODS.start - 1, _PERIODS.stop + 1))
    cosine = np.cos(2 * np.pi * np.arange(_FFT) / _FFT).astype(np.float32) * (2 / _FFT)
    to_cepstrum = cosine[turns & (_FFT - 1)] * _PITCH_BAND[:_PITCH_BINS, None]
    return np.ascontiguousarray(shifted / kernel.sum(), np.float32), to_cepstrum


def _envelope(level: Floats) -> Floats:
    """Two moving means in a row, mirrored at the ends, as a small product for each block."""
    mirrored = np.hstack([level[:, _REACH:0:-1], level, level[:, -2 : -_REACH - 2 : -1]])
    blocks = sliding_window_view(mirrored, _BLOCK_BINS + 2 * _REACH, axis=1)[:, ::_BLOCK_BINS]
    return np.asarray(blocks.swapaxes(0, 1) @ _tables()[0]).swapaxes(0, 1).reshape(level.shape)


def _describe(windows: Floats) -> _Frames:
    padded = np.zeros((len(windows), _FFT), np.float32)
    windows -= windows.mean(axis=1, keepdims=True)
    np.multiply(windows, _TAPER, out=padded[:, :_WINDOW])
    power = magnitudes(padded) ** 2
    power += 1e-9 * power.sum(axis=1, keepdims=True) + 1e-20
    ripple = np.log(power)
    ripple -= _envelope(ripple)
    cepstrum = ripple[:, :_PITCH_BINS] @ _tables()[1]  # with a neighbour at each end
    best = cepstrum[:, 1:-1].argmax(axis=1)
    left, middle, right = cepstrum[np.arange(len(best)), best + np.arange(3)[:, None]]
    offset, height = parabolic_peak(left, middle, right)
    return _Frames(
        10 * np.log10(power @ _BANDS),
        ripple,
        np.sqrt(ripple**2 @ _BAND_MEANS),
        (_PERIODS.start + best + offset).astype(np.float32),
        np.maximum(height, 0).astype(np.float32),
    )


def _cues(windows: Floats, frames: Ints, lags: tuple[int, ...]) -> Doubles:
    """(frames, cues). `windows` has a row for every hop."""
    now = _describe(windows[frames])
    harmonics = np.cos(np.outer(now.period, _HZ * np.float32(2 * np.pi / _RATE)))
    cues = [
        now.prominence,
        np.log(now.prominence + 1e-3),
        np.log(now.period),
        (now.ripple * harmonics) @ _BAND_MEANS,
        now.depth,
        now.bands_db - now.bands_db.max(axis=1, keepdims=True),
    ]
    for lag in lags:
        later = _describe(windows[frames + lag])
        semitones = 12 * np.abs(np.log2(later.period / now.period))
        cues += [
            np.log(np.minimum(semitones, 1) + 0.02),
            (semitones > 1).astype(np.float32),
            np.log(np.abs(later.bands_db - now.bands_db) + 0.05),
            (now.ripple * later.ripple) @ _BAND_MEANS / (now.depth * later.depth + 1e-6),
        ]
    return np.column_stack(cues).astype(np.float64)


def measure_hoarseness(
    samples: Floats, sampling: Sampling, heard: Mask | None = None
) -> HoarsenessSums:
    """Over the louder frames, of those `heard` if given. `samples` are at 16 kHz."""
    hops = samples[: len(samples) // _HOP * _HOP].reshape(-1, _HOP)
    span = _WINDOW // _HOP + 1
    frames = np.arange(0, len(hops) - span - max(sampling.lags), sampling.every)
    if heard is not None:
        frames = frames[heard[frames + span // 2]]
    if not len(frames):
        return HoarsenessSums()
    sums = np.stack([np.einsum("ij->i", hops), np.einsum("ij,ij->i", hops, hops)], dtype=np.float64)
    mean, square = sums[:, frames[:, None] + np.arange(span)].mean(axis=2) / _HOP
    power = np.maximum(square - mean**2, 0) + 1e-20
    level = 10 * np.log10(power)
    level -= np.average(level, weights=power)
    frames, level = frames[level > _QUIETEST_DB], level[level > _QUIETEST_DB]
    weights = 10 ** (np.minimum(level, 0) / _WEIGHT_DB)
    batches = (slice(at, at + _BATCH_FRAMES) for at in range(0, len(frames), _BATCH_FRAMES))
    windows = sliding_window_view(samples, _WINDOW)[::_HOP]
    total = np.sum([weights[b] @ _cues(windows, frames[b], sampling.lags) for b in batches], axis=0)
    seconds = len(frames) * sampling.every * _HOP / _RATE
    return HoarsenessSums(seconds, total * seconds / weights.sum())
