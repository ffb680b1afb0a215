"""A sustained vowel: where it is in a take, whether it is one, and its measures."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phonoscope.analysis.periodicity import measure_cpps, measure_hnr, measure_perturbation
from phonoscope.analysis.pitch import HOP_S, PitchTrack
from phonoscope.analysis.runs import runs
from phonoscope.analysis.voicing import BIN_HZ, Sound, band_db, is_voice
from phonoscope.arrays import Doubles, Floats, Mask
from phonoscope.result import Reason, Voice

_BAND_HZ = (60, 8000)
_FADE_DB = 35.0  # a voice fades this far as the breath runs out
_PAUSE_FRAMES = 10
_LONGEST_BREAK_FRAMES = 25
_LEAST_VOICED_FRAMES = 30
_LEAST_VOICED_SHARE = 0.25
_SHAPE_EDGES_HZ = (60, 500, 1000, 1700, 2800, 4500)
_MOST_SHAPE_CHANGE_DB = 4.2
_MOST_PITCH_SPREAD_SEMITONES = 2.0
_MACHINE_SPREAD_SEMITONES = 0.05
_HIGHEST_ENGINE_HZ, _RUMBLE_DB = 110.0, 18.0
_NOISIEST_BREATH_DB = 15.0
_QUIET_SNR_DB = 30.0
_SNR_ABOVE_HNR_DB = 6.0
_LEAST_CPPS_SNR_DB = 20.0


@dataclass(frozen=True, slots=True)
class Phonation:
    frames: Mask
    """The voice and its short breaks, over every breath that was not far below the longest."""
    longest_s: float
    snr_db: float | None
    """None where the take has no pause in which to hear the noise."""


def _pause_db(level: Doubles, voiced: Mask) -> float | None:
    """The quietest moment, unless that is only the voice fading."""
    smoothed = np.convolve(level, np.ones(_PAUSE_FRAMES) / _PAUSE_FRAMES, "valid")
    quietest, loudest = int(smoothed.argmin()), int(smoothed.argmax())
    depth = smoothed[loudest] - smoothed[quietest]
    is_unvoiced = voiced[quietest : quietest + _PAUSE_FRAMES].mean() < 0.5
    is_lead_in = depth > 10 and not np.any(smoothed[:quietest] > smoothed[quietest] + 5)
    is_pause = (is_unvoiced and depth > 3) or (is_lead_in and quietest > _PAUSE_FRAMES)
    return float(smoothed[quietest]) if is_pause else None


def _snr_db(sound: Sound, voiced: Mask, pause_db: float | None) -> float | None:
    voice_db = float(np.median(band_db(sound.power[voiced], *_BAND_HZ)))
    if pause_db is not None:
        return min(60.0, float(10 * np.log10(max(10 ** ((voice_db - pause_db) / 10) - 1, 0.01))))
    # With no pause, only hiss can be told from the voice: no breath is so strong in every band.
    spectrum = np.median(sound.power[voiced], axis=0)
    hiss_db = min(float(band_db(spectrum, hz, hz + 1000)) for hz in range(1000, 7000, 1000))
    above_hiss = voice_db - hiss_db - 10 * float(np.log10(_BAND_HZ[1] / 1000))
    return above_hiss if above_hiss < _NOISIEST_BREATH_DB else None


def find_phonation(sound: Sound) -> Phonation | None:
    """None if nothing in the take is periodic for long enough."""
    voiced = sound.pitch.voiced
    if voiced.sum() < _LEAST_VOICED_FRAMES:
        return None
    level = band_db(sound.power, *_BAND_HZ)
    loud_db, pause_db = float(np.quantile(level[voiced], 0.95)), _pause_db(level, voiced)
    above_noise = -np.inf if pause_db is None else pause_db + min(8, (loud_db - pause_db) / 2)
    sounding = level > max(loud_db - _FADE_DB, above_noise)
    for start, stop in zip(*runs(~sounding), strict=True):
        if start and stop < len(level) and stop - start <= _LONGEST_BREAK_FRAMES:
            sounding[start:stop] = True
    breaths = [
        slice(start, stop)
        for start, stop in zip(*runs(sounding), strict=True)
        if voiced[start:stop].sum()
        >= max(_LEAST_VOICED_FRAMES, _LEAST_VOICED_SHARE * (stop - start))
    ]
    if not breaths:
        return None
    longest = max(breath.stop - breath.start for breath in breaths)
    frames = np.zeros(len(level), bool)
    for breath in breaths:
        frames[breath] = breath.stop - breath.start >= longest / 3
    return Phonation(frames, float(longest * HOP_S), _snr_db(sound, frames & voiced, pause_db))


def _semitones_from_median(hz: Doubles) -> Doubles:
    """Within half an octave, so that a doubled period does not count as a change of pitch."""
    return np.asarray((12 * np.log2(hz / np.median(hz)) + 6) % 12 - 6)


def _has_upper_harmonics(power: Floats) -> bool:
    """For a sound of constant pitch, whose harmonics stay in their bins."""
    spectrum = power.mean(axis=0)
    upper = 10 * np.log10(spectrum[round(1600 / BIN_HZ) : round(3200 / BIN_HZ)] + 1e-20)
    is_audible = band_db(spectrum, 1600, 3200) > band_db(spectrum, *_BAND_HZ) - 55
    return bool(is_audible and np.abs(np.diff(upper, 2)).mean() > 2)


def is_machine(sound: Sound, phonation: Phonation) -> bool:
    voiced = phonation.frames & sound.pitch.voiced
    spread = np.median(np.abs(_semitones_from_median(sound.pitch.hz[voiced])))
    is_hum = spread < _MACHINE_SPREAD_SEMITONES and not _has_upper_harmonics(sound.power[voiced])
    spectrum = sound.power[voiced].mean(axis=0)
    is_engine = (
        phonation.frames.mean() > 0.95
        and np.median(sound.pitch.hz[voiced]) < _HIGHEST_ENGINE_HZ
        and band_db(spectrum, 0, _BAND_HZ[0]) > band_db(spectrum, *_BAND_HZ) - _RUMBLE_DB
    )
    return bool(is_hum or is_engine or not is_voice(sound, voiced, step_semitones=0.6))


def is_held(sound: Sound, phonation: Phonation) -> bool:
    """One vowel at one pitch: words change the spectrum's shape, and tunes the pitch."""
    voiced = phonation.frames & sound.pitch.voiced
    power = sound.power[voiced]
    shape = np.stack([band_db(power, *band) for band in pairwise(_SHAPE_EDGES_HZ)])
    shape -= band_db(power, *_BAND_HZ)
    change = np.abs(shape - np.median(shape, axis=1, keepdims=True)).mean()
    spread = np.median(np.abs(_semitones_from_median(sound.pitch.hz[voiced])))
    return bool(change < _MOST_SHAPE_CHANGE_DB and spread < _MOST_PITCH_SPREAD_SEMITONES)


def _phonated_samples(sound: Sound, phonation: Phonation) -> Floats:
    kept = np.repeat(phonation.frames, round(HOP_S * sound.rate))
    return sound.samples[: len(kept)][kept]


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


def _drowned(measures: str, snr_db: float) -> Reason:
    return Reason(
        code="too_noisy",
        text=f"The voice is only {snr_db:.0f} dB above the noise, so {measures} would measure the "
        "noise. Move closer to the microphone, or somewhere quieter.",
    )


def measure_vowel(sound: Sound, phonation: Phonation) -> Voice:
    samples, rate = _phonated_samples(sound, phonation), sound.rate
    pitch = PitchTrack(sound.pitch.hz[phonation.frames], sound.pitch.lowest_hz)
    hz = pitch.hz[pitch.voiced]
    hnr = measure_hnr(samples, rate, pitch.lowest_hz)
    snr = _QUIET_SNR_DB if phonation.snr_db is None else phonation.snr_db
    jitter = shimmer = cpps = None
    reasons = []
    # The noise may supply a quarter of what is not periodic, and no more.
    if snr < min(_QUIET_SNR_DB, max((hnr or 0) + _SNR_ABOVE_HNR_DB, _NOISIEST_BREATH_DB)):
        hnr = None
        reasons.append(_drowned("jitter, shimmer and HNR", snr))
    else:
        jitter, shimmer = measure_perturbation(samples, pitch, rate)
        if None in (jitter, shimmer, hnr):
            text = "Too few cycles of the voice are alike to compare them. Use CPPS."
            reasons.append(Reason(code="aperiodic_voice", text=text))
    if snr < _LEAST_CPPS_SNR_DB:
        reasons.append(_drowned("CPPS", snr))
    else:
        cpps = measure_cpps(samples, rate)
    return Voice(
        f0_hz=round(float(np.median(hz)), 1),
        f0_sd_semitones=round(float(_semitones_from_median(hz).std()), 2),
        jitter_percent=_rounded(jitter, 3),
        shimmer_percent=_rounded(shimmer, 2),
        hnr_db=_rounded(hnr, 1),
        cpps_db=_rounded(cpps, 1),
        phonation_s=round(phonation.longest_s, 2),
        reasons=tuple(reasons),
    )
