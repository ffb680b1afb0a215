"""The newest alert of each episode. The stored alerts are the state, so it outlasts a restart."""

import uuid
from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import Moment
from phonoscope.messages import Alert, Message
from phonoscope.store import Store

M = TypeVar("M", bound=Message)


def dated(message: M, now: Moment) -> M:
    return replace(message, time=now.time, clock_trusted=now.trusted)


def follow_up(alert: Alert, now: Moment) -> Alert:
    return replace(dated(alert, now), id=str(uuid.uuid4()), sequence=None, late=False)


def own_alerts(store: Store) -> list[Alert]:
    """The newest of each episode, without those that a monitor here has from other devices."""
    streams = store.numbering.streams()
    alerts = [alert for alert in store.episodes() if alert.stream in streams]
    # Once the device's id has changed, an episode is there under both. No episode opens again.
    alerts.sort(key=lambda alert: (alert.state != "open", alert.urgent, alert.time))
    return list({alert.episode: alert for alert in alerts}.values())


def acknowledgements(alerts: list[Alert], episode: str | None, now: Moment) -> list[Alert]:
    """Of one episode, or of every open one. `alerts` holds the newest of each."""
    chosen = [alert for alert in alerts if episode in (None, alert.episode)]
    if episode is not None and not chosen:
        raise PhonoscopeError(f"there is no alert with the episode {episode!r}")
    return [replace(follow_up(a, now), state="acknowledged") for a in chosen if a.state == "open"]


@dataclass(slots=True)
class _Entry:
    alert: Alert
    is_stored: bool = True
    """A full disk must not silence an alert, so it is remembered until the store has it."""
    erased_at: float | None = None


class Episodes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries: dict[str, _Entry] = {}
        self._newest: list[str] = []
        self._revision: tuple[int, int] | None = None

    @property
    def open(self) -> list[Alert]:
        return [entry.alert for entry in self._entries.values() if entry.alert.state == "open"]

    def get(self, episode: str) -> Alert | None:
        return entry.alert if (entry := self._entries.get(episode)) else None

    def _erased_at(self, alert: Alert) -> float | None:
        return self._store.erased_at(alert.subject) if alert.subject else None

    def refresh(self) -> None:
        """Takes up what other processes have raised, acknowledged or erased."""
        store = self._store
        if (revision := store.revision()) == self._revision:
            return
        newest = [alert.id for alert in store.messages(type="alert", newest_first=True, limit=1)]
        live = [e for e in self._entries.values() if e.alert.state == "open" or not e.is_stored]
        if newest != self._newest:
            for alert in own_alerts(store):
                entry = self._entries.get(alert.episode)
                if entry and not entry.is_stored:
                    entry.is_stored = store.get(entry.alert.id) is not None
                if not entry or (entry.is_stored and entry.alert.id != alert.id):
                    self._entries[alert.episode] = _Entry(alert, erased_at=self._erased_at(alert))
            self._newest = newest
        for entry in live:
            if self._erased_at(entry.alert) != entry.erased_at:
                self._entries.pop(entry.alert.episode, None)
        self._revision = revision

    def forget(self, subject: str) -> None:
        self._entries = {k: e for k, e in self._entries.items() if e.alert.subject != subject}

    def note(self, alert: Alert) -> Alert:
        """Of an alert that is about to be stored."""
        entry = _Entry(alert, is_stored=False, erased_at=self._erased_at(alert))
        self._entries[alert.episode] = entry
        return alert

    def acknowledge(self, episode: str | None, now: Moment) -> list[Alert]:
        alerts = [entry.alert for entry in self._entries.values()]
        return [self.note(alert) for alert in acknowledgements(alerts, episode, now)]
