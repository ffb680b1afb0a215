"""A note of each exam that has begun, which outlasts a crash or a power cut.

A full disk must not stop an exam, so an exam may go without one.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from phonoscope.device.clock import clock_trusted
from phonoscope.device.private_file import PRIVATE_FILE
from phonoscope.device.state import create_private
from phonoscope.messages.result import Record
from phonoscope.store import Store
from phonoscope.store.database import StoreError

_KIND = "running_exam"


class Marker(Record, kw_only=True):
    exam: str
    subject: str
    protocol: str
    bundle: str
    norms: str
    last_known_well: datetime | None
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    clock_trusted: bool | None = msgspec.field(default_factory=clock_trusted)


def _lock_file(store: Store, exam: str) -> Path:
    return store.state_dir / f"exam-{exam}.lock"


def save(store: Store, marker: Marker) -> None:
    with suppress(StoreError):
        store.documents.save(_KIND, marker.subject, marker, key=marker.exam)


def remove(store: Store, exam: str) -> None:
    with suppress(StoreError):
        store._database.rows("DELETE FROM documents WHERE (kind, key) = (?, ?)", _KIND, exam)
    _lock_file(store, exam).unlink(missing_ok=True)


@contextmanager
def held(store: Store, marker: Marker) -> Iterator[None]:
    """For a command, whose exam an agent that starts meanwhile must not take for abandoned."""
    path = _lock_file(store, marker.exam)
    with ExitStack() as stack:
        stack.callback(remove, store, marker.exam)
        with suppress(OSError):
            create_private(path)
            stack.enter_context(FileLock(path, mode=PRIVATE_FILE))
            save(store, marker)
        yield


def _is_held(path: Path) -> bool:
    if not path.exists():
        return False
    with suppress(Timeout), FileLock(path, timeout=0, mode=PRIVATE_FILE):
        return False
    return True


def abandoned(store: Store) -> list[Marker]:
    """Those that no running command holds. An agent asks only between its own exams."""
    found = (
        store.documents.load(_KIND, subject, Marker, key=exam)
        for subject, exam in store.documents.names(_KIND)
        if not _is_held(_lock_file(store, exam))
    )
    return list(filter(None, found))
