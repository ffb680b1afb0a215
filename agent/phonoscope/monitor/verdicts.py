"""The last result or exam of each device and each subject."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Literal

from msgspec.structs import replace

from phonoscope.messages import ExamSummary
from phonoscope.messages.result import Result
from phonoscope.store import Store, overview

Judged = Result | ExamSummary
Age = Callable[[Judged], timedelta | None]
Per = Literal["device", "subject"]

_REMEMBERED = 4096  # chosen by hand: a result and an exam each for twice the benchmark's fleet


def later(one: Judged, other: Judged, age: Age) -> Judged:
    """An exam's summary speaks for its steps. An age allows for a device's wrong clock."""
    if one.exam and one.exam == other.exam:
        return one if isinstance(one, ExamSummary) else other
    if one.sequence and other.sequence and (one.device, one.stream) == (other.device, other.stream):
        return one if one.sequence > other.sequence else other
    first, second = age(one), age(other)
    if first is not None and second is not None and first != second:
        return one if first < second else other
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

    def all(self, per: Per, age: Age, only: str | None = None) -> dict[str, Judged]:
        last: dict[str, Judged] = {}
        for name, position, subject in overview.newest_verdicts(self._store, per, only):
            if name and (message := self._read(position, subject)):
                last[name] = later(last[name], message, age) if name in last else message
        return last

    def of(self, per: Per, name: str, age: Age) -> Judged | None:
        return self.all(per, age, name).get(name)

    def since(self, device: str, time: datetime) -> list[Judged]:
        """The last of each subject that the device has heard since then, by its own clock."""
        found = (self._read(*row) for row in overview.verdicts_since(self._store, device, time))
        return list(filter(None, found))
