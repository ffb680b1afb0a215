"""A take's spectrum and pitch, and the signs that tell a voice from other periodic sounds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Doubles, Floats, Ints, Mask
from phonoscope.features.pitch import HOP_S, PitchTrack, frame_batches, track_pitch

BIN_HZ = 31.25  # a window of 32 ms
HIGHEST_SNR_DB = 60.0  # beyond it, an estimate measures only rounding noise
_MOST_SPECTRA = 1500  # held at once, which bounds memory
VOICE_BAND_HZ = (60, 8000)
# What a voice can be. Chosen by hand on folds 0 and 1 of the Italian vowels and repetitions,
# against synthetic beeps, hum, sirens and engines. `evaluate --only voice` counts what still
# passes.
_DEEP_VOICE_HZ = 55.0
_HIGHEST_VOICE_HZ = 420.0
_HIGH_VOICE_HZ = 250.0
_LEAST_FUNDAMENTAL_SHARE = 0.03
_MOST_SINGLE_LINE_SHARE = 0.99
_LONE_LINE_SHARE = 0.01
_MOST_TREBLE_DB = -5.0
_CEILING_SAMPLES = 320  # a whole cycle of the deepest voice
_BATCH_CEILINGS = 256  # bounds memory
_LOUD_SHARE = 0.4  # chosen by hand: frames far below the loudest cannot be at the ceiling
# On 127 unclipped vowels of PVQD's training split these find at most 0.7%.
_VOWEL_MARGINS = (0.04, 0.16)


def _spectra(samples: Floats, rate: int, frames: Ints | None = None) -> Iterator[Floats]:
    size = round(rate / BIN_HZ)
    taper = np.hanning(size)
    scale = 2 / size / np.sum(taper**2)
    yield np.zeros((0, size // 2 + 1), np.float32)
    for batch in frame_batches(samples, size, round(HOP_S * rate), frames):
        yield (scale * np.abs(np.fft.rfft(batch * taper)) ** 2).astype(np.float32)


def spectra(samples: Floats, rate: int, frames: Ints | None = None) -> Floats:
    """(frames, bins): the power in each `BIN_HZ`, of every frame or of those given."""
    return np.concatenate(list(_spectra(samples, rate, frames)))


@dataclass(frozen=True, slots=True)
class Sound:
    """Its frames are the pitch track's. Their spectra are made when wanted, since those of a long
    take would outweigh its samples."""

    samples: Floats
    rate: int
    pitch: PitchTrack
    level: Doubles
    """(frames,) in `VOICE_BAND_HZ`."""

    def power(self, frames: Ints) -> Floats:
        return spectra(self.samples, self.rate, frames)

    def levels(self, *bands: tuple[float, float]) -> Doubles:
        """(bands, frames)"""
        return _levels(self.samples, self.rate, *bands)


def spread_over(frames: Mask) -> Ints:
    """Their indices or, if they are too many to hold the spectra of, some throughout them."""
    indices = np.flatnonzero(frames)
    return indices[:: max(1, -(-len(indices) // _MOST_SPECTRA))]


def _levels(samples: Floats, rate: int, *bands: tuple[float, float]) -> Doubles:
    batches = _spectra(samples, rate)
    return np.hstack([[band_db(power, *band) for band in bands] for power in batches])


def describe_sound(samples: Floats, rate: int) -> Sound:
    pitch = track_pitch(samples, rate)
    if pitch.voiced.sum() < len(pitch.hz) / 4:
        # Only as a last resort: this low a floor takes a rough voice for its own lower octave.
        deep = track_pitch(samples, rate, _DEEP_VOICE_HZ)
        pitch = deep if deep.voiced.sum() > 3 * pitch.voiced.sum() else pitch
    return Sound(samples, rate, pitch, _levels(samples, rate, VOICE_BAND_HZ)[0])


def band_db(power: Floats, low_hz: float, high_hz: float) -> Doubles:
    """The level in a band, below full scale. `power` is from `spectra`, or a mean of its rows."""
    inside = power[..., round(low_hz / BIN_HZ) : round(high_hz / BIN_HZ)]
    return np.asarray(10 * np.log10(inside.sum(axis=-1, dtype=np.float64) + 1e-14))


def signal_to_noise_db(ratio: float) -> float:
    """From the power of signal and noise together, over the power of the noise alone."""
    return min(HIGHEST_SNR_DB, float(10 * np.log10(max(ratio - 1, 0.01))))


def moving_top_ratio(samples: Floats, narrow: float, wide: float) -> float:
    """The share of samples piled up under a ceiling that moves, found afresh in each loud frame.

    Clipping one side shifts the local mean, so removing the offset leaves the ceiling uneven.
    The margins are shares of the ceiling. A pile has more in the `narrow` than in the rest.
    """
    frames = samples[: len(samples) - len(samples) % _CEILING_SAMPLES].reshape(-1, _CEILING_SAMPLES)
    if not len(frames):
        return 0.0
    piled, mean = 0, samples.mean()
    for sign, tops in ((1, frames.max(axis=1) - mean), (-1, mean - frames.min(axis=1))):
        loud = np.flatnonzero(tops > _LOUD_SHARE * np.sort(tops)[int(0.95 * (len(tops) - 1))])
        for first in range(0, len(loud), _BATCH_CEILINGS):
            some = loud[first : first + _BATCH_CEILINGS]
            side, ceilings = sign * (frames[some] - mean), tops[some, np.newaxis]
            inner, outer = (side > (1 - drop) * ceilings for drop in (narrow, wide))
            excess = (2 * inner.view(np.int8) - outer).sum(axis=1, dtype=np.int16)
            piled += int(np.maximum(0, excess).sum())
    return piled / len(samples)


def flat_top_ratio(samples: Floats) -> float:
    """The share of samples that were clipped, in a sound that may have one peak in every cycle.

    Unclipped, even a pure tone has no more samples in its top margin than in the next three.
    """
    piled, mean = 0, samples.mean()
    pieces = np.array_split(samples, len(samples) // (_BATCH_CEILINGS * _CEILING_SAMPLES) + 1)
    for sign, top in ((1, samples.max() - mean), (-1, mean - samples.min())):
        # The wide margin is for clipping that a codec or a resampler has since made ring.
        marks = np.array([(1 - drop) * top for drop in (0.02, 0.08, 0.15, 0.6)])[:, None]
        above = np.sum([np.sum(sign * (each - mean) > marks, axis=1) for each in pieces], axis=0)
        piled += int(max(0, 2 * above[0] - above[1], 2 * above[2] - above[3]))
    return min(1.0, max(piled / len(samples), moving_top_ratio(samples, *_VOWEL_MARGINS)))


def _stands_alone(power: Floats) -> Mask:
    """Whether each frame's strongest line is above any voice's pitch, with no harmonic near it."""
    strongest, reach = power.argmax(axis=1)[:, None], round(_HIGHEST_VOICE_HZ / BIN_HZ)
    around = strongest + np.array([*range(-reach, -2), *range(3, reach + 1)])
    nearby = np.take_along_axis(power, around.clip(0, power.shape[1] - 1), axis=1).max(axis=1)
    return np.asarray((strongest[:, 0] > reach) & (nearby < _LONE_LINE_SHARE * power.max(axis=1)))


def is_voice(sound: Sound, voiced: Mask, *, step_semitones: float) -> bool:
    """False if the `voiced` frames are a beep, a whistle, a siren or a rumble.

    `step_semitones` is the most that the task's pitch usually moves from one frame to the next.
    """
    hz, frames = sound.pitch.hz[voiced], spread_over(voiced)
    if len(hz) < 2:
        return False
    power = sound.power(frames)
    shares = power / (power.sum(axis=1, keepdims=True) + 1e-20)
    single_line = sliding_window_view(shares, 5, axis=1).sum(axis=2).max(axis=1)
    # A siren is above the pitch range, and is tracked at a fraction of its pitch where no power is.
    is_low = np.arange(shares.shape[1]) * BIN_HZ < 1.5 * sound.pitch.hz[frames, None]
    fundamental = np.sum(shares, axis=1, where=is_low)
    return bool(
        np.median(hz) <= _HIGHEST_VOICE_HZ
        and (np.median(hz) < _HIGH_VOICE_HZ or np.median(fundamental) > _LEAST_FUNDAMENTAL_SHARE)
        and _stands_alone(power).mean() < 0.5
        and np.median(single_line) < _MOST_SINGLE_LINE_SHARE
        and np.median(band_db(shares, 1700, 4500)) < _MOST_TREBLE_DB
        and np.median(np.abs(np.diff(12 * np.log2(hz)))) < step_semitones
    )
