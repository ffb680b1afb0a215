"""The stored messages that no broker has acknowledged yet, and those asked for again."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass

from phonoscope.delivery.database import Database
from phonoscope.delivery.protocol import Replayed
from phonoscope.delivery.sequences import Numbering
from phonoscope.errors import PhonoscopeError


@dataclass(frozen=True, slots=True)
class Waiting:
    position: int
    topic: str
    queued: float


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    def depth(self) -> int:
        return int(self._database.value("SELECT count(*) FROM outbox"))

    def newest(self) -> int:
        """The position of the last message to be queued, or 0."""
        return int(self._database.value("SELECT max(position) FROM outbox") or 0)

    def put(self, position: int, topic: str, *, ahead: bool) -> None:
        sql = "INSERT INTO outbox VALUES (?, ?, ?, ?)"
        self._database.rows(sql, position, topic, not ahead, time.time())

    def next(
        self, count: int, *, but_positions: Collection[int] = (), but_topics: Collection[str] = ()
    ) -> list[Waiting]:
        """Alerts first, and otherwise in the order of storing."""
        rows = self._database.rows(
            "SELECT position, topic, queued FROM outbox "
            "WHERE position NOT IN (SELECT value FROM json_each(?)) "
            "AND topic NOT IN (SELECT value FROM json_each(?)) ORDER BY routine, position LIMIT ?",
            *(json.dumps(list(but_positions)), json.dumps(list(but_topics)), count),
        )
        return [Waiting(*row) for row in rows]

    def delivered(self, positions: Collection[int]) -> None:
        sql = "DELETE FROM outbox WHERE position IN (SELECT value FROM json_each(?))"
        self._database.rows(sql, json.dumps(list(positions)))

    def dropped(self) -> int:
        return int(self._database.fact("dropped") or 0)

    def count_dropped(self, count: int) -> None:
        self._database.set_fact("dropped", self.dropped() + count)

    def find_replay(
        self, device: str, stream: str | None, first: int, last: int | None
    ) -> tuple[Replayed, list[int]]:
        """The answer, and the positions to send. What still waits goes out in its turn."""
        current, head = Numbering(self._database).current(device)
        stream = stream or current
        if stream is None:
            raise PhonoscopeError("this device has stored nothing since its state was made")
        if stream == current:  # later numbers are not gone: they are yet to come
            last = min(last or head, head)
        rows = self._database.rows(
            "SELECT sequence, position, outbox.topic IS NULL FROM messages LEFT JOIN outbox "
            "USING (position) WHERE device = ? AND stream = ? AND sequence BETWEEN ? "
            "AND coalesce(?, 1e18) ORDER BY sequence",
            *(device, stream, first, last),
        )
        if last is None:
            last = rows[-1][0] if rows else first - 1
        held = [sequence for sequence, _, _ in rows]
        pairs = zip([first - 1, *held], [*held, last + 1], strict=True)
        gone = tuple((before + 1, after - 1) for before, after in pairs if after - before > 1)
        replayed = Replayed(stream=stream, first=first, last=last, count=len(rows), gone=gone)
        return replayed, [position for _, position, delivered in rows if delivered]
