"""The last result or exam of each device and each subject."""

from functools import lru_cache
from typing import Literal

from msgspec.structs import replace

from phonoscope.messages import ExamSummary
from phonoscope.messages.result import Result
from phonoscope.store import Store, overview

Judged = Result | ExamSummary

_REMEMBERED = 4096  # chosen by hand: a result and an exam each for twice the benchmark's fleet


def _later(one: Judged, other: Judged) -> Judged:
    """An exam's summary speaks for its steps."""
    if one.exam and one.exam == other.exam:
        return one if isinstance(one, ExamSummary) else other
    if one.sequence and other.sequence and (one.device, one.stream) == (other.device, other.stream):
        return one if one.sequence > other.sequence else other
    return one if one.time > other.time else other


class LastVerdicts:
    """A refresh reads only those that are new. Results come without their measures."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read = lru_cache(_REMEMBERED)(self._load)

    def _load(self, position: int, _subject: str | None) -> Judged | None:
        """The subject is part of the key, since a visit can be moved."""
        message = self._store.at(position)
        if isinstance(message, Result):
            return replace(message, profile=None, explanation=None, prompt=None, voice=None)
        return message if isinstance(message, ExamSummary) else None

    def all(self, per: Literal["device", "subject"], only: str | None = None) -> dict[str, Judged]:
        last: dict[str, Judged] = {}
        for name, position, subject in overview.newest_verdicts(self._store, per, only):
            if name and (message := self._read(position, subject)):
                last[name] = _later(last.get(name, message), message)
        return last

    def of(self, per: Literal["device", "subject"], name: str) -> Judged | None:
        return self.all(per, name).get(name)
