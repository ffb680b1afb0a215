"""Syllables, pauses, and the variation of pitch and loudness in connected speech.

Pitch is measured on every utterance, so only on a few vowel frames at a quarter of the rate.
"""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Doubles, Floats, Mask, Sums, runs
from phonoscope.core.phonology import FEATURES
from phonoscope.features.pitch import decimate, parabolic_peak
from phonoscope.features.segments import Segment
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Voice
from phonoscope.models.posteriors import FRAME_S, Posteriors

SHORTEST_PAUSE_S = 0.2  # a stop's closure is shorter
LONGEST_PAUSE_S = 5.0  # a longer silence ends the speech, and is not a pause in it
_SYLLABIC = FEATURES.index("syllabic")
_SHORTEST_VOWEL_FRAMES = 2  # chosen by hand: one frame is a flicker of the posteriors

# The pitch tracker's settings were chosen by hand, for speed. On 58 LibriSpeech speakers its median
# is within 5% of Praat's for 50 (`evaluate --only voice`).
_EVERY_FRAMES = 3
_RATE = 4000
_WINDOW, _FFT = 176, 256
_LAGS = np.arange(7, 65)  # with a neighbour at each end, 63 to 500 Hz
_LEAST_CORRELATION = 0.5
_LEAST_FRAMES = 15
_BIN_SEMITONES = 0.25
_BIN_SCALE = np.arange(0, 39, _BIN_SEMITONES)
_BASE_HZ = 55.0
_WIDEST_SEMITONES = 10  # further from the median is mostly creak, or the wrong octave

_TAPER = np.hanning(_WINDOW + 2)[1:-1].astype(np.float32)
_TO_LAGS = np.cos(2 * np.pi * np.outer(np.arange(_FFT // 2 + 1), [0, *_LAGS]) / _FFT)
_TO_LAGS /= np.correlate(_TAPER, _TAPER, "full")[_WINDOW - 1 :][[0, *_LAGS]]
# Above 1 kHz the lags are too coarse, and below 60 Hz there is only rumble.
_PASS_BAND = np.interp(np.fft.rfftfreq(_FFT, 1 / _RATE), [30, 70, 400, 1200], [0, 1, 1, 0])
_FILTERED_LAGS = (_TO_LAGS * _PASS_BAND[:, None]).astype(np.float32)
_LONG_LAG_COST = (0.06 * np.log2(_LAGS[1:-1])).astype(np.float32)

_UNVOICED = Reason(
    code=ReasonCode.TOO_LITTLE_VOICE,
    text="Too few vowels had a clear pitch. Record more speech, closer to the microphone.",
)


@dataclass(frozen=True, slots=True)
class TimingSums(Sums):
    syllables: float = 0.0
    articulation_s: float = 0.0
    pauses: int = 0
    pause_s: float = 0.0


def pause(seconds: float) -> TimingSums:
    """What a silence between two stretches of speech adds."""
    if seconds < SHORTEST_PAUSE_S:
        return TimingSums(articulation_s=seconds)
    return TimingSums(pauses=1, pause_s=seconds) if seconds <= LONGEST_PAUSE_S else TimingSums()


def count_syllables(posteriors: Posteriors, speech: Mask) -> int:
    """Vowels, with two thresholds, so that a long vowel that wavers counts once."""
    syllabic = posteriors.features[:, _SYLLABIC] * speech
    starts, stops = runs(syllabic > 0.3)
    clear = np.concatenate([[0], np.cumsum(syllabic > 0.5)])
    return int(np.sum(clear[stops] - clear[starts] >= _SHORTEST_VOWEL_FRAMES))


def measure_timing(posteriors: Posteriors, speech: Mask) -> TimingSums:
    starts, stops = runs(speech)
    gaps = (starts[1:] - stops[:-1]) * FRAME_S
    is_pause = gaps >= SHORTEST_PAUSE_S
    pauses = gaps[is_pause & (gaps <= LONGEST_PAUSE_S)]
    return TimingSums(
        syllables=count_syllables(posteriors, speech),
        articulation_s=float(speech.sum() * FRAME_S + gaps[~is_pause].sum()),
        pauses=len(pauses),
        pause_s=float(pauses.sum()),
    )


@dataclass(frozen=True, slots=True)
class ProsodySums(Sums):
    pitches: Doubles = field(default_factory=lambda: np.zeros(len(_BIN_SCALE)))
    """How many frames had each pitch."""
    vowel_frames: int = 0
    level_spread: float = 0.0
    """Squared dB from each utterance's own mean, so that moving from the microphone is left out."""

    def voice(self) -> Voice | None:
        if self.vowel_frames < _LEAST_FRAMES:
            return None
        loudness = round(float(np.sqrt(self.level_spread / self.vowel_frames)), 1)
        if self.pitches.sum() < max(_LEAST_FRAMES, self.vowel_frames / 4):
            return Voice(loudness_sd_db=loudness, reasons=(_UNVOICED,))
        below = np.cumsum(self.pitches) - self.pitches / 2
        median = np.interp(self.pitches.sum() / 2, below, _BIN_SCALE)
        near = self.pitches * (np.abs(_BIN_SCALE - median) <= _WIDEST_SEMITONES) + 1e-9
        mean = np.average(_BIN_SCALE, weights=near)
        spread = np.sqrt(np.average((_BIN_SCALE - mean) ** 2, weights=near))
        return Voice(
            f0_hz=round(float(_BASE_HZ * 2 ** (median / 12)), 1),
            f0_sd_semitones=round(float(spread), 2),
            loudness_sd_db=loudness,
        )


def _pitches_hz(windows: Floats) -> Doubles:
    """Of those that are periodic."""
    spectrum = np.fft.rfft(windows, _FFT, norm="forward")
    lags = (spectrum.real**2 + spectrum.imag**2).astype(np.float32, copy=False) @ _FILTERED_LAGS
    match = lags[:, 1:] / (lags[:, :1] + np.float32(1e-20))
    left, middle, right = match[:, :-2], match[:, 1:-1], match[:, 2:]
    offset, height = parabolic_peak(left, middle, right)
    height = np.where((middle > left) & (middle >= right), height, 0)
    best = (np.arange(len(height)), (height - _LONG_LAG_COST).argmax(axis=1))
    hz = _RATE / (_LAGS[1:-1][best[1]] + offset[best])
    return np.asarray(hz[height[best] > _LEAST_CORRELATION])


def measure_prosody(segment: Segment, posteriors: Posteriors, speech: Mask) -> ProsodySums:
    low, hop = decimate(segment.samples, segment.rate // _RATE), round(FRAME_S * _RATE)
    vowels = np.flatnonzero(speech & (posteriors.features[:, _SYLLABIC] > 0.5))[::_EVERY_FRAMES]
    starts = vowels * hop + (hop - _WINDOW) // 2
    starts = starts[(starts >= 0) & (starts + _WINDOW <= len(low))]
    if not len(starts):
        return ProsodySums()
    windows = sliding_window_view(low, _WINDOW)[starts] * _TAPER
    level = 10 * np.log10(np.einsum("ij,ij->i", windows, windows) + np.float32(1e-14))
    bins = np.rint(12 / _BIN_SEMITONES * np.log2(_pitches_hz(windows) / _BASE_HZ)).astype(np.intp)
    counts = np.bincount(bins.clip(0, len(_BIN_SCALE) - 1), minlength=len(_BIN_SCALE))
    return ProsodySums(counts.astype(np.float64), len(level), float(level.var() * len(level)))
