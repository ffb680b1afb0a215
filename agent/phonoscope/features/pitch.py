"""Pitch by the autocorrelation method of Boersma (1993), Proceedings of the IFA 17, 97-110."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Doubles, Floats, Ints, Mask, viterbi

HOP_S = 0.01
# The range, thresholds and costs are the defaults of Praat's To Pitch (ac).
LOWEST_HZ = 75.0
HIGHEST_HZ = 600.0
_CANDIDATES = 6  # Praat keeps 15; fewer are faster, and `evaluate --only voice` shows the agreement
_VOICING_THRESHOLD = 0.45
_SILENCE_THRESHOLD = 0.03
_OCTAVE_COST = 0.01
_OCTAVE_JUMP_COST = 0.35
_VOICING_CHANGE_COST = 0.14
_BATCH_FRAMES = 32  # bounds memory


@dataclass(frozen=True, slots=True)
class PitchTrack:
    hz: Doubles
    """(frames,), and 0 where unvoiced. Frame i is centred on the i-th hop."""
    lowest_hz: float

    @property
    def voiced(self) -> Mask:
        return self.hz > 0


def _frames_at(samples: Floats, size: int, hop: int, frames: Ints) -> Doubles:
    """(frames, size), each centred on its hop and without its mean. `frames` must rise."""
    starts = frames * hop - (size - hop) // 2
    first, stop = int(starts[0]), int(starts[-1]) + size
    if first >= 0 and stop <= len(samples):
        batch = sliding_window_view(samples, size)[starts].astype(np.float64)
    else:
        indices = starts[:, None] + np.arange(size)
        is_inside = (indices >= 0) & (indices < len(samples))
        batch = np.multiply(samples.take(indices, mode="clip"), is_inside, dtype=np.float64)
    batch -= batch.mean(axis=1, keepdims=True)
    return batch


def frame_batches(
    samples: Floats, size: int, hop: int, frames: Ints | None = None
) -> Iterator[Doubles]:
    """Every frame, or those given, a bounded number at a time."""
    frames = np.arange(len(samples) // hop) if frames is None else frames
    for start in range(0, len(frames), _BATCH_FRAMES):
        yield _frames_at(samples, size, hop, frames[start : start + _BATCH_FRAMES])


def amplitude(samples: Floats) -> float:
    """The furthest from the mean."""
    mean = samples.mean()
    return float(max(samples.max() - mean, mean - samples.min())) + 1e-12


def decimate(samples: Floats, factor: int) -> Floats:
    """Sums of `factor` samples: a crude low-pass, which is enough for the lowest harmonics."""
    whole = len(samples) // factor
    return samples[: whole * factor].reshape(whole, factor) @ np.ones(factor, np.float32)


def magnitudes(frames: Floats) -> Floats:
    """Of each row's spectrum. Only with its 1/n scaling does NumPy's FFT stay in float32."""
    found = np.abs(np.fft.rfft(frames, norm="forward")).astype(np.float32, copy=False)
    found *= frames.shape[-1]
    return found


def parabolic_peak(left: Doubles, middle: Doubles, right: Doubles) -> tuple[Doubles, Doubles]:
    """The top of the parabola through three neighbours: its offset from the middle, and height."""
    offset = np.clip(0.5 * (right - left) / np.maximum(2 * middle - left - right, 1e-12), -1, 1)
    return offset, middle + 0.25 * (right - left) * offset


def _autocorrelation(frames: Doubles, lags: int) -> Doubles:
    size = 1 << (frames.shape[-1] + lags).bit_length()
    correlation = np.fft.irfft(np.abs(np.fft.rfft(frames, size)) ** 2)[..., :lags]
    return np.asarray(correlation / (correlation[..., :1] + 1e-30))


def _candidates(
    frames: Doubles, rate: int, lowest_hz: float, loudest: float
) -> tuple[Doubles, Doubles]:
    """Each frame's frequencies and their strengths. The first of them stands for unvoiced."""
    taper = np.hanning(frames.shape[1] + 2)[1:-1]
    lags = int(rate / lowest_hz) + 2
    tapered = frames * taper
    correlation = _autocorrelation(tapered, lags) / _autocorrelation(taper, lags)
    left, middle, right = correlation[:, :-2], correlation[:, 1:-1], correlation[:, 2:]
    offset, height = parabolic_peak(left, middle, right)
    hz = rate / np.maximum(np.arange(1, lags - 1) + offset, 1)
    is_peak = (middle > left) & (middle >= right) & (hz <= HIGHEST_HZ)
    strength = np.minimum(height, 1) - _OCTAVE_COST * np.log2(HIGHEST_HZ / hz)
    strength = np.where(is_peak, strength, -1.0)
    best = np.argpartition(-strength, _CANDIDATES, axis=1)[:, :_CANDIDATES]
    loudness = np.abs(tapered).max(axis=1, keepdims=True) / loudest
    quietness = np.maximum(0, 2 - loudness * (1 + _VOICING_THRESHOLD) / _SILENCE_THRESHOLD)
    return (
        np.hstack([np.zeros_like(loudness), np.take_along_axis(hz, best, axis=1)]),
        np.hstack([_VOICING_THRESHOLD + quietness, np.take_along_axis(strength, best, axis=1)]),
    )


def _step_costs(hz: Doubles) -> Iterator[Doubles]:
    """(to, from) for each step: few octave jumps and few changes of voicing."""
    for start in range(0, len(hz) - 1, _BATCH_FRAMES):
        octaves = np.log2(np.maximum(hz[start : start + _BATCH_FRAMES + 1], 1))
        costs = _OCTAVE_JUMP_COST * np.abs(octaves[1:, :, None] - octaves[:-1, None, :])
        costs[:, 0, 1:] = costs[:, 1:, 0] = _VOICING_CHANGE_COST
        yield from costs


def track_pitch(samples: Floats, rate: int, lowest_hz: float = LOWEST_HZ) -> PitchTrack:
    hop = round(HOP_S * rate)
    if len(samples) < hop:
        return PitchTrack(np.zeros(0), lowest_hz)
    loudest = amplitude(samples)
    hz, strengths = found = np.empty((2, len(samples) // hop, _CANDIDATES + 1))
    for index, batch in enumerate(frame_batches(samples, round(3 * rate / lowest_hz), hop)):
        rows = slice(index * _BATCH_FRAMES, (index + 1) * _BATCH_FRAMES)
        found[:, rows] = _candidates(batch, rate, lowest_hz, loudest)
    return PitchTrack(hz[np.arange(len(hz)), viterbi(strengths, _step_costs(hz))], lowest_hz)
