"""The part of a recording that is screened: stretches of its time, and one of its channels."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from math import inf, isfinite
from pathlib import Path
from typing import NamedTuple, Protocol

from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats

_ROUNDING_S = 0.5  # an end that was typed to the nearest second may lie this far past the file's
_WORTH_SEEKING_S = 5.0  # chosen by hand: a shorter gap is decoded about as fast


@dataclass(frozen=True, slots=True, kw_only=True)
class Excerpt:
    """What is None limits nothing."""

    start_s: float | None = None
    end_s: float | None = None
    channel: int | None = None
    """From 1."""
    tier: str | None = None
    """Its labelled intervals are screened. In RTTM, each speaker is a tier."""
    tier_label: str | None = None
    """Only the intervals with this label."""
    tier_file: Path | None = None
    """If None, the TextGrid, ELAN or RTTM file beside the recording, with its name."""

    def __post_init__(self) -> None:
        start_s = self.start_s or 0
        if not (isfinite(start_s) and start_s >= 0):
            raise PhonoscopeError(f"the start is {start_s:g} s, and must be 0 or more")
        if self.end_s is not None and not self.end_s > start_s:
            raise PhonoscopeError(
                f"the end ({self.end_s:g} s) is not after the start ({start_s:g} s); both count "
                "from the start of the file, and an empty end means the file's"
            )
        if self.channel is not None and self.channel < 1:
            raise PhonoscopeError(f"there is no channel {self.channel}: the first, or left, is 1")


WHOLE = Excerpt()


class Interval(NamedTuple):
    start_s: float
    end_s: float
    """Infinite for the rest of the file."""


class Chunk(NamedTuple):
    """Audio as it was recorded."""

    start_s: float
    rate: int
    frames: Floats
    """(samples, channels)"""

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.frames) / self.rate


class Track(Protocol):
    can_seek: bool

    def chunks(self, from_s: float) -> Iterator[Chunk]:
        """To the end, from `from_s` or a little earlier. The first call is from 0."""
        ...


def cut(track: Track, intervals: Sequence[Interval]) -> Iterator[Chunk]:
    """The audio of `intervals`, which are in order and apart, or else all. It skips long gaps."""
    chunks = track.chunks(0)
    if not intervals:
        yield from chunks
        return
    chunk, reached_s = next(chunks, None), 0.0
    if chunk is None:
        return
    for start_s, end_s in intervals:
        if chunk and track.can_seek and start_s - chunk.end_s > _WORTH_SEEKING_S:
            chunks = track.chunks(start_s)
            chunk = next(chunks, None)
        while chunk:
            times = (start_s, min(end_s, chunk.end_s))
            first, stop = (max(0, round((each - chunk.start_s) * chunk.rate)) for each in times)
            if first < stop:
                yield Chunk(max(start_s, chunk.start_s), chunk.rate, chunk.frames[first:stop])
            if (reached_s := chunk.end_s) >= end_s:
                break
            chunk = next(chunks, None)
        if start_s >= reached_s or reached_s + _ROUNDING_S < end_s < inf:
            until = f" to {end_s:g} s" if end_s < inf else " s"
            length = f", at {reached_s:.2f} s" if reached_s else ""
            raise PhonoscopeError(
                f"the stretch from {start_s:g}{until} goes past the end of the recording{length}"
            )


def channel_of(frames: Floats, channel: int | None) -> Floats:
    """(samples, channels) in, and out."""
    if channel is None:
        return frames
    if channel > frames.shape[1]:
        raise PhonoscopeError(f"there is no channel {channel}: the recording has {frames.shape[1]}")
    return frames[:, channel - 1 : channel]


def overlap(some: Sequence[Interval], others: Sequence[Interval]) -> list[Interval]:
    """The time that is in both. Each list is in order and apart."""
    common, ends = [], [each.end_s for each in others]
    for one in some:
        for index in range(bisect_right(ends, one.start_s), len(others)):
            start_s, end_s = others[index]
            if start_s >= one.end_s:
                break
            common.append(Interval(max(start_s, one.start_s), min(end_s, one.end_s)))
    return common


class Splice:
    """Intervals that are heard end to end. It turns times in what was heard into the file's."""

    def __init__(self, intervals: Iterable[Interval]) -> None:
        self._intervals = list(intervals)
        lengths = (each.end_s - each.start_s for each in self._intervals[:-1])
        self._joins = list(accumulate(lengths, initial=0.0))

    def pieces(self, start_s: float, end_s: float) -> list[Interval]:
        """At least one, and more where a join is crossed. They are as long in all."""
        first = max(0, bisect_right(self._joins, start_s) - 1)
        stop = max(first + 1, bisect_left(self._joins, end_s))
        edges = [start_s, *self._joins[first + 1 : stop], end_s]
        pieces = []
        for place, index in enumerate(range(first, stop)):
            skipped_s = self._intervals[index].start_s - self._joins[index]
            pieces.append(Interval(*(round(t + skipped_s, 3) for t in edges[place : place + 2])))
        return pieces
