"""The SQLite file: its tables, its transactions and its faults."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from phonoscope.delivery.state import create_private
from phonoscope.errors import PhonoscopeError

FILE_NAME = "phonoscope.db"
VERSION = 1
_APPLICATION_ID = 0x50484F4E
_BUSY_S = 10

# `position` is the order of storing. `rank` is the message's time, bent where a wrong clock
# would put it out of sequence. Bodies are apart, so that a scan of the rest reads few pages.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS messages (
    position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, type TEXT NOT NULL,
    device TEXT, subject TEXT, stream TEXT, sequence INTEGER, time REAL NOT NULL,
    rank REAL NOT NULL, exam TEXT, episode TEXT, stored REAL, bytes INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS by_device ON messages (device, type, rank, sequence);
CREATE INDEX IF NOT EXISTS by_subject ON messages (subject, type, rank, sequence);
CREATE INDEX IF NOT EXISTS by_sequence ON messages (device, stream, sequence);
CREATE INDEX IF NOT EXISTS by_exam ON messages (exam) WHERE exam IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_episode ON messages (device, episode, rank, sequence)
    WHERE episode IS NOT NULL;
CREATE TABLE IF NOT EXISTS bodies (
    position INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE, json BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS outbox (
    position INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    topic TEXT NOT NULL, routine INTEGER NOT NULL, queued REAL NOT NULL);
CREATE INDEX IF NOT EXISTS by_turn ON outbox (routine, position);
CREATE TABLE IF NOT EXISTS own_streams (
    device TEXT, stream TEXT, head INTEGER NOT NULL, origin TEXT, PRIMARY KEY (device, stream));
CREATE TABLE IF NOT EXISTS seen (
    device TEXT, stream TEXT, first INTEGER, last INTEGER NOT NULL,
    PRIMARY KEY (device, stream, first)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS documents (
    kind TEXT, subject TEXT, key TEXT, version INTEGER NOT NULL, json BLOB NOT NULL,
    PRIMARY KEY (kind, subject, key));
CREATE TABLE IF NOT EXISTS erased (digest BLOB PRIMARY KEY, time REAL NOT NULL);
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class StoreError(PhonoscopeError):
    """Nothing was changed, and trying again later may work."""


class StoreDamagedError(StoreError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(
            f"{path} is damaged ({cause}); use `phonoscope restore`, "
            "or `phonoscope run`, which sets it aside"
        )
        self.cause = cause


class Database:
    """One connection, which threads take turns at."""

    def __init__(self, path: Path, *, create: bool = True) -> None:
        self.path = path
        self._lock = threading.RLock()
        create_private(path)  # SQLite gives its journals the same owner and mode
        with self._guard():
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_S, isolation_level=None, check_same_thread=False
            )
        try:
            self._prepare(create)
        except PhonoscopeError:
            self.close()
            raise

    def _prepare(self, create: bool) -> None:
        # FULL syncs the journal at each commit, which is what survives a power cut.
        for setting in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            self.rows(f"PRAGMA {setting}")
        version, application, tables = self.rows(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_user_version, pragma_application_id"
        )[0]
        if not tables and not create:
            raise PhonoscopeError(f"{self.path} is empty")
        if tables and application != _APPLICATION_ID:
            raise PhonoscopeError(f"{self.path} is a database of another program")
        if version > VERSION:
            raise PhonoscopeError(f"{self.path} is from a newer Phonoscope; upgrade this one")
        self._use_journal()
        if not tables:
            with self._guard():
                self._connection.executescript(_TABLES)

    def _use_journal(self) -> None:
        """SQLite does not wait when two processes set up one new file together."""
        for _ in range(10):
            with suppress(StoreError):
                self.rows("PRAGMA journal_mode = WAL")
                return
            time.sleep(0.1)
        self.rows("PRAGMA journal_mode = WAL")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.DatabaseError as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise StoreDamagedError(self.path, str(error)) from error
                if code == sqlite3.SQLITE_FULL:
                    raise StoreError(f"the disk that holds {self.path} is full") from error
                if code == sqlite3.SQLITE_IOERR:
                    raise StoreError(
                        f"the disk that holds {self.path} is full or failing ({error})"
                    ) from error
                raise StoreError(f"{self.path}: {error}") from error

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """SQLite does not notice a flipped bit inside a value."""
        try:
            yield
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise StoreDamagedError(self.path, str(error)) from error

    def rows(self, sql: str, *values: object) -> list[Any]:
        with self._guard():
            return self._connection.execute(sql, values).fetchall()

    def put(self, table: str, row: Sequence[object]) -> None:
        self.rows(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    def value(self, sql: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on the disk when the outermost one ends."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self.rows("BEGIN IMMEDIATE")
            try:
                yield
                self.rows("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self.rows("ROLLBACK")

    def fact(self, name: str) -> Any:
        return self.value("SELECT value FROM facts WHERE name = ?", name)

    def set_fact(self, name: str, value: str | int) -> None:
        if self.fact(name) != value:
            self.put("facts", (name, value))

    def check(self) -> None:
        """Reads every page."""
        if (finding := self.value("PRAGMA quick_check(1)")) != "ok":
            raise StoreDamagedError(self.path, finding.splitlines()[-1])

    def copy_to(self, other: "Database") -> None:
        """A consistent copy, even while another process writes."""
        with self._guard():
            self._connection.backup(other._connection)

    def scrub(self) -> None:
        """Leaves no trace of deleted rows: not in free space, and not in the journal."""
        self.rows("VACUUM")
        if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise StoreError(f"another program is reading {self.path}; close it, and erase again")
