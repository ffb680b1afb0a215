"""Removes a subject from a device's or a monitor's state directory, and from the databases that
were set aside there."""

import mmap
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from phonoscope.core import PhonoscopeError
from phonoscope.device.local import ask_agent
from phonoscope.device.private_file import remove_drafts
from phonoscope.device.state import remove_unfinished_restores
from phonoscope.store import Store
from phonoscope.store.consent import enrolment_names
from phonoscope.store.database import FILE_NAME, StoreDamagedError
from phonoscope.store.recovery import rebuild
from phonoscope.store.reports import erase_reports


def erase_in_copies(store: Store, subject: str, *, was_here: bool) -> dict[Path, bool]:
    """The folders that are now clear of the subject, and whether each had held them.

    A damaged database loses what is unreadable when it is rebuilt, so it must bear their id. One
    that was not in the store may be a typing error, and counts only as a message's subject.
    """
    in_json = b'"subject":' + msgspec.json.encode(subject)
    traces = (subject.encode(), in_json) if was_here else (in_json,)
    for backup in store.backups():
        _remove_drafts(backup)
    cleared = {}
    for folder in filter(Path.is_dir, store.state_dir.glob(f"{FILE_NAME}.*")):
        _remove_drafts(folder / FILE_NAME)
        with suppress(PhonoscopeError, OSError):  # `erase` then lists it as out of reach
            named = any(_bears(path, traces) for path in folder.glob(f"{FILE_NAME}*"))
            if not named or _erase_in(folder, subject):
                cleared[folder] = named
    return cleared


def _remove_drafts(backup: Path) -> None:
    with suppress(OSError):  # its disk may be gone, or another user's
        remove_drafts(backup)
        for hidden in backup.parent.glob(f".phonoscope-*/{FILE_NAME}"):  # of the first release
            shutil.rmtree(hidden.parent)


def _bears(path: Path, traces: tuple[bytes, ...]) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(trace) >= 0 for trace in traces)


def _erase_in(folder: Path, subject: str) -> bool:
    """Whether no trace is left."""
    path = folder / FILE_NAME
    if path.is_file() and path.stat().st_size:
        with suppress(StoreDamagedError), Store(folder, create=False) as copy:
            copy.check()
            return path not in copy.erase(subject).unreached
    rebuild(folder)
    if not folder.exists():
        return True
    with Store(folder, create=False) as copy:
        return path not in copy.erase(subject).unreached


@dataclass(frozen=True, slots=True)
class Removed:
    messages: int
    undelivered: int
    enrolments: int
    reports: int
    unreached: tuple[Path, ...]


def erase_from(store: Store, subject: str) -> None:
    """For an agent or a monitor, which has the store open."""
    erase_reports(store.state_dir, subject)
    store.erase(subject)
    erase_in_copies(store, subject, was_here=True)


def erase(state_dir: Path, subject: str) -> Removed:
    remove_unfinished_restores(state_dir)
    with Store(state_dir, create=False) as store:
        enrolments = sum(name == subject for name, _ in enrolment_names(store))
        reports, erased = erase_reports(state_dir, subject), store.erase(subject)
        # An agent forgets the subject by itself. Once it answers, it has also stored whatever it
        # was judging at that moment, and that goes too.
        with suppress(PhonoscopeError):
            ask_agent(state_dir, "status")
        late = store.erase(subject)
        messages = erased.messages + late.messages
        was_here = bool(messages or erased.documents or reports)
        cleared = erase_in_copies(store, subject, was_here=was_here)
    if not (was_here or any(cleared.values())):
        raise PhonoscopeError(
            f"{state_dir} holds nothing of the subject {subject!r}; check the id and --state-dir"
        )
    undelivered = erased.undelivered + late.undelivered
    unreached = tuple(path for path in late.unreached if path not in cleared)
    return Removed(messages, undelivered, enrolments, reports, unreached)
