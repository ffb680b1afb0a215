"""The small typed records that are kept beside the messages, such as baselines and voiceprints."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from phonoscope.core import PhonoscopeError
from phonoscope.store.database import Database

T = TypeVar("T")


class Documents:
    """Each is named by its kind, its subject and a key, and is erased with its subject."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(
        self, kind: str, subject: str, value: object, *, key: str = "", version: int = 1
    ) -> None:
        """`value` is anything that msgspec can encode. An unchanged one costs no write."""
        self._database.rows(
            "INSERT INTO documents VALUES (?, ?, ?, ?, ?) ON CONFLICT (kind, subject, key) "
            "DO UPDATE SET version = excluded.version, json = excluded.json "
            "WHERE (version, json) != (excluded.version, excluded.json)",
            *(kind, subject, key, version, msgspec.json.encode(value)),
        )

    def load(
        self,
        kind: str,
        subject: str,
        as_type: type[T],
        *,
        key: str = "",
        version: int = 1,
        upgrade: Callable[[object], object] | None = None,
    ) -> T | None:
        """`version` is the newest that the caller understands. `upgrade` gets older ones' JSON."""
        rows = self._database.rows(
            "SELECT version, json FROM documents WHERE (kind, subject, key) = (?, ?, ?)",
            *(kind, subject, key),
        )
        for stored_version, body in rows:
            if stored_version > version:
                raise PhonoscopeError(f"a stored {kind} is from a newer Phonoscope; upgrade")
            with self._database.decoding():
                if upgrade and stored_version < version:
                    return msgspec.convert(upgrade(msgspec.json.decode(body)), as_type)
                return msgspec.json.decode(body, type=as_type)
        return None

    def names(self, kind: str) -> list[tuple[str, str]]:
        """The subject and key of each, in the order that they were first saved."""
        sql = "SELECT subject, key FROM documents WHERE kind = ? ORDER BY rowid"
        return self._database.rows(sql, kind)

    def delete(self, kind: str, subject: str, *, key: str = "") -> None:
        sql = "DELETE FROM documents WHERE (kind, subject, key) = (?, ?, ?)"
        self._database.rows(sql, kind, subject, key)
