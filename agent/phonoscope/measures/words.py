"""Where each word of a prompt was said and how precisely, and the same for stretches of time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from phonoscope.core.arrays import Doubles, Floats, Mask, runs
from phonoscope.measures.reading import Alignment, align
from phonoscope.measures.utterance import Utterance
from phonoscope.models.posteriors import FRAME_S, Joined
from phonoscope.text.lexicon import Word

# Chosen on the calibration speakers.
_SKIP_COST = 7.0  # for each phone; squeezing in one that was never said costs up to 12.4
_ASIDE_COST = 3.0  # low, so that a word does not spread over a wrong one beside it
_LEAST_FIT = 0.15  # a mean posterior, under which a word is no guide to where it was said
_LEAST_FRAMES_A_PHONE = 3  # of speech in a word's place, for that to be an attempt at it
_CHANCE_PHONES = 2  # amid words that were left out, so short a one fits any scrap of speech
_STRETCH_FRAMES = (25, 50)  # the least, and the aim: about two syllables


@dataclass(frozen=True, slots=True)
class Sound:
    phone: int
    start_s: float
    end_s: float
    precision: float
    """The phone's mean posterior."""


@dataclass(frozen=True, slots=True)
class FoundWord:
    word: Word
    sounds: tuple[Sound, ...] = ()
    """Empty if it was left out."""


@dataclass(frozen=True, slots=True, order=True)
class Stretch:
    precision: float
    """The mean posterior of the likeliest phones."""
    start_s: float
    end_s: float


def _sounds(
    phones: Floats | Joined, times: Doubles, alignment: Alignment | None, words: int
) -> list[tuple[Sound, ...]]:
    sounds: list[tuple[Sound, ...]] = [()] * words
    for span in alignment.spans if alignment else ():
        own = np.asarray(phones[span.start : span.stop])[:, span.phone].tolist()
        start_s, end_s = float(times[span.start]), float(times[span.stop - 1]) + FRAME_S
        sound = Sound(span.phone, round(start_s, 2), round(end_s, 2), sum(own) / len(own))
        sounds[span.word] += (sound,)
    return sounds


def _fits(sounds: Sequence[Sound]) -> bool:
    return sum(sound.precision for sound in sounds) > _LEAST_FIT * len(sounds)


def find_words(
    phones: Floats | Joined, speech: Mask, times: Doubles, words: Sequence[Word]
) -> tuple[FoundWord, ...]:
    """One for each of `words`. `times` are the starts of the frames.

    Words that fit nowhere were still tried, if there is speech between their neighbours.
    """
    variants = [word.pronunciations for word in words]
    alignment = align(phones, speech, variants, skip_cost=_SKIP_COST, aside_cost=_ASIDE_COST)
    sounds = _sounds(phones, times, alignment, len(words))
    for at in range(1, len(words) - 1):
        if len(sounds[at]) <= _CHANCE_PHONES and not sounds[at - 1] and not sounds[at + 1]:
            sounds[at] = ()
    for first, stop in zip(*runs(~np.array(list(map(_fits, sounds)))), strict=True):
        start_s = sounds[first - 1][-1].end_s if first else -np.inf
        end_s = sounds[stop][0].start_s if stop < len(words) else np.inf
        gap = slice(*np.searchsorted(times, np.array([start_s, end_s]) - FRAME_S / 2))
        lost = variants[first:stop]
        if speech[gap].sum() >= _LEAST_FRAMES_A_PHONE * sum(len(each[0]) for each in lost):
            forced = align(phones[gap], speech[gap], lost, within_words=speech[gap])
            sounds[first:stop] = _sounds(phones[gap], times[gap], forced, len(lost))
    return tuple(map(FoundWord, words, sounds))


def find_stretches(utterance: Utterance) -> Iterator[Stretch]:
    """Cut by the clock and at pauses alone, so that their borders tell nothing of the words."""
    likeliest, (least, aim) = utterance.posteriors.likeliest, _STRETCH_FRAMES
    for first, stop in zip(*(ends.tolist() for ends in runs(utterance.speech)), strict=True):
        if stop - first >= least:
            count = max(round((stop - first) / aim), 1)
            edges = [first + (stop - first) * step // count for step in range(count + 1)]
            for start, end in pairwise(edges):
                start_s, end_s = (utterance.segment.start_s + at * FRAME_S for at in (start, end))
                precision = float(likeliest[start:end].sum()) / (end - start)
                yield Stretch(precision, round(start_s, 2), round(end_s, 2))
