"""A prompt's phones, aligned with the BiLSTM's posteriors: how clearly they were produced, and
whether it was the prompt that was read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from phonoscope.core.arrays import Floats, Ints, Mask
from phonoscope.core.phonology import PHONES, SILENCE
from phonoscope.measures.contrasts import measure_contrasts
from phonoscope.measures.evidence import ReadingSums
from phonoscope.models.posteriors import Joined
from phonoscope.text.lexicon import Word

Pronunciation = tuple[int, ...]
_Bits = int  # one for each frame, from the lowest

# Chosen by hand, each for the reason beside it.
_FLOOR = 0.002  # one slurred phone must not be able to pull the whole path aside
_ASIDE_COST = 5.0  # a frame of speech between words, such as a repeat; the floor costs 6.2
_SHORTEST_FRAMES = 2  # of a phone; a flap lasts about 20 ms
_REACH_FRAMES = 2000  # of speech, either side of where an even pace would put a word
_SKIPPING_REACH_FRAMES = 6000  # a reading that stops early is far from an even pace
_BATCH_WORDS, _BATCH_FRAMES, _BATCH_SPANS = 96, 2000, 200  # bound memory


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


def _as_bits(mask: Mask) -> _Bits:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def _pass_through(scores: Floats, totals: Floats, shortest: int) -> tuple[Floats, Floats]:
    """Viterbi over one state, for all frames at once.

    `scores[t]` is the best path that ends before frame t, and `totals` the state's running sum.
    Leaving at t is best after entering at the u that maximises scores[u] - totals[u]. This gives
    that running maximum, and the scores on leaving.
    """
    best = np.fmax.accumulate(scores - totals)
    exits = np.empty_like(best)
    exits[:shortest] = -np.inf
    np.add(totals[shortest:], best[: max(len(best) - shortest, 0)], out=exits[shortest:])
    return best, exits


def _entries(best: Floats) -> _Bits:
    return _as_bits(best[1:] > best[:-1])


def _best_entry(entries: _Bits, latest: int) -> int:
    return (entries & ((1 << latest) - 1)).bit_length()


@dataclass(frozen=True, slots=True)
class _Scores:
    """Of the best path through some words that ends before each frame, from `first` on."""

    first: int
    values: Floats


@dataclass(frozen=True, slots=True)
class _Trellis:
    """It keeps the scores after each batch of words, and finds the way back through a batch by
    running it again, so that a long reading needs little more memory than a short one."""

    phones: Floats | Joined
    speech: Mask
    words: Sequence[Sequence[Pronunciation]]
    within_words: Mask | None = None
    skip_cost: float | None = None
    aside_cost: float = _ASIDE_COST

    def _logs(self, start: int, stop: int) -> Iterator[tuple[int, Floats]]:
        """Batches of (frames, 40), each with its first frame."""
        for first in range(start, stop, _BATCH_FRAMES):
            batch = slice(first, min(first + _BATCH_FRAMES, stop))
            logs = np.log(np.asarray(self.phones[batch]) + np.float32(_FLOOR))
            logs -= logs[np.arange(len(logs)), logs.argmax(axis=1), None]
            logs[:, SILENCE] = np.maximum(logs[:, SILENCE], -self.aside_cost) * self.speech[batch]
            if self.within_words is not None:
                logs[self.within_words[batch], SILENCE] = 2 * np.log(_FLOOR)
            yield first, logs

    def _totals(self, start: int, stop: int) -> Floats:
        """(40, frames + 1): each phone's running sum."""
        totals = np.zeros((len(PHONES), stop - start + 1), np.float32)
        for first, logs in self._logs(start, stop):
            totals[:, first - start + 1 :][:, : len(logs)] = logs.T
        for row in totals:
            row[:] = row.cumsum()
        return totals

    def _bands(self) -> Ints:
        """(words, 2): the first and the last frame in which each may be."""
        spoken = np.cumsum(self.speech)
        paces = np.cumsum([len(word[0]) for word in self.words])
        reach = _REACH_FRAMES if self.skip_cost is None else _SKIPPING_REACH_FRAMES
        even = paces * spoken[-1] / paces[-1]
        return np.asarray(np.searchsorted(spoken, even[:, None] + [-reach, reach]))

    def _run(
        self, batch: slice, bands: Ints, scores: _Scores, stages: list[_Stage] | None = None
    ) -> _Scores:
        """Through the `batch` of words. With `stages`, it also notes the way."""
        start = int(bands[batch][0, 0])
        totals = self._totals(start, int(bands[batch][-1, 1]))
        for word, (low, high) in zip(self.words[batch], bands[batch].tolist(), strict=True):
            sums = totals[:, low - start : high + 1 - start]
            carried = np.full(high + 1 - low, -np.inf, np.float32)
            kept = scores.values[low - scores.first :][: len(carried)]
            carried[: len(kept)] = kept
            gap, opening = _pass_through(carried, sums[SILENCE], 0)
            variants = []
            for pronunciation in word:
                exits, bests = opening, []
                for phone in pronunciation:
                    best, exits = _pass_through(exits, sums[phone], _SHORTEST_FRAMES)
                    bests.append(best)
                variants.append((pronunciation, bests, exits))
            if self.skip_cost is not None:
                variants.append(((), [], opening - np.float32(self.skip_cost * len(word[0]))))
            scores = _Scores(low, reduce(np.maximum, [exits for _, _, exits in variants]))
            if stages is not None:
                ways = [
                    (said, list(map(_entries, bests)), _as_bits(exits == scores.values))
                    for said, bests, exits in variants
                ]
                stages.append(_Stage(low, _entries(gap), ways))
        return scores

    def align(self, *, with_spans: bool = True) -> Alignment | None:
        frames = len(self.phones)
        fewest = sum(min(map(len, word)) for word in self.words) if self.skip_cost is None else 0
        if frames <= _SHORTEST_FRAMES or frames < _SHORTEST_FRAMES * fewest:
            return None
        pauses = [logs[:, SILENCE].copy() for _, logs in self._logs(0, frames)]
        silence = np.concatenate([np.zeros(1, np.float32), *pauses]).cumsum()
        batches = [slice(at, at + _BATCH_WORDS) for at in range(0, len(self.words), _BATCH_WORDS)]
        bands, before = self._bands(), [_Scores(0, silence)]
        stages: list[_Stage] = []
        for batch in batches:
            is_noted = with_spans and batch == batches[-1]
            before.append(self._run(batch, bands, before[-1], stages if is_noted else None))
        last = before[-1]
        endings = last.values - silence[last.first :][: len(last.values)] + silence[-1]
        cost, end = -float(endings.max()), last.first + int(endings.argmax())
        if not np.isfinite(cost):
            return None
        spans: list[Span] = []
        for batch, scores in reversed(list(zip(batches, before, strict=False))) if stages else ():
            if not stages:
                self._run(batch, np.minimum(bands, end), scores, stages)
            while stages:
                end = _trace(stages[-1], batch.start + len(stages) - 1, end, spans)
                stages.pop()
        return Alignment(tuple(reversed(spans)), cost)


def _trace(stage: _Stage, word: int, end: int, spans: list[Span]) -> int:
    """Adds the word's spans, the last first, and gives the end of the word before it."""
    stop = end - stage.first
    pronunciation, entries, _ = next(each for each in stage.variants if each[2] >> stop & 1)
    for phone, entered in zip(reversed(pronunciation), reversed(entries), strict=True):
        start = _best_entry(entered, stop - _SHORTEST_FRAMES)
        spans.append(Span(word, phone, stage.first + start, stage.first + stop))
        stop = start
    return stage.first + _best_entry(stage.gap_entries, stop)


def align(
    phones: Floats | Joined,
    speech: Mask,
    words: Sequence[Sequence[Pronunciation]],
    *,
    within_words: Mask | None = None,
    skip_cost: float | None = None,
    aside_cost: float = _ASIDE_COST,
) -> Alignment | None:
    """`phones` is (frames, 40). None if the speech is too short to hold the words.

    The frames `within_words` go to some word, however poorly they fit it. With a `skip_cost` for
    each of its phones, a word may be left out.
    """
    return _Trellis(phones, speech, words, within_words, skip_cost, aside_cost).align()


def _over_spans(
    values: Floats | Joined, spans: Sequence[Span], above: float | None = None
) -> Floats:
    """(spans, n): the sums of `values`, or the counts of those `above` a mark."""
    sums = []
    for at in range(0, len(spans), _BATCH_SPANS):
        edges = np.array(
            [(span.start, span.stop) for span in spans[at : at + _BATCH_SPANS]]
        ).ravel()
        some = np.asarray(values[edges[0] : edges[-1]])
        some = some if above is None else (some > above).astype(np.float32)
        sums.append(np.add.reduceat(some, edges[:-1] - edges[0])[::2].copy())
    return np.concatenate(sums)


def measure_reading(
    phones: Floats | Joined, features: Floats | Joined, speech: Mask, words: Sequence[Word]
) -> tuple[ReadingSums, tuple[Span, ...]]:
    """`phones` and `features` are the posteriors of the whole reading."""
    one_hot = np.eye(len(PHONES))
    alignment = align(phones, speech, [word.pronunciations for word in words])
    # The text backwards has the same phones, so it shows what chance alone would explain.
    backwards = [[variant[::-1] for variant in word.pronunciations] for word in reversed(words)]
    decoy = _Trellis(phones, speech, backwards).align(with_spans=False)
    if alignment is None or decoy is None:
        called = [phone for word in words for phone in word.pronunciations[0]]
        return ReadingSums(called=one_hot[called].sum(axis=0)), ()

    spans = alignment.spans
    kinds = np.array([span.phone for span in spans])
    lengths = np.array([span.stop - span.start for span in spans])
    guessed = np.array([words[span.word].guessed for span in spans])
    scored = one_hot[kinds] * (1 if guessed.all() else ~guessed[:, None])
    means = _over_spans(phones, spans) / lengths[:, None]
    own = means[np.arange(len(spans)), kinds]
    sums = ReadingSums(
        called=one_hot[kinds].sum(axis=0),
        scored=scored.sum(axis=0),
        frames=scored.T @ lengths,
        detected=scored.T @ _over_spans(features, spans, above=0.5),
        precision=scored.T @ own,
        feature_precision=scored.T @ (_over_spans(features, spans) / lengths[:, None]),
        contrasts=measure_contrasts(kinds[~guessed], means[~guessed]),
        gain=decoy.cost - alignment.cost,
        possible_gain=decoy.cost,
    )
    return sums, spans
