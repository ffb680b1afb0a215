"""A sustained vowel: where it is in a take, whether it is one, and how far it is from repeating
itself exactly (jitter, shimmer, HNR and CPPS)."""

from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Doubles, Floats, Ints, Mask, runs
from phonoscope.features.pitch import HOP_S, PitchTrack, amplitude, frame_batches, parabolic_peak
from phonoscope.features.voicing import (
    BIN_HZ,
    VOICE_BAND_HZ,
    Sound,
    band_db,
    is_voice,
    signal_to_noise_db,
    spread_over,
)
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Voice

# These follow Praat: its maximum period and amplitude factors, the least correlation of its pulses,
# the silence threshold of its harmonicity, and the ranges of its CPPS.
_LARGEST_PERIOD_STEP = 1.3
_LARGEST_AMPLITUDE_STEP = 1.6
_LEAST_CYCLE_MATCH = 0.3
_LEAST_CYCLES = 20  # our own, chosen by hand: fewer give no steady mean
_HNR_QUIET_SHARE = 0.1
_CEPSTRUM_BAND_HZ = 5000
_CEPSTRUM_PITCH_HZ = (60, 330)
_BATCH_CYCLES, _SMOOTHED_BATCHES = 256, 8  # bound memory
# Of more voice than an exam's longest vowel, only stretches throughout are measured.
_MEASURED_STRETCHES, _STRETCH_FRAMES = 9, 500

# Where the vowel is, and what is no vowel. Chosen by hand on folds 0 and 1 of the Italian vowels,
# against read speech and synthetic machines. `evaluate --only voice` tries the other folds.
_FADE_DB = 35.0  # a voice fades this far as the breath runs out
_PAUSE_FRAMES = 10
_LONGEST_BREAK_FRAMES = 25
_LEAST_VOICED_FRAMES = 30
_LEAST_VOICED_SHARE = 0.25
_SHAPE_EDGES_HZ = (60, 500, 1000, 1700, 2800, 4500)
_MOST_PITCH_SPREAD_SEMITONES = 2.0
_MACHINE_SPREAD_SEMITONES = 0.05
_HIGHEST_ENGINE_HZ, _RUMBLE_DB = 110.0, 18.0
# What is held. Chosen so that the roughest vowels of PVQD's training split pass, against sentences
# and syllable trains in rooms.
_MOST_SHAPE_CHANGE_DB = 4.5
_ROUGH_SHARE = 0.08
_HALF_SYLLABLE_FRAMES, _MOST_SHAPE_STEP_DB, _MOST_TREMOR_DB = 9, 3.2, 8.0
# When noise spoils a measure. Chosen on the same folds with noise added; the evaluation gives the
# shift that is left at each level.
_NOISIEST_BREATH_DB = 15.0
_QUIET_SNR_DB = 30.0
_SNR_ABOVE_HNR_DB = 6.0
_LEAST_CPPS_SNR_DB = 20.0


class Perturbation(NamedTuple):
    jitter_percent: float | None
    shimmer_percent: float | None


def _next_cycle(samples: Floats, mark: float, period: float, direction: int) -> tuple[float, float]:
    """Where the cycle round `mark` best recurs, and how well: waveform matching."""
    centre, half = round(mark), round(period / 2)
    near, far = sorted(direction * round(period * share) for share in (0.8, 1.25))
    start, stop = centre + min(near - 1, 0) - half, centre + max(far + 1, 0) + half + 1
    if start < 0 or stop > len(samples):
        return mark + direction * period, 0.0
    cycle = samples[centre - half : centre + half + 1].astype(np.float64)
    stretch = samples[centre + near - 1 - half : centre + far + half + 2].astype(np.float64)
    energies = np.convolve(stretch**2, np.ones(len(cycle)), "valid") * (cycle @ cycle)
    match = np.correlate(stretch, cycle) / np.sqrt(energies + 1e-30)
    best = int(match[1:-1].argmax()) + 1
    offset, height = parabolic_peak(match[best - 1], match[best], match[best + 1])
    return mark + near - 1 + best + float(offset), float(height)


def _cycle_marks(samples: Floats, hz: Doubles, first: int, rate: int) -> Doubles:
    """The same point of each cycle of one voiced stretch, whose first frame is `first`."""
    hop = HOP_S * rate
    start, stop = first * hop, (first + len(hz)) * hop
    middle, half = int((start + stop) / 2), int(rate / hz[len(hz) // 2] / 2)
    around = max(middle - half, 0)
    anchor = float(around + np.abs(samples[around : middle + half]).argmax())
    marks = [anchor]
    for direction in (-1, 1):
        mark = anchor
        while start <= mark < stop:
            period = rate / hz[int((mark - start) / hop)]
            mark, match = _next_cycle(samples, mark, period, direction)
            if match > _LEAST_CYCLE_MATCH:
                marks.append(mark)
    return np.sort(marks)


def _cycle_amplitudes(samples: Floats, marks: Doubles) -> Doubles:
    """The RMS under a Hann window a fifth of a period either side of each inner mark."""
    before, after = 0.2 * np.diff(marks)[:-1, None], 0.2 * np.diff(marks)[1:, None]
    reach = int(min(max(before.max(), after.max()), 100)) + 1
    indices = marks[1:-1, None].astype(int) + np.arange(-reach, reach + 1)
    distance = indices - marks[1:-1, None]
    phase = np.minimum(np.abs(distance) / np.where(distance < 0, before, after), 1)
    taper = 0.5 + 0.5 * np.cos(np.pi * phase)
    tapered = samples.take(indices, mode="clip") * taper
    return np.asarray(np.sqrt((tapered**2).sum(axis=1) / ((taper**2).sum(axis=1) + 1e-30)))


def _is_small_step(values: Doubles, largest: float) -> Mask:
    return np.asarray(np.abs(np.diff(np.log(values + 1e-30))) < np.log(largest))


def _local_percent(steps: list[Doubles], sizes: list[Doubles]) -> float | None:
    if sum(map(len, steps)) < _LEAST_CYCLES:
        return None
    return float(100 * np.abs(np.concatenate(steps)).mean() / np.concatenate(sizes).mean())


def measure_perturbation(samples: Floats, pitch: PitchTrack, rate: int) -> Perturbation:
    """The mean difference between neighbouring cycles, over the mean: `local` in clinics' terms."""
    signal = samples - samples.mean()
    period_steps, periods, amplitude_steps, amplitudes = [], [], [], []
    for start, stop in zip(*runs(pitch.voiced), strict=True):
        marks = _cycle_marks(signal, pitch.hz[start:stop], start, rate)
        if len(marks) < 4:
            continue
        some = (
            marks[at : at + _BATCH_CYCLES + 2] for at in range(0, len(marks) - 2, _BATCH_CYCLES)
        )
        period, size = np.diff(marks), np.concatenate([_cycle_amplitudes(signal, m) for m in some])
        regular = _is_small_step(period, _LARGEST_PERIOD_STEP)
        period_steps.append(np.diff(period)[regular])
        periods.append(period[1:][regular])
        even = regular[1:] & regular[:-1] & _is_small_step(size, _LARGEST_AMPLITUDE_STEP)
        amplitude_steps.append(np.diff(size)[even])
        amplitudes.append(size[1:][even])
    return Perturbation(
        _local_percent(period_steps, periods), _local_percent(amplitude_steps, amplitudes)
    )


def _best_correlation(frames: Doubles, window: int) -> Doubles:
    """The highest peak in the correlation of each frame's start with its later parts."""
    lags = frames.shape[1] - window + 1
    size = 1 << frames.shape[1].bit_length()
    cross = np.fft.rfft(frames, size) * np.conj(np.fft.rfft(frames[:, :window], size))
    energy = np.cumsum(np.pad(frames**2, ((0, 0), (1, 0))), axis=1)
    energy = energy[:, window:] - energy[:, :lags]
    match = np.fft.irfft(cross)[:, :lags] / np.sqrt(np.abs(energy * energy[:, :1]) + 1e-30)
    inner = match[:, 1:-1]
    peaks = np.where((inner > match[:, :-2]) & (inner >= match[:, 2:]), inner, -1.0)
    # A parabola is too coarse above 25 dB, so the best few peaks are interpolated by sinc.
    best = np.argpartition(-peaks, 3, axis=1)[:, :3] + 1
    depth = 16
    mirrored = np.pad(match, ((0, 0), (depth, depth)), mode="reflect")
    around = sliding_window_view(mirrored, 2 * depth + 1, axis=1)
    distance = np.arange(-depth, depth + 1)[:, None] - np.linspace(-0.5, 0.5, 33)
    kernel = np.sinc(distance) * (0.5 + 0.5 * np.cos(np.pi * distance / (depth + 1)))
    rows = np.arange(len(frames))[:, None]
    heights = (around[rows, best] @ kernel).max(axis=2)
    return np.asarray(np.where(peaks[rows, best - 1] > 0, heights, 0).max(axis=1))


def measure_hnr(samples: Floats, rate: int, lowest_hz: float) -> float | None:
    """The harmonics-to-noise ratio in dB, from the forward cross-correlation (Boersma, 1993)."""
    window = lags = round(rate / lowest_hz)
    loudest = amplitude(samples)
    kept = []
    for frames in frame_batches(samples, window + lags, round(HOP_S * rate)):
        match = _best_correlation(frames, window)
        centre = frames[:, lags // 2 : lags // 2 + window]
        quietness = np.maximum(0, 2 - np.abs(centre).max(axis=1) / loudest / _HNR_QUIET_SHARE)
        kept.append(match[match > quietness])
    match = np.concatenate(kept)
    noise = np.maximum(np.abs(1 - match), 1e-6)
    return float(np.mean(10 * np.log10(match / noise))) if len(match) else None


def _smooth(values: Doubles, width: int) -> Doubles:
    """A moving mean down the first axis."""
    sums = np.pad(values, ((width // 2 + 1, (width - 1) // 2), (0, 0)), mode="edge")
    np.cumsum(sums, axis=0, out=sums)
    means: Doubles = sums[width:] - sums[:-width]
    means /= width
    return means


def _power_cepstra(frames: Doubles, size: int, bins: int) -> Doubles:
    taper = np.exp(-12 * np.linspace(-1, 1, frames.shape[1]) ** 2)
    power = np.abs(np.fft.rfft(frames * taper, size)[:, : bins + 1]) ** 2
    return np.asarray(np.fft.irfft(np.log(power + 1e-30))[:, :bins] ** 2)


def _prominences(cepstrum: Doubles, per_second: float) -> Doubles:
    """`cepstrum` has been smoothed in time."""
    bins = cepstrum.shape[1]
    level = 10 * np.log10(np.maximum(_smooth(cepstrum.T, round(0.001 * per_second)).T, 1e-30))
    shortest, longest = (round(per_second / hz) for hz in reversed(_CEPSTRUM_PITCH_HZ))
    peak = shortest + level[:, shortest:longest].argmax(axis=1)
    # Theil's line: medians, so that the peak and its echoes do not pull the trend up.
    quefrency = np.arange(round(0.001 * per_second), bins)
    trend, half = level[:, quefrency], len(quefrency) // 2
    slope = np.median(trend[:, half : 2 * half] - trend[:, :half], axis=1) / half
    intercept = np.median(trend - slope[:, None] * quefrency, axis=1)
    return np.asarray(level[np.arange(len(level)), peak] - intercept - slope * peak)


def measure_cpps(samples: Floats, rate: int) -> float:
    """The smoothed cepstral peak prominence in dB (Hillenbrand and Houde, 1996)."""
    emphasised = samples[1:] - np.float32(np.exp(-2 * np.pi * 50 / rate)) * samples[:-1]
    window = round(0.1 * rate)
    size = 1 << window.bit_length()
    bins = round(_CEPSTRUM_BAND_HZ * size / rate)
    batches = frame_batches(emphasised, window, round(0.004 * rate))
    cepstra, found = (_power_cepstra(frames, size, bins) for frames in batches), []
    while together := list(islice(cepstra, _SMOOTHED_BATCHES)):
        together = np.array_split(_smooth(np.concatenate(together), 3), len(together))
        found += [_prominences(some, 2 * bins * rate / size) for some in together]
        together.clear()
    return float(np.concatenate(found).mean())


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
    voice_db = float(np.median(sound.level[voiced]))
    if pause_db is not None:
        return signal_to_noise_db(10 ** ((voice_db - pause_db) / 10))
    # With no pause, only hiss can be told from the voice: no breath is so strong in every band.
    spectrum = np.median(sound.power(spread_over(voiced)), axis=0)
    hiss_db = min(float(band_db(spectrum, hz, hz + 1000)) for hz in range(1000, 7000, 1000))
    above_hiss = voice_db - hiss_db - 10 * float(np.log10(VOICE_BAND_HZ[1] / 1000))
    return above_hiss if above_hiss < _NOISIEST_BREATH_DB else None


def find_phonation(sound: Sound) -> Phonation | None:
    """None if nothing in the take is periodic for long enough."""
    voiced = sound.pitch.voiced
    if voiced.sum() < _LEAST_VOICED_FRAMES:
        return None
    level = sound.level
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


def _has_upper_harmonics(spectrum: Floats) -> bool:
    """For a sound of constant pitch, whose harmonics stay in their bins."""
    upper = 10 * np.log10(spectrum[round(1600 / BIN_HZ) : round(3200 / BIN_HZ)] + 1e-20)
    is_audible = band_db(spectrum, 1600, 3200) > band_db(spectrum, *VOICE_BAND_HZ) - 55
    return bool(is_audible and np.abs(np.diff(upper, 2)).mean() > 2)


def is_machine(sound: Sound, phonation: Phonation) -> bool:
    voiced = phonation.frames & sound.pitch.voiced
    spread = np.median(np.abs(_semitones_from_median(sound.pitch.hz[voiced])))
    spectrum = sound.power(spread_over(voiced)).mean(axis=0)
    is_hum = spread < _MACHINE_SPREAD_SEMITONES and not _has_upper_harmonics(spectrum)
    is_engine = (
        phonation.frames.mean() > 0.95
        and (phonation.snr_db or 0) < _NOISIEST_BREATH_DB  # an engine does not pause
        and np.median(sound.pitch.hz[voiced]) < _HIGHEST_ENGINE_HZ
        and band_db(spectrum, 0, VOICE_BAND_HZ[0]) > band_db(spectrum, *VOICE_BAND_HZ) - _RUMBLE_DB
    )
    return bool(is_hum or is_engine or not is_voice(sound, voiced, step_semitones=0.6))


def is_held(sound: Sound, phonation: Phonation) -> bool:
    """One vowel at one pitch: words change the spectrum's shape and level, and tunes the pitch."""
    voiced = phonation.frames & sound.pitch.voiced
    shape = sound.levels(*pairwise(_SHAPE_EDGES_HZ))[:, voiced] - sound.level[voiced]
    change = np.abs(shape - np.median(shape, axis=1, keepdims=True)).mean()
    spread = np.median(np.abs(_semitones_from_median(sound.pitch.hz[voiced])))
    # A rough voice throws the pitch track about, where a tune moves from note to note.
    steps = np.abs(np.diff(12 * np.log2(np.maximum(sound.pitch.hz[phonation.frames], 1))))
    is_rough = np.mean((steps > 1) | ~voiced[phonation.frames][1:]) > _ROUGH_SHARE
    is_one_pitch = is_rough or spread < _MOST_PITCH_SPREAD_SEMITONES
    level, lag = sound.level[phonation.frames], _HALF_SYLLABLE_FRAMES
    is_even = (
        np.median(np.abs(level[lag:] - level[:-lag])) < _MOST_TREMOR_DB
        and np.median(np.abs(shape[:, lag:] - shape[:, :-lag]).mean(axis=0)) < _MOST_SHAPE_STEP_DB
    )
    return bool(change < _MOST_SHAPE_CHANGE_DB and is_one_pitch and is_even)


def _measured_frames(phonation: Phonation) -> Ints:
    frames = np.flatnonzero(phonation.frames)
    parts = np.array_split(frames, _MEASURED_STRETCHES)
    return np.concatenate([part[:_STRETCH_FRAMES] for part in parts])


def phonated_samples(sound: Sound, phonation: Phonation) -> Floats:
    hop = round(HOP_S * sound.rate)
    hops = sound.samples[: len(phonation.frames) * hop].reshape(-1, hop)
    return hops[_measured_frames(phonation)].ravel()


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)


def _drowned(measures: str, snr_db: float) -> Reason:
    return Reason(
        code=ReasonCode.TOO_NOISY,
        text=f"The voice is only {snr_db:.0f} dB above the noise, so {measures} would measure the "
        "noise. Move closer to the microphone, or somewhere quieter.",
    )


def measure_vowel(sound: Sound, phonation: Phonation) -> Voice:
    samples, rate = phonated_samples(sound, phonation), sound.rate
    pitch = PitchTrack(sound.pitch.hz[_measured_frames(phonation)], sound.pitch.lowest_hz)
    hz = sound.pitch.hz[phonation.frames & sound.pitch.voiced]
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
            reasons.append(Reason(code=ReasonCode.APERIODIC_VOICE, text=text))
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
