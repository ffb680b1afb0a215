"""How much of what passed for speech is a whisper, or an instrument.

A whisper has no harmonics, and an instrument holds or repeats its spectral lines exactly. The
spectrum alone shows both, so neither depends on what the BiLSTM has learned.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Floats, Mask, Sums
from phonoscope.features.dynamics import quantile
from phonoscope.features.pitch import decimate, magnitudes
from phonoscope.features.segments import Segment
from phonoscope.models.posteriors import FRAME_S

_RATE = 4000
_WINDOW = 256  # 64 ms, which parts the harmonics of a deep voice
_STEP_FRAMES = 2
_BAND = slice(5, 100)  # bins: 80 to 1560 Hz
_UPPER = slice(25, None)  # of that band, above 470 Hz, where a small change of pitch shows
_ENVELOPE_BINS = 17
_PERIODS = np.arange(9, 62, 0.25)  # samples: 65 to 444 Hz

# Measured on train splits. Of the louder frames, at most 9% were periodic in 46 simulated
# whispers, and at least 19% in pvqd's 30 worst voices and in speech with noise or an echo.
_PERIODIC = 0.45
_WHISPER_SHARE = 0.14
# Similarity of spectral lines. These mark under 3% of the frames of the median speaker there.
_HELD, _HELD_STEPS = 0.95, 4
_REPEATED, _REPEATED_STEPS, _ONE_SERIES = 0.85, 10, 0.5

_BATCH_STEPS = 64  # bounds memory
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_BINS = np.arange(_BAND.stop + _ENVELOPE_BINS // 2)
_NEAR = np.abs(_BINS[:, None] - _BINS[_BAND]) <= _ENVELOPE_BINS // 2
_TO_ENVELOPE = (_NEAR / _NEAR.sum(axis=0)).astype(np.float32)


def _dots(rows: Floats, others: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, others))


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / (np.sqrt(_dots(rows, rows))[:, None] + 1e-12), np.float32)


_COMBS = _unit(np.cos(2 * np.pi * np.outer(_PERIODS, _BINS[_BAND]) / _WINDOW))


@dataclass(frozen=True, slots=True)
class PhonationSums(Sums):
    whispered_s: float = 0.0
    music_s: float = 0.0


def _coming_again(lines: Floats, chosen: Mask) -> Mask:
    """The chosen frames whose lines are also found some time before or after them."""
    steps, others = np.flatnonzero(chosen), np.ascontiguousarray(lines.T)
    found = np.zeros_like(chosen)
    for first in range(0, len(steps), _BATCH_STEPS):
        some = steps[first : first + _BATCH_STEPS]
        alike = lines[some] @ others
        near = some[:, None] + np.arange(1 - _REPEATED_STEPS, _REPEATED_STEPS)
        alike[np.arange(len(some))[:, None], near.clip(0, len(lines) - 1)] = 0
        found[some] = alike.max(axis=1) > _REPEATED
    return found


def _is_music(lines: Floats, periodicity: Floats, spoken: Mask) -> Mask:
    """A note that is held still, or a chord, which is no one series of harmonics, played again."""
    music = _coming_again(lines, spoken & (periodicity < _ONE_SERIES))
    if music.any():
        music = _coming_again(_unit(lines[:, _UPPER]), music)
    music[:-_HELD_STEPS] |= _dots(lines[:-_HELD_STEPS], lines[_HELD_STEPS:]) > _HELD
    return music[spoken]


def measure_phonation(segment: Segment, speech: Mask) -> PhonationSums:
    low, hop = decimate(segment.samples, segment.rate // _RATE), round(FRAME_S * _RATE)
    starts = np.arange(0, len(low) - _WINDOW, _STEP_FRAMES * hop)
    spoken = speech[(starts + _WINDOW // 2) // hop]
    if not spoken.any():
        return PhonationSums()
    frames = sliding_window_view(low, _WINDOW)[: starts[-1] + 1 : _STEP_FRAMES * hop]
    windows = frames - (np.einsum("ij->i", frames) / _WINDOW)[:, None]
    windows *= _TAPER
    spectra = magnitudes(windows)[:, : len(_BINS)]
    roots = np.sqrt(spectra)
    lines = _unit(roots[:, _BAND] - roots @ _TO_ENVELOPE)  # the spectra without their formants
    periodicity = (_COMBS @ lines.T).max(axis=0)

    level = spectra[:, _BAND].sum(axis=1)
    vowels = spoken & (level >= quantile(level[spoken], 0.5))
    speech_s = float(speech.sum()) * FRAME_S
    music_s = speech_s * float(_is_music(lines, periodicity, spoken).mean())
    is_whisper = np.mean(periodicity[vowels] > _PERIODIC) < _WHISPER_SHARE
    return PhonationSums(speech_s - music_s if is_whisper else 0.0, music_s)
