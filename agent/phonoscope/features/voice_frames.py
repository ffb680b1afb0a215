"""What a voiceprint is made from: the spectrum and the pitch of the loud frames of speech."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Floats, Mask
from phonoscope.features.dynamics import quantile
from phonoscope.features.mfcc import MfccSettings, mfcc
from phonoscope.features.segments import Segment

STEP_FRAMES = 4
"""The periodicity is measured every 40 ms."""
# The models of voices were trained with these, and stored enrolments depend on them.
_FRONT_END = MfccSettings()
_DECIMATION = 4
_PITCH_WINDOW, _PITCH_FFT = 192, 256  # 48 ms hold three of the longest periods
_PERIODS = np.arange(9, 63)  # 65 to 440 Hz, at 4 kHz
_TAPER = np.hanning(_PITCH_WINDOW).astype(np.float32)
_LOW_PASS = np.full(_DECIMATION, 1 / _DECIMATION, np.float32)
_PASS_BAND = np.interp(np.arange(_PITCH_FFT // 2 + 1), [3, 6, 50, 90], [0, 1, 1, 0])
_TO_LAGS = (
    np.cos(2 * np.pi * np.outer(np.arange(len(_PASS_BAND)), [0, *_PERIODS]) / _PITCH_FFT)
    * _PASS_BAND[:, None]
).astype(np.float32)


@dataclass(frozen=True, slots=True)
class VoiceFrames:
    """One row for each 10 ms. They give away the words, so they stay in memory."""

    bands: Floats
    """(frames, filters): the logarithm of each mel band's power."""
    pitch: Floats
    """(frames,): octaves above 100 Hz."""
    voicing: Floats
    """(frames,): how periodic the frame is, from 0 to 1."""

    def __getitem__(self, span: slice) -> "VoiceFrames":
        return VoiceFrames(self.bands[span], self.pitch[span], self.voicing[span])


def mel_bands(segment: Segment, front_end: MfccSettings) -> Floats:
    """The segment's own if they are `front_end`'s. Bundles' front ends differ only in size."""
    if segment.frames.bands.shape[1] == front_end.filters:
        return segment.frames.bands
    return mfcc(segment.samples, front_end).bands[: len(segment.frames.bands)]


def periodicity(samples: Floats, rate: int) -> Floats:
    """(steps, 54): how well each 40 ms repeats at each period, up to 1."""
    hop = rate // 100 // _DECIMATION * STEP_FRAMES
    whole = len(samples) // _DECIMATION * _DECIMATION
    low = samples[:whole].reshape(-1, _DECIMATION) @ _LOW_PASS
    padded = np.pad(low, ((_PITCH_WINDOW - hop) // 2, _PITCH_WINDOW))
    windows = sliding_window_view(padded, _PITCH_WINDOW)[::hop] * _TAPER
    # The magnitude, and not the power, so that one strong harmonic does not pass for the pitch.
    lags = np.abs(np.fft.rfft(windows, _PITCH_FFT, norm="forward")).astype(np.float32) @ _TO_LAGS
    return np.asarray(lags[:, 1:] / (lags[:, :1] + np.float32(1e-20)))


def voice_frames(segment: Segment) -> VoiceFrames:
    bands, strength = mel_bands(segment, _FRONT_END), periodicity(segment.samples, segment.rate)
    count = len(bands)
    best = strength[:, 1:-1].argmax(axis=1) + 1
    before, peak, after = (strength[np.arange(len(best)), best + step] for step in (-1, 0, 1))
    offset = (before - after) / np.minimum(2 * (before - 2 * peak + after), -1e-6)
    hz = segment.rate / _DECIMATION / (_PERIODS[best] + np.clip(offset, -0.5, 0.5))
    return VoiceFrames(
        bands=np.log(bands),
        pitch=np.repeat(np.log2(hz / 100).astype(np.float32), STEP_FRAMES)[:count],
        voicing=np.repeat(np.clip(peak, 0, 1), STEP_FRAMES)[:count],
    )


def loud_frames(frames: VoiceFrames, speech: Mask) -> Mask:
    """The part of `speech` that stands furthest above the noise and the room's echo."""
    level = frames.bands[:, 1:20].mean(axis=1)
    return np.asarray(speech & (level >= quantile(level[speech], 0.15)))
