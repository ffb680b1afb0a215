"""From blocks of audio to utterances, each with the moment that it was captured."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, Literal, TypeVar, overload

from phonoscope.core.arrays import Floats
from phonoscope.features.segments import LONGEST_S, Segment
from phonoscope.home import Moment
from phonoscope.measures.utterance import Utterance
from phonoscope.pipeline.extraction import EvidenceExtractor

Sound = TypeVar("Sound", Utterance, Segment)

_HURRIED_S = 10.0
"""A television keeps a segment open, and no alert can come of it until it is cut. Tuned by
`evaluate --only home --tuning`."""
_GAP_MATTERS_S = 30  # chosen by hand: audio lost longer ago is no part of this utterance


@dataclass(frozen=True, slots=True)
class Spoken(Generic[Sound]):
    utterance: Sound
    start: Moment
    lost_s: float


class UtteranceStream(Generic[Sound]):
    @overload
    def __init__(self: "UtteranceStream[Utterance]", extractor: EvidenceExtractor) -> None: ...
    @overload
    def __init__(
        self: "UtteranceStream[Segment]", extractor: EvidenceExtractor, *, measures: Literal[False]
    ) -> None: ...
    def __init__(self, extractor: EvidenceExtractor, *, measures: bool = True) -> None:
        """Without `measures` it gives segments, and leaves the models to whoever takes them."""
        self._extractor, self._measures = extractor, measures
        self._lost_s, self._lost_at = 0.0, 0.0
        self.forget()

    def forget(self) -> None:
        """Drops the sound that is still open, and starts a new stream."""
        self._segmenter = self._extractor.segmenter()
        self._samples = 0
        self._anchor: tuple[Moment, float] | None = None

    @property
    def is_open(self) -> bool:
        return self._segmenter.is_open

    def push(
        self,
        samples: Floats,
        start: Moment,
        *,
        lost_s: float = 0.0,
        hurried: bool = False,
        ends_early: Callable[[Segment], bool] | None = None,
    ) -> list[Spoken[Sound]]:
        """The two sides of a gap are never joined, since the join would sound like a slur."""
        before: list[Spoken[Sound]] = []
        if lost_s:
            self._lost_s, self._lost_at = self._recent_loss(start) + lost_s, start.steady_s
            before = self.finish()
        # The newest block dates the stream, so that the sound card's drift does not add up.
        self._anchor = (start, self._samples / self._extractor.front_end.rate)
        self._segmenter.longest_s = _HURRIED_S if hurried else LONGEST_S
        self._segmenter.ends_early = ends_early
        self._samples += len(samples)
        return [*before, *self._hear(self._segmenter.push(samples))]

    def finish(self) -> list[Spoken[Sound]]:
        spoken = list(self._hear(self._segmenter.finish())) if self._samples else []
        self.forget()
        return spoken

    def _recent_loss(self, moment: Moment) -> float:
        return self._lost_s if moment.steady_s - self._lost_at < _GAP_MATTERS_S else 0.0

    def _hear(self, segments: Iterable[Segment]) -> Iterator[Spoken[Any]]:
        for segment in segments:
            sound: Any = self._extractor.hear(segment) if self._measures else segment
            if sound is None:
                continue
            assert self._anchor
            anchor, anchor_s = self._anchor
            shift_s = segment.start_s - anchor_s
            time = anchor.time + timedelta(seconds=shift_s)
            start = Moment(time, anchor.steady_s + shift_s, anchor.trusted)
            lost_s, self._lost_s = self._recent_loss(start), 0.0
            yield Spoken(sound, start, round(lost_s, 2))
