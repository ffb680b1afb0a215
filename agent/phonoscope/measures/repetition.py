"""Syllable repetition (diadochokinesis), from the rise and fall of the level."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phonoscope.core.arrays import Doubles, Floats, Ints, Mask
from phonoscope.features.pitch import HOP_S
from phonoscope.features.voicing import BIN_HZ, HIGHEST_SNR_DB, Sound, is_voice, spread_over
from phonoscope.messages.result import Repetition

_VOWEL_BAND_HZ = (400, 3000)  # above the murmur of a closure that stays voiced
# Chosen by hand on trains spliced from folds 0 and 1 of the Italian speakers, with training noise
# and simulated rooms. `evaluate --only voice` counts the syllables of the other folds.
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
_LEAST_DIP_DB = 2.0
_DIP_SHARE = 0.25
_DEEPEST_DIP_DB = 30.0
_WEAKEST_DB = 18.0
_ONSET_DB = 8.0
_LEAST_INTERVALS = 2
# What is repetition. Chosen on the same trains, against sentences, music and noise of the train
# splits: 98% of the trains differ by under 3.2 dB, and 98% of the sentences by more.
_MOST_UNLIKE_DB, _MOST_UNLIKE_OF_FEW_DB = 3.4, 2.8
_MOST_VARIETY = 0.095  # 98% of the trains are under 0.083
_LONGEST_CYCLE = 3  # pa-ta-ka
_SHAPE_BANDS, _SHAPE_HZ, _SHAPE_FLOOR = 12, (300, 3600), 1e-4
_NUCLEUS_DB = 6.0
_LONGEST_CORE_FRAMES = 1000  # no syllable is, and it bounds memory
_CLEAR_DIP_DB, _CLEAR_VOICED_SHARE = 10.0, 0.5


@dataclass(frozen=True, slots=True)
class Syllables:
    onsets_s: Doubles
    duration_s: float
    """From the first syllable's start to the last one's end."""
    snr_db: float
    is_repeated: bool
    """Whether the same vowels come round again. Pace plays no part, since patients lose it."""
    is_plainly_voice: bool
    """With both closures and voicing: an engine lacks the one, and a clock the other."""


def _peaks(level: Doubles, dip_db: float) -> Ints:
    """The maxima with a rise of `dip_db` before them and a fall of as much after."""
    peaks, is_rising, extreme = [], True, 0
    values = level.tolist()
    for index, value in enumerate(values):
        if (value > values[extreme]) == is_rising:
            extreme = index
        elif abs(value - values[extreme]) >= dip_db:
            if is_rising:
                peaks.append(extreme)
            is_rising, extreme = not is_rising, index
    return np.array([*peaks, extreme] if is_rising else peaks, dtype=np.intp)


def _valleys(level: Doubles, peaks: Ints) -> Ints:
    """The lowest frame before each peak, and after the last."""
    edges = [0, *peaks.tolist(), len(level) - 1]
    return np.array([a + level[a : b + 1].argmin() for a, b in pairwise(edges)])


def _strong(level: Doubles, peaks: Ints) -> Ints:
    """Not breaths, lip noises or the bursts of the stops themselves."""
    usual = np.median(level[peaks][level[peaks] > level[peaks].max() - _WEAKEST_DB])
    noise = np.quantile(level, 0.02)
    return np.asarray(peaks[level[peaks] > usual - min(_WEAKEST_DB, 0.6 * (usual - noise))])


def _onset(level: Doubles, valley: int, peak: int) -> float:
    """When the vowel's level last rises through a mark below its peak, in frames."""
    mark = level[peak] - min(_ONSET_DB, (level[peak] - level[valley]) / 2)
    below = np.flatnonzero(level[valley:peak] < mark)
    if not len(below):
        return float(valley)
    last = valley + int(below[-1])
    return last + float((mark - level[last]) / (level[last + 1] - level[last]))


def _band_shares(spectra: Floats) -> Doubles:
    """(spectra, bands): the power round the first three formants, in mel bands, adding up to 1."""
    mels = np.log1p(np.arange(spectra.shape[1]) * BIN_HZ / 700)
    low, high = np.log1p(np.array(_SHAPE_HZ) / 700)
    centres, step = np.linspace(low, high, _SHAPE_BANDS, retstep=True)
    weights = np.maximum(0, 1 - np.abs(mels[:, None] - centres) / (1.5 * step))
    bands = spectra @ weights.astype(np.float32) + 1e-20
    return np.asarray(bands / bands.sum(axis=1, keepdims=True))


def _is_repeated(sound: Sound, cores: list[Ints], voice: Mask) -> bool:
    """Each syllable is like that of one cycle earlier, and the `voice` keeps to much one vowel.

    Music with a beat passes the first test. A few words can pass it by chance, so get a lower bar.
    """
    spectra = np.array([sound.power(core[:_LONGEST_CORE_FRAMES]).mean(axis=0) for core in cores])
    shapes = 10 * np.log10(_band_shares(spectra) + _SHAPE_FLOOR)
    cycles = range(1, min(_LONGEST_CYCLE, len(shapes) // 2) + 1)
    unlike = min(((shapes[n:] - shapes[:-n]).std(axis=1).mean() for n in cycles), default=np.inf)
    most = _MOST_UNLIKE_DB if len(cores) >= 2 * _LONGEST_CYCLE else _MOST_UNLIKE_OF_FEW_DB
    variety = np.sqrt(_band_shares(sound.power(spread_over(voice)))).std(axis=0).mean()
    return bool(unlike < most and variety < _MOST_VARIETY)


def find_syllables(sound: Sound) -> Syllables | None:
    """None if no voice rises and falls in the take."""
    voiced = sound.pitch.voiced
    if voiced.sum() < len(_SMOOTHING):
        return None
    power = 10 ** (sound.levels(_VOWEL_BAND_HZ)[0] / 10)
    level = 10 * np.log10(np.convolve(np.pad(power, 2, mode="edge"), _SMOOTHING, "valid"))
    peaks = _strong(level, _peaks(level, _LEAST_DIP_DB))
    # Closures are deep when slow and shallow when fast or in a room, so the take sets the bar.
    dips = level[peaks] - level[_valleys(level, peaks)[:-1]]
    usual_dip = min(float(np.quantile(dips, 0.75)), _DEEPEST_DIP_DB)
    peaks = _strong(level, _peaks(level, max(_LEAST_DIP_DB, _DIP_SHARE * usual_dip)))
    valleys = _valleys(level, peaks)
    nuclei = np.zeros(len(level), bool)
    onsets, heard, cores = [], [], []
    for peak, before, after in zip(peaks, valleys, valleys[1:], strict=False):
        loud = level[before : after + 1] > level[peak] - _ONSET_DB
        nuclei[before : after + 1] |= loud
        cores.append(before + np.flatnonzero(level[before : after + 1] > level[peak] - _NUCLEUS_DB))
        onsets.append(_onset(level, before, peak))
        heard.append(np.any(loud & voiced[before : after + 1]))
    as_loud = voiced & (sound.level > np.median(sound.level[nuclei]) - _ONSET_DB)
    # A rough voice loses its pitch in some syllables, and a ticking clock has none in any.
    if np.mean(heard) < 0.5 or not is_voice(sound, as_loud, step_semitones=1.2):
        return None
    first, last = np.flatnonzero(heard)[[0, -1]]
    kept = np.array(onsets[first : last + 1])
    end = np.flatnonzero(nuclei[: valleys[last + 1] + 1])[-1] + 1
    snr_db = min(HIGHEST_SNR_DB, float(np.median(level[peaks]) - np.quantile(level, 0.02)))
    cores = cores[first : last + 1]
    dip_db = float(np.median(level[peaks] - level[valleys[:-1]]))
    voiced_share = voiced[np.concatenate(cores)].mean()
    return Syllables(
        kept * HOP_S,
        float(end - kept[0]) * HOP_S,
        snr_db,
        is_repeated=_is_repeated(sound, cores, as_loud),
        is_plainly_voice=bool(dip_db > _CLEAR_DIP_DB and voiced_share > _CLEAR_VOICED_SHARE),
    )


def measure_repetition(syllables: Syllables) -> Repetition:
    intervals = np.diff(syllables.onsets_s)
    count = len(syllables.onsets_s)
    if len(intervals) < _LEAST_INTERVALS:
        return Repetition(syllables=count, rate=None, irregularity_percent=None)
    return Repetition(
        syllables=count,
        rate=round(float(1 / intervals.mean()), 2),
        irregularity_percent=round(float(100 * intervals.std(ddof=1) / intervals.mean()), 1),
    )
