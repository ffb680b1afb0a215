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
_BATCH_FRAMES = 256  # bounds memory


@dataclass(frozen=True, slots=True)
class PitchTrack:
    hz: Doubles
    """(frames,), and 0 where unvoiced. Frame i is centred on the i-th hop."""
    lowest_hz: float

    @property
    def voiced(self) -> Mask:
        return self.hz > 0


def frame_batches(samples: Floats, size: int, hop: int) -> Iterator[Doubles]:
    """(frames, size), each centred on its hop and without its mean, a bounded number at a time."""
    frames = sliding_window_view(np.pad(samples, ((size - hop) // 2, size)), size)[::hop]
    frames = frames[: len(samples) // hop]
    for start in range(0, len(frames), _BATCH_FRAMES):
        batch = frames[start : start + _BATCH_FRAMES].astype(np.float64)
        yield batch - batch.mean(axis=1, keepdims=True)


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


def _best_path(hz: Doubles, strengths: Doubles) -> Ints:
    """Strong candidates, with few octave jumps and few changes of voicing."""
    octaves = np.log2(np.maximum(hz, 1))
    costs = _OCTAVE_JUMP_COST * np.abs(octaves[1:, :, None] - octaves[:-1, None, :])
    costs[:, 0, 1:] = costs[:, 1:, 0] = _VOICING_CHANGE_COST
    return viterbi(strengths, costs)


def track_pitch(samples: Floats, rate: int, lowest_hz: float = LOWEST_HZ) -> PitchTrack:
    hop = round(HOP_S * rate)
    if len(samples) < hop:
        return PitchTrack(np.zeros(0), lowest_hz)
    loudest = float(np.abs(samples - samples.mean()).max()) + 1e-12
    batches = frame_batches(samples, round(3 * rate / lowest_hz), hop)
    found = [_candidates(batch, rate, lowest_hz, loudest) for batch in batches]
    hz, strengths = (np.concatenate(part) for part in zip(*found, strict=True))
    return PitchTrack(hz[np.arange(len(hz)), _best_path(hz, strengths)], lowest_hz)
