"""Blind estimates of noise, reverberation, other talkers, bandwidth and clipping."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from phonoscope.core.arrays import Doubles, Floats, Mask, Sums
from phonoscope.features.dynamics import quantile
from phonoscope.features.mfcc import MfccSettings, band_edges
from phonoscope.features.segments import Segment
from phonoscope.features.voicing import moving_top_ratio, signal_to_noise_db
from phonoscope.messages.result import Quality
from phonoscope.models.posteriors import Posteriors

_ECHO_FRAMES = 15
# Set on calibration speakers with another reader 15 dB down. Alone, 98% of them are above 33 dB.
_TALK_HEARD_DB, _BEHIND_DB, _WORD_FRAMES = 28.0, 10.0, 30
_NARROWEST_LEARNED_HZ = 2400
_EDGE_FRAMES, _GATED_POWER = 5, 10**-5.5  # ungated calibration speakers have at most 7% under it
_BAND_RANGE_DB = 33.0
_CLIPPING_STEP = 7  # a sample of the samples is enough for a share
# On 86 unclipped training clips (LibriSpeech, speechocean, PVQD) these find at most 0.3%.
_CLIPPING_MARGINS = (0.1, 0.25)


@dataclass(frozen=True, slots=True)
class QualitySums(Sums):
    """Each estimate times the speech frames that it is from."""

    frames: int = 0
    steady_snr_db: float = 0.0
    heard_snr_db: float = 0.0
    clarity_db: float = 0.0
    bandwidth_hz: float = 0.0
    clipped_ratio: float = 0.0
    background_db: float = 0.0
    """0 from a BiLSTM that cannot tell."""
    gated: float = 0.0
    """The share of the time in and just beside speech that is all but silent."""

    def mean(self) -> Quality:
        if not self.frames:
            return Quality()
        return Quality(
            snr_db=round(self.steady_snr_db / self.frames, 1),
            clarity_db=round(self.clarity_db / self.frames, 1),
            bandwidth_hz=round(self.bandwidth_hz / self.frames, -1),
            clipped_ratio=round(self.clipped_ratio / self.frames, 4),
            background_db=round(self.background_db / self.frames, 1) or None,
        )

    def conditions(self) -> Doubles:
        """`norms.CONDITIONS`: 0 in a studio, and about 1 where they hurt."""
        totals = (self.heard_snr_db, self.clarity_db, self.bandwidth_hz, self.background_db)
        snr, clarity, band, background = (total / max(self.frames, 1) for total in totals)
        talk = (35 - background) / 25 if background else 0
        clipping = self.clipped_ratio / max(self.frames, 1) / 0.2
        return np.maximum(
            0, [(35 - snr) / 25, (30 - clarity) / 25, (7000 - band) / 3500, talk, clipping]
        )


@cache
def _band_tables(front_end: MfccSettings) -> tuple[Doubles, Floats]:
    """The bands' centres, and weights that undo pre-emphasis and leave out rumble."""
    centres = band_edges(front_end)[1:-1]
    turn = np.exp(-2j * np.pi * centres / front_end.rate)
    weights = (centres > 150) / np.abs(1 - front_end.preemphasis * turn) ** 2
    return centres, weights.astype(np.float32)


def _steady_snr_db(power: Floats, speech: Mask) -> float:
    """Speech against the pauses, once its echo has died away, or against its quietest frames."""
    near_speech = np.convolve(speech, np.ones(_ECHO_FRAMES))[: len(speech)] > 0
    pauses = np.sort(power[~near_speech])
    if len(pauses) >= 20:
        noise = pauses[len(pauses) // 2]
    else:
        noise = np.partition(power, len(power) // 30)[len(power) // 30]
    return signal_to_noise_db(float(power[speech].mean() / noise))


def _bandwidth_hz(bands: Floats, centres: Doubles, nyquist: float) -> float:
    """Where the speech's long-term spectrum falls away for good."""
    level = 10 * np.log10(bands.mean(axis=0))
    last = int(np.flatnonzero(level > level.max() - _BAND_RANGE_DB)[-1])
    return nyquist if last == len(level) - 1 else float(centres[last])


def clipped_ratio(samples: Floats) -> float:
    """The share of samples piled up at either extreme, at whatever level they were clipped."""
    ordered = np.sort(samples[::_CLIPPING_STEP]) - samples.mean()
    piled = 0
    for side in (ordered, -ordered[::-1]):
        # Resampling and codecs ring round the ceiling, so the peak is not where the pile is.
        ceiling = side[int(0.995 * (len(side) - 1))]
        below, near = np.searchsorted(side, [0.5 * ceiling, 0.75 * ceiling], "right").tolist()
        at_the_top = len(side) - near - (near - below) * 3 // 4
        # Gross clipping rings so widely that it shows only in how many samples are large.
        piled += max(0, at_the_top, len(side) - below - len(side) // 7)
    return min(1.0, max(piled / len(ordered), moving_top_ratio(samples, *_CLIPPING_MARGINS)))


def foreground(segment: Segment, posteriors: Posteriors, front_end: MfccSettings) -> Mask:
    """The speech, without the background talk that the BiLSTM lets through in a long pause.

    That is told by its level, and only where talk is heard behind the loud speech too: someone's
    own quiet words must count.
    """
    speech, background = posteriors.speech, posteriors.background_db
    if background is None or not speech.any():
        return speech
    level = 10 * np.log10(segment.frames.bands @ _band_tables(front_end)[1])
    peak = quantile(level[speech], 0.97)
    loud = level > peak - _BEHIND_DB
    if background[speech & loud].mean() > _TALK_HEARD_DB:
        return speech
    near = np.convolve(loud & speech, np.ones(2 * _WORD_FRAMES + 1))[_WORD_FRAMES:-_WORD_FRAMES]
    return np.asarray(speech & (near > 0))


def _gated_share(power: Floats, speech: Mask) -> float:
    near = np.convolve(speech, np.ones(2 * _EDGE_FRAMES + 1))[_EDGE_FRAMES:-_EDGE_FRAMES] > 0
    return float(np.mean(power[near] < _GATED_POWER * quantile(power[speech], 0.97)))


def measure_quality(
    segment: Segment, posteriors: Posteriors, speech: Mask, front_end: MfccSettings
) -> QualitySums:
    centres, weights = _band_tables(front_end)
    bands, frames = segment.frames.bands, int(speech.sum())
    power = bands @ weights
    bandwidth = _bandwidth_hz(bands[speech], centres, front_end.rate / 2)
    # Weak fricatives narrow the long-term spectrum too, so the BiLSTM's estimate comes first.
    if posteriors.bandwidth_hz is not None and bandwidth > _NARROWEST_LEARNED_HZ:
        bandwidth = min(float(posteriors.bandwidth_hz[speech].mean()), front_end.rate / 2)
    background = posteriors.background_db
    return QualitySums(
        frames=frames,
        background_db=0.0 if background is None else float(background[speech].clip(1).sum()),
        gated=frames * _gated_share(power, speech),
        steady_snr_db=frames * _steady_snr_db(power, speech),
        heard_snr_db=float(posteriors.snr_db[speech].sum()),
        clarity_db=float(posteriors.clarity_db[speech].sum()),
        bandwidth_hz=frames * bandwidth,
        # Pauses do not clip, so all that is found counts against the speech.
        clipped_ratio=min(frames, len(speech) * clipped_ratio(segment.samples)),
    )
