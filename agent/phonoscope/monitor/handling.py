"""What staff have done on this monitor. It is stored under the subject, and erased with them."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from phonoscope.messages.result import Record
from phonoscope.monitor.matters import Matter, kept_since
from phonoscope.store import Store
from phonoscope.store.database import StoreError

log = logging.getLogger(__name__)

_HANDLED, _HANDLED_VERSION = "handled_alert", 2
_ACTIONS = "page_actions"
MOST_ACTIONS = 50  # chosen by hand: a few days of one bed. The log has them all


class Handling(Record, kw_only=True):
    id: str
    """Of the state that was on the screen."""
    acknowledged: datetime | None = None
    """Version 1 kept no time, and held only until the next reminder."""
    is_delivered: bool = False
    resolved: datetime | None = None


class Action(Record, kw_only=True):
    time: datetime
    verb: str
    subject: str | None
    address: str | None
    """The browser's, since there are no personal accounts."""
    is_done: bool


@contextmanager
def _despite_the_disk() -> Iterator[None]:
    """A full disk must not keep a button from working."""
    try:
        yield
    except StoreError as error:
        log.warning("an action will be forgotten at the next start: %s", error)


class Handlings:
    def __init__(self, store: Store, keep_days: int) -> None:
        self._documents, self._keep_days = store.documents, keep_days
        self._lock = threading.Lock()
        self._by_id = {handling.id: handling for *_, handling in self._stored()}

    def _stored(self) -> Iterator[tuple[str, str, Handling]]:
        for subject, key in self._documents.names(_HANDLED):
            handling = self._documents.load(
                _HANDLED,
                subject,
                Handling,
                key=key,
                version=_HANDLED_VERSION,
                upgrade=lambda _, key=key: {"id": key},  # type: ignore[misc]
            )
            if handling:
                yield subject, key, handling

    def of(self, matter: Matter) -> Handling | None:
        """Of its present state, and never of one that it has since left."""
        for id in reversed(matter.ids):
            if (handling := self._by_id.get(id)) and (
                handling.acknowledged or id == matter.ids[-1]
            ):
                return handling
        return None

    def save(self, matter: Matter, handling: Handling) -> None:
        self._by_id[handling.id] = handling
        key = f"{matter.episode} {handling.id}"
        with _despite_the_disk():
            self._documents.save(
                _HANDLED, matter.subject or "", handling, key=key, version=_HANDLED_VERSION
            )

    def _actions(self, subject: str, device: str) -> list[Action]:
        return self._documents.load(_ACTIONS, subject, list[Action], key=device) or []

    def note(self, device: str, action: Action) -> None:
        subject = action.subject or ""
        with self._lock, _despite_the_disk():
            actions = [*self._actions(subject, device), action][-MOST_ACTIONS:]
            self._documents.save(_ACTIONS, subject, actions, key=device)

    def actions(self, device: str) -> list[Action]:
        """Newest first."""
        subjects = [subject for subject, key in self._documents.names(_ACTIONS) if key == device]
        actions = [action for subject in subjects for action in self._actions(subject, device)]
        return sorted(actions, key=lambda action: action.time, reverse=True)[:MOST_ACTIONS]

    def expire(self, matters: list[Matter]) -> None:
        """What is about a person must not outlast their messages."""
        oldest, alive = kept_since(self._keep_days), {i for m in matters for i in m.ids}
        for subject, key, handling in self._stored():
            if handling.id not in alive and (handling.acknowledged or oldest) <= oldest:
                self._documents.delete(_HANDLED, subject, key=key)
        for subject, device in self._documents.names(_ACTIONS):
            with self._lock:
                if kept := [each for each in self._actions(subject, device) if each.time > oldest]:
                    self._documents.save(_ACTIONS, subject, kept, key=device)
                else:
                    self._documents.delete(_ACTIONS, subject, key=device)
