"""What is heard of a file or an array, and where in it that was."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Self, TypeVar

from msgspec import structs
from numpy.typing import ArrayLike

from phonoscope.audio import files
from phonoscope.audio.channels import TICK_S, own_channels
from phonoscope.audio.excerpt import Chunk, Excerpt, Interval, Splice, overlap
from phonoscope.audio.mono import ArrayTrack, array_blocks
from phonoscope.audio.tiers import choose_intervals
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats
from phonoscope.measures.evidence import Window
from phonoscope.measures.words import Sound, Stretch
from phonoscope.messages.result import Span
from phonoscope.models.posteriors import FRAME_S
from phonoscope.pipeline.phrases import Phrase
from phonoscope.pipeline.voices import HeardVoice

_Timed = TypeVar("_Timed", Sound, Stretch, Phrase)
_WINDOW_S = 1.0  # the CNN's


def source_name(path: Path) -> str:
    """A file's name as text that JSON can hold, whatever bytes it has on the disk."""
    return os.fsencode(path.name).decode(errors="replace")


def unmixed_blocks(path: Path, rate: int, block_s: float = 1.0) -> Iterable[Floats]:
    """For a command that hears one stream. A mix of two people's channels can hide the quieter."""
    if own_channels(files.read_chunks(path, TICK_S, ())):
        raise PhonoscopeError(
            f"{path}: its channels hold different sound, and a mix could hide a speaker; save the "
            "person's own channel as a file, or use `phonoscope analyze`"
        )
    return files.read_blocks(path, rate=rate, block_s=block_s)


@dataclass(frozen=True)
class Recording:
    source: str
    read: Callable[..., Iterable[Floats]]
    """Takes `intervals` and `channel`, and gives mono blocks at the models' rate."""
    ticks: Callable[[], Iterable[Chunk]] = tuple
    channel: int | None = None
    intervals: Sequence[Interval] = ()

    @classmethod
    def of_file(cls, path: Path, rate: int, excerpt: Excerpt) -> Self:
        intervals = choose_intervals(path, excerpt)
        read = partial(files.read_blocks, path, rate=rate)
        ticks = partial(files.read_chunks, path, TICK_S, intervals)
        return cls(source_name(path), read, ticks, excerpt.channel, intervals)

    @classmethod
    def of_samples(cls, samples: ArrayLike, source_rate: int, rate: int) -> Self:
        read = partial(array_blocks, samples, source_rate, rate=rate)
        return cls("samples", read, partial(ArrayTrack(samples, source_rate, TICK_S).chunks, 0))

    def blocks(self) -> Iterable[Floats]:
        return self.read(intervals=self.intervals, channel=self.channel)

    def apart(self) -> list[Self]:
        """Each channel that must be heard by itself, or none. A chosen one is heard whole."""
        channels = {} if self.channel else own_channels(self.ticks())
        return [
            replace(self, channel=number, intervals=overlap(own, self.intervals or own))
            for number, own in channels.items()
        ]

    @cached_property
    def _splice(self) -> Splice:
        return Splice(self.intervals)

    def _spans(self, start_s: float, end_s: float) -> Iterator[Span]:
        return (Span(start_s=a, end_s=b) for a, b in self._splice.pieces(start_s, end_s))

    def stretches(self, duration_s: float) -> tuple[Span, ...]:
        """As they were asked for, but ending with the file. `duration_s` is what was heard."""
        if not self.intervals:
            return ()
        *before, last = self.intervals
        end_s = self._splice.pieces(duration_s, duration_s)[0].end_s
        last = Interval(last.start_s, end_s if end_s < last.end_s - FRAME_S else last.end_s)
        return tuple(Span(start_s=round(a, 3), end_s=round(b, 3)) for a, b in (*before, last))

    def voice_in_file(self, voice: HeardVoice) -> HeardVoice:
        """With the file's times."""
        if not self.intervals:
            return voice
        cnn = replace(voice.evidence.cnn, top_window=self._window(voice.evidence.cnn.top_window))
        return replace(
            voice,
            evidence=replace(voice.evidence, cnn=cnn),
            turns=tuple(span for t in voice.turns for span in self._spans(t.start_s, t.end_s)),
            words=tuple(replace(w, sounds=tuple(map(self._moved, w.sounds))) for w in voice.words),
            stretches=tuple(map(self._moved, voice.stretches)),
            doubt=replace(voice.doubt, phrases=tuple(map(self._moved, voice.doubt.phrases))),
        )

    def _moved(self, timed: _Timed) -> _Timed:
        pieces = self._splice.pieces(timed.start_s, timed.end_s)
        start_s, end_s = max(pieces, key=lambda piece: piece.end_s - piece.start_s)
        return replace(timed, start_s=start_s, end_s=end_s)

    def _window(self, window: Window | None) -> Window | None:
        """None across a join, since the file has no such second to explain."""
        if window is None:
            return None
        (start_s, _), *others = self._splice.pieces(window.start_s, window.start_s + _WINDOW_S)
        by_s = start_s - window.start_s
        phones = tuple(
            structs.replace(p, start_s=round(p.start_s + by_s, 3), end_s=round(p.end_s + by_s, 3))
            for p in window.phones
        )
        return None if others else replace(window, start_s=start_s, phones=phones)
