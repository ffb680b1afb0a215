"""Syllables and pauses."""

from dataclasses import dataclass

import numpy as np

from phonoscope.analysis.runs import runs
from phonoscope.analysis.sums import Sums
from phonoscope.arrays import Mask
from phonoscope.phonology import FEATURES
from phonoscope.posteriors import FRAME_S, Posteriors

SHORTEST_PAUSE_S = 0.2  # a stop's closure is shorter
LONGEST_PAUSE_S = 5.0  # a longer silence ends the speech, and is not a pause in it
_SYLLABIC = FEATURES.index("syllabic")
_SHORTEST_VOWEL_FRAMES = 2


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
