"""Forced alignment of a prompt's phones with the BiLSTM's posteriors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phonoscope.arrays import Floats, Mask
from phonoscope.phonology import SILENCE

Pronunciation = tuple[int, ...]
_Bits = NDArray[np.uint8]

_FLOOR = 0.002  # one slurred phone must not be able to pull the whole path aside
_ASIDE_COST = 5.0  # a frame of speech between words, such as a repeat; the floor costs 6.2
_SHORTEST_FRAMES = 2
_REACH_FRAMES = 2000  # of speech, either side of where an even pace would put a word


@dataclass(frozen=True, slots=True)
class Span:
    word: int
    phone: int
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Alignment:
    spans: tuple[Span, ...]
    cost: float
    """In nats, against the likeliest phone of every frame."""


@dataclass(frozen=True, slots=True)
class _Stage:
    """One word, and the gap before it, within the frames from `first` on."""

    first: int
    gap_entries: _Bits
    variants: list[tuple[Pronunciation, list[_Bits], _Bits]]
    """Each with its phones' entries, and the frames at which it is the best to leave."""


def _pass_through(scores: Floats, totals: Floats, shortest: int) -> tuple[_Bits, Floats]:
    """Viterbi over one state, for all frames at once.

    `scores[t]` is the best path that ends before frame t, and `totals` the state's running sum.
    Leaving at t is best after entering at the u that maximises scores[u] - totals[u].
    Only the frames at which that rises are kept, as bits, so that a long reading stays small.
    """
    best = np.maximum.accumulate(scores - totals)
    exits = np.full(len(scores), -np.inf, np.float32)
    exits[shortest:] = best[: len(scores) - shortest]
    exits += totals
    return np.packbits(best[1:] > best[:-1]), exits


def _best_entry(entries: _Bits, latest: int) -> int:
    rises = np.flatnonzero(np.unpackbits(entries, count=latest))
    return int(rises[-1]) + 1 if len(rises) else 0


def align(
    phones: Floats,
    speech: Mask,
    words: Sequence[Sequence[Pronunciation]],
    *,
    within_words: Mask | None = None,
) -> Alignment | None:
    """`phones` is (frames, 40). None if the speech is too short to hold the words.

    The frames `within_words` go to some word, however poorly they fit it.
    """
    frames = len(phones)
    if frames <= _SHORTEST_FRAMES:
        return None
    logs = np.log(phones + np.float32(_FLOOR))
    logs -= logs.max(axis=1, keepdims=True)
    logs[:, SILENCE] = np.maximum(logs[:, SILENCE], -_ASIDE_COST) * speech
    if within_words is not None:
        logs[within_words, SILENCE] = 2 * np.log(_FLOOR)
    totals = np.zeros((phones.shape[1], frames + 1), np.float32)
    np.cumsum(logs.T, axis=1, out=totals[:, 1:])
    spoken = np.cumsum(speech)
    paces = np.cumsum([len(word[0]) for word in words])
    stages, first, scores = [], 0, totals[SILENCE]
    for word, pace in zip(words, paces * spoken[-1] / paces[-1], strict=True):
        low, high = np.searchsorted(spoken, [pace - _REACH_FRAMES, pace + _REACH_FRAMES]).tolist()
        band = slice(low, high + 1)
        carried = np.full(high + 1 - low, -np.inf, np.float32)
        kept = scores[low - first :][: len(carried)]
        carried[: len(kept)] = kept
        gap_entries, opening = _pass_through(carried, totals[SILENCE, band], 0)
        variants = []
        for pronunciation in word:
            exits, entries = opening, []
            for phone in pronunciation:
                entered, exits = _pass_through(exits, totals[phone, band], _SHORTEST_FRAMES)
                entries.append(entered)
            variants.append((pronunciation, entries, exits))
        first, scores = low, np.maximum.reduce([exits for _, _, exits in variants])
        packed = [
            (said, entries, np.packbits(exits == scores)) for said, entries, exits in variants
        ]
        stages.append(_Stage(low, gap_entries, packed))
    endings = scores - totals[SILENCE, first : first + len(scores)] + totals[SILENCE, -1]
    end = int(np.argmax(endings))
    if not np.isfinite(endings[end]):
        return None
    return Alignment(_trace(stages, first + end), -float(endings[end]))


def _trace(stages: Sequence[_Stage], end: int) -> tuple[Span, ...]:
    spans = []
    for word in reversed(range(len(stages))):
        stage = stages[word]
        stop = end - stage.first
        best = int(np.argmax([np.unpackbits(is_best)[stop] for _, _, is_best in stage.variants]))
        pronunciation, entries, _ = stage.variants[best]
        for phone, entered in zip(reversed(pronunciation), reversed(entries), strict=True):
            start = _best_entry(entered, stop - _SHORTEST_FRAMES)
            spans.append(Span(word, phone, stage.first + start, stage.first + stop))
            stop = start
        end = stage.first + _best_entry(stage.gap_entries, stop)
    return tuple(reversed(spans))
