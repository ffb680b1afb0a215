"""The messages of a device, or of all the devices that a monitor hears from."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, Self, TypeVar

from msgspec.structs import replace

from phonoscope.core import PhonoscopeError
from phonoscope.device.state import setup_lock
from phonoscope.messages import Alert, ExamSummary, Message, decode, encode, exam_of, topics
from phonoscope.messages.result import Result
from phonoscope.messages.takes import as_concluded
from phonoscope.store.database import FILE_NAME, Database, DiskFullError, StoreDamagedError
from phonoscope.store.documents import Documents
from phonoscope.store.outbox import GapTracker, Numbering, Outbox

T = TypeVar("T")

MessageType = Literal["result", "exam_summary", "alert"]
M = TypeVar("M", bound=Message)

_OLDEST_FIRST = "rank, sequence, position"
_NEWEST_FIRST = "rank DESC, sequence DESC, position DESC"
_ERASED_AT_ONCE = 10  # chosen by hand: on a full disk, their pages fit in the reserve


def type_of(message: Message) -> str:
    return str(message.__struct_config__.tag)


def _digest(subject: str) -> bytes:
    return hashlib.sha256(subject.encode()).digest()


@dataclass(frozen=True, slots=True)
class Erased:
    messages: int
    undelivered: int
    """Of those messages."""
    documents: int
    unreached: tuple[Path, ...]
    """Backups, and databases that were set aside, which may still hold the subject."""


class Store:
    """Threads and processes may share one state directory. Faults raise `StoreError`.

    `_database` is private to this package, so that no other writes SQL.
    """

    def __init__(self, state_dir: Path, *, create: bool = True, durable: bool = True) -> None:
        """A store that is not `durable` is faster, but a power cut may damage it."""
        self.state_dir, self.path = state_dir, state_dir / FILE_NAME
        if not create and not self.path.is_file():
            raise PhonoscopeError(f"nothing is stored in {state_dir}; check --state-dir")
        with setup_lock(state_dir):
            self._database = Database(self.path, create=create)
            self.numbering = Numbering(self._database)
        if not durable:
            self._database.rows("PRAGMA synchronous = OFF")
        self.documents = Documents(self._database)
        self.outbox = Outbox(self._database)
        self.gap_tracker = GapTracker(self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def transaction(self) -> AbstractContextManager[None]:
        """Joins several changes, such as an alert and the document that remembers it."""
        return self._database.transaction()

    def insist(self, change: Callable[[], T], *, in_place: bool = False) -> T:
        """Makes a change, which is one transaction, even on a full disk: see `Database.insist`."""
        return self._database.insist(change, in_place=in_place)

    def check(self) -> None:
        """Reads every page, and raises `StoreDamagedError` at a bad one."""
        if (finding := self._database.value("PRAGMA quick_check(1)")) != "ok":
            raise StoreDamagedError(self.path, finding.splitlines()[-1])

    def fact(self, name: str) -> str | None:
        """A setting of the store as a whole, such as the id that its device last had."""
        value = self._database.fact(name)
        return None if value is None else str(value)

    def set_fact(self, name: str, value: str | int) -> None:
        self._database.set_fact(name, value)

    def device_id(self, configured: str | None = None) -> str:
        """The configured id, or the one that `run` last had here, or the host's name."""
        if configured is not None:
            return topics.check_device_id(configured)
        return self.fact("device") or topics.host_device_id()

    def add(self, message: M) -> M:
        """Numbers one of this device's own messages, and queues it. It is synced on return."""
        device = self.device_id(message.device)
        with self.transaction():
            stream, sequence = self.numbering.take(device)
            message = self._filed(replace(message, device=device, stream=stream, sequence=sequence))
            newest = self._database.value(
                "SELECT rank FROM messages WHERE device = ? AND position = ?",
                *(device, self.last_position()),
            )
            # The offset keeps a new stream, whose numbers are lower, behind the old one.
            rank = max(self._rank(message), (newest or 0) + 1e-6)
            self._queue(self._insert(message, rank), message)
        return message

    def adopt(self, message: Message, *, undelivered: bool) -> None:
        """One of this device's messages from another database, which keeps its number."""
        if self.get(message.id) is None:
            position = self._insert(message, self._rank(message))
            if undelivered:
                self._queue(position, message)

    def _queue(self, position: int, message: Message) -> None:
        name = topics.topic(self.device_id(message.device), type_of(message))
        self.outbox.put(position, name, ahead=isinstance(message, Alert))

    def receive(self, messages: Iterable[Message]) -> list[Message]:
        """Stores other devices' messages in one transaction. Returns those that were new."""
        new = []
        with self.transaction():
            erased = dict(self._database.rows("SELECT digest, time FROM erased"))
            for message in map(self._filed, messages):
                if isinstance(message, ExamSummary) and message.moves:
                    self._follow_move(message, erased)
                known = self._database.value("SELECT 1 FROM messages WHERE id = ?", message.id)
                if not known and not (erased and self._was_erased(message, erased)):
                    self._insert(message, self._rank(message))
                    new.append(message)
                if place := _place(message):
                    self.gap_tracker.settle(*place, place[2])
        return new

    def _filed(self, message: M) -> M:
        """A late take or alert of an exam that was moved goes where its summary is."""
        if isinstance(message, ExamSummary) or not (exam := exam_of(message)):
            return message
        summary = self.exam_summary(message.device, exam)
        return replace(message, subject=summary.subject) if summary else message

    def _follow_move(self, summary: ExamSummary, erased: dict[bytes, float]) -> None:
        """The exam was moved on its device, perhaps from another monitor."""
        known = self.exam_summary(summary.device, summary.exam)
        if known and known.moves >= summary.moves:
            return
        if not known and self._was_erased(summary, erased):
            return
        self.refile(summary, summary.subject, moves=summary.moves)

    def refile(self, summary: ExamSummary, subject: str | None, *, moves: int) -> None:
        """Files an exam under `subject`: its messages, and documents whose key starts with it."""
        database = self._database
        with self.transaction():
            database.rows(
                "UPDATE OR REPLACE documents SET subject = ?3 "
                "WHERE instr(key || ' ', ?2 || ' ') = 1 AND subject IN "
                "(SELECT subject FROM messages WHERE exam = ?2 AND +device IS ?1)",
                *(summary.device, summary.exam, subject or ""),
            )
            rows = database.rows(
                "SELECT position, json FROM bodies WHERE position IN (SELECT position "
                "FROM messages INDEXED BY by_exam WHERE exam = ?2 AND device IS ?1 UNION SELECT "
                "position FROM messages INDEXED BY by_episode WHERE device IS ?1 AND episode = ?2)",
                *(summary.device, summary.exam),
            )
            for position, body in rows:
                with database.decoding():
                    message = replace(decode(body), subject=subject)
                if isinstance(message, ExamSummary):
                    message = replace(message, moves=moves)
                self._rewrite(position, message)

    def _rewrite(self, position: int, message: Message) -> None:
        body = encode(message)
        self._database.rows(
            "UPDATE messages SET (device, subject, stream, sequence, bytes) = (?, ?, ?, ?, ?) "
            "WHERE position = ?",
            *(message.device, message.subject, message.stream, _number(message), len(body)),
            position,
        )
        self._database.rows("UPDATE bodies SET json = ? WHERE position = ?", body, position)

    def _was_erased(self, message: Message, erased: dict[bytes, float]) -> bool:
        """So that no replay brings back an erased subject."""
        when = erased.get(_digest(message.subject)) if message.subject else None
        if when is None:
            return False
        if (place := _place(message)) and self.gap_tracker.has(*place):
            return True
        return message.clock_trusted is not False and _seconds(message.time) <= when

    def _rank(self, message: Message) -> float:
        rank = min(_seconds(message.time), time.time())
        if place := _place(message):
            near = "SELECT rank FROM messages WHERE device = ?1 AND stream = ?2 AND sequence"
            before, after = self._database.rows(
                f"SELECT ({near} < ?3 ORDER BY sequence DESC LIMIT 1), "
                f"({near} > ?3 ORDER BY sequence LIMIT 1)",
                *place,
            )[0]
            rank = rank if before is None else max(rank, before)
            rank = rank if after is None else min(rank, after)
        return rank

    def _insert(self, message: Message, rank: float) -> int:
        exam, episode = (
            (None, message.episode) if isinstance(message, Alert) else (message.exam, None)
        )
        body = encode(message)
        stored = None if message.clock_trusted is False else time.time()
        self._database.rows(
            "INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(
                message.id,
                type_of(message),
                message.device,
                message.subject,
                message.stream,
            ),
            *(_number(message), _seconds(message.time), rank, exam, episode, stored, len(body)),
        )
        position: int = self._database.value("SELECT last_insert_rowid()")
        self._database.rows("INSERT INTO bodies VALUES (?, ?)", position, body)
        return position

    def at(self, position: int | None) -> Message | None:
        """An exam's take is marked here by its summary, so that no reader can miss a doubt."""
        body = self._database.value("SELECT json FROM bodies WHERE position = ?", position)
        with self._database.decoding():
            message = None if body is None else decode(body)
        if isinstance(message, Result) and (summary := self.summary_of(message)):
            return as_concluded(message, summary)
        return message

    def summary_of(self, take: Result) -> ExamSummary | None:
        return None if take.exam is None else self.exam_summary(take.device, take.exam)

    def exam_summary(self, device: str | None, exam: str) -> ExamSummary | None:
        sql = (
            "SELECT position FROM messages INDEXED BY by_exam "
            "WHERE exam = ? AND type = ? AND device IS ?"
        )
        summary = self.at(self._database.value(sql, exam, "exam_summary", device))
        return summary if isinstance(summary, ExamSummary) else None

    def get(self, id: str) -> Message | None:
        return self.at(self._database.value("SELECT position FROM messages WHERE id = ?", id))

    def _load(self, sql: str, *values: object) -> Iterator[Message]:
        """One at a time, so that memory stays small and no reader holds up a writer."""
        positions = [position for (position,) in self._database.rows(sql, *values)]
        return filter(None, map(self.at, positions))

    def messages(
        self,
        *,
        type: MessageType | None = None,
        device: str | None = None,
        subject: str | None = None,
        exam: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> Iterator[Message]:
        """In order of time, but a device's own are in sequence whatever its clock said."""
        filters = {
            "type = ?": type,
            "device = ?": device,
            "subject = ?": subject,
            "exam = ?": exam,
            "time >= ?": since and _seconds(since),
            "time < ?": until and _seconds(until),
        }
        given = {clause: value for clause, value in filters.items() if value is not None}
        # No index starts with the type, but alerts are few, and have one of their own.
        is_any_alert = list(given) == ["type = ?"] and type == "alert"
        source = "INDEXED BY by_episode WHERE episode IS NOT NULL AND" if is_any_alert else "WHERE"
        return self._load(
            f"SELECT position FROM messages {source} {' AND '.join(given) or 1} "
            f"ORDER BY {_NEWEST_FIRST if newest_first else _OLDEST_FIRST} LIMIT ?",
            *given.values(),
            -1 if limit is None else limit,
        )

    def episodes(self, device: str | None = None) -> list[Alert]:
        """The newest alert of each episode, which is the one that holds."""
        newest = self._load(
            "SELECT position FROM (SELECT position, row_number() OVER (PARTITION BY device, "
            f"episode ORDER BY {_NEWEST_FIRST}) AS place FROM messages INDEXED BY by_episode "
            "WHERE episode IS NOT NULL AND (?1 IS NULL OR device = ?1)) WHERE place = 1",
            device,
        )
        return [alert for alert in newest if isinstance(alert, Alert)]

    def episode(self, device: str | None, episode: str) -> list[Alert]:
        """Its alerts, oldest first."""
        found = self._load(
            "SELECT position FROM messages INDEXED BY by_episode WHERE device IS ? AND episode = ? "
            f"ORDER BY {_OLDEST_FIRST}",
            *(device, episode),
        )
        return [alert for alert in found if isinstance(alert, Alert)]

    def devices(self, subject: str | None = None) -> list[str]:
        if subject is None:
            return self._distinct("device")
        sql = "SELECT DISTINCT device FROM messages WHERE subject = ? AND +device IS NOT NULL"
        return sorted(name for (name,) in self._database.rows(sql, subject))

    def subjects(self) -> list[str]:
        return self._distinct("subject")

    def _distinct(self, column: str) -> list[str]:
        """It steps from one to the next through an index, and reads no more of it."""
        sql = (
            f"WITH RECURSIVE each (name) AS (SELECT min({column}) FROM messages UNION ALL SELECT "
            f"(SELECT min({column}) FROM messages WHERE {column} > name) FROM each "
            "WHERE name IS NOT NULL) SELECT name FROM each WHERE name IS NOT NULL"
        )
        return [name for (name,) in self._database.rows(sql)]

    def count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM messages"))

    def last_position(self) -> int:
        """Of the message that was stored last, or 0. It is cheaper than `count`."""
        return int(self._database.value("SELECT max(position) FROM messages") or 0)

    def revision(self) -> tuple[int, int]:
        """It differs after any change, by any process, and reads no table."""
        own, others = "SELECT total_changes()", "PRAGMA data_version"
        return self._database.value(own), self._database.value(others)

    def copies(self) -> tuple[Path, ...]:
        """Databases that were set aside here, and the backups that were made of this one."""
        return (*sorted(self.state_dir.glob(f"{FILE_NAME}.*")), *self.backups())

    def backups(self) -> list[Path]:
        rows = self._database.rows("SELECT value FROM facts WHERE name GLOB 'backup:*'")
        return [Path(path) for (path,) in rows]

    def erase(self, subject: str) -> Erased:
        """Also from the outbox, free pages and the journal. Only a hash of the id is kept."""
        database = self._database
        messages, undelivered, documents = database.rows(
            "SELECT count(*), count(topic), (SELECT count(*) FROM documents WHERE subject = ?1) "
            "FROM messages LEFT JOIN outbox USING (position) WHERE subject = ?1",
            subject,
        )[0]
        try:
            self._delete(subject, most=-1)
        except DiskFullError:
            while database.insist(lambda: self._delete(subject, _ERASED_AT_ONCE), in_place=True):
                pass
        unscrubbed = () if database.scrub() else (database.path,)
        return Erased(messages, undelivered, documents, (*unscrubbed, *self.copies()))

    def _delete(self, subject: str, most: int) -> bool:
        """Whether it came to `most` messages, so that more may be left. -1 is no limit."""
        with self.transaction():
            self._database.rows(
                "DELETE FROM messages WHERE position IN "
                "(SELECT position FROM messages WHERE subject = ? LIMIT ?)",
                *(subject, most),
            )
            deleted = self._database.value("SELECT changes()")
            self._database.rows("DELETE FROM documents WHERE subject = ?", subject)
            self._database.put("erased", (_digest(subject), time.time()))
        return bool(deleted == most)

    def erased_at(self, subject: str) -> float | None:
        """When the subject was last erased, in seconds since 1970."""
        sql = "SELECT time FROM erased WHERE digest = ?"
        when: float | None = self._database.value(sql, _digest(subject))
        return when


def _seconds(moment: datetime) -> float:
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _number(message: Message) -> int | None:
    """None for what no device would give, and SQLite might not hold."""
    return message.sequence if message.sequence and 0 < message.sequence <= 2**53 else None


def _place(message: Message) -> tuple[str, str, int] | None:
    number = _number(message)
    return (message.device, message.stream or "", number) if message.device and number else None
