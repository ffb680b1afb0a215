"""How far each matter has been dealt with, and the acknowledgements still to be delivered."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from msgspec.structs import replace

from phonoscope.core import PhonoscopeError
from phonoscope.messages.protocol import Health, Refusal, Request
from phonoscope.monitor.fleet import Fleet
from phonoscope.monitor.handling import Handling, Handlings
from phonoscope.monitor.matters import Matter, Matters
from phonoscope.store import Store, retention

log = logging.getLogger(__name__)

_ROUND_S = 2.0  # chosen by hand: under a page's refresh, and under any mute that matters

Stage = Literal["open", "unresolved", "closed"]


@dataclass(frozen=True, slots=True)
class Concern:
    matter: Matter
    handling: Handling | None
    noticed: datetime
    """When this monitor, since its start, first found it: it is at least that old."""

    @property
    def known_for(self) -> timedelta:
        return datetime.now(UTC) - self.noticed

    @property
    def _is_open_on_device(self) -> bool:
        return (alert := self.matter.alert) is not None and alert.state == "open"

    @property
    def stage(self) -> Stage:
        """To acknowledge an emergency says that someone is on the way, not that it is over."""
        if not self.handling and (self._is_open_on_device or not self.matter.alert):
            return "open"
        is_resolved = self.handling and self.handling.resolved
        return "unresolved" if self.matter.urgent and not is_resolved else "closed"

    @property
    def is_undelivered(self) -> bool:
        return bool(self.handling and not self.handling.is_delivered and self._is_open_on_device)


class Concerns:
    def __init__(self, store: Store, fleet: Fleet, keep_days: int) -> None:
        self._store, self._fleet = store, fleet
        self._matters = Matters(store, keep_days)
        self.handlings = Handlings(store, keep_days)
        self._noticed: dict[str, datetime] = {}
        self._lock = threading.Lock()
        self._has_news = threading.Event()
        self._has_news.set()  # the last run may have left some

    def all(self) -> list[Concern]:
        matters, now, before = self._matters.all(), datetime.now(UTC), self._noticed
        noticed = self._noticed = {m.episode: before.get(m.episode, now) for m in matters}
        return [Concern(m, self.handlings.of(m), noticed[m.episode]) for m in matters]

    def _find(self, device: str, id: str) -> Concern | None:
        return next(
            (c for c in self.all() if c.matter.device == device and id in c.matter.ids), None
        )

    def acknowledge(self, device: str, id: str) -> Concern | None:
        """How it stood before. None, and nothing is done, unless `id` names a present state."""
        with self._lock:
            if (concern := self._find(device, id)) and concern.stage == "open":
                self.handlings.save(concern.matter, Handling(id=id, acknowledged=datetime.now(UTC)))
                self._has_news.set()
        return concern

    def resolve(self, device: str, id: str) -> Concern | None:
        """As `acknowledge`, for an emergency that has been acknowledged."""
        with self._lock:
            if not (concern := self._find(device, id)) or concern.stage == "open":
                return None
            if concern.stage == "unresolved":
                now, handling = datetime.now(UTC), concern.handling or Handling(id=id)
                acknowledged = handling.acknowledged or now
                resolved = replace(handling, acknowledged=acknowledged, resolved=now)
                self.handlings.save(concern.matter, resolved)
        return concern

    def _tell(self, matter: Matter, health: Health) -> bool:
        """Whether there is no more need to."""
        # An older agent closes whatever the episode has become, so all of that must be known here.
        if not health.run and self._store.gap_tracker.gaps(matter.device):
            return False
        asked = Request(episode=matter.episode, alert=matter.latest.id if health.run else None)
        response = self._fleet.ask(matter.device, "acknowledge", asked)
        if not health.run:  # it gives no code, but with a new store it cannot know the episode
            return response.ok or health.stream != matter.latest.stream
        return response.ok or response.refusal in (Refusal.CHANGED, Refusal.UNKNOWN)

    def _deliver(self, device: str, id: str, health: Health) -> None:
        if not (concern := self._find(device, id)) or not self._tell(concern.matter, health):
            return
        with self._lock:  # it may have been resolved, or erased, meanwhile
            if (concern := self._find(device, id)) and concern.handling:
                self.handlings.save(concern.matter, replace(concern.handling, is_delivered=True))

    def _run(self, closing: threading.Event) -> None:
        waiting: list[Matter] = []
        expiry_at = 0.0
        while not closing.is_set():
            try:
                # This also keeps watch on a device without a broker, while no page is open.
                statuses = self._fleet.statuses()
                if self._has_news.is_set() or waiting:
                    self._has_news.clear()
                    waiting = [each.matter for each in self.all() if each.is_undelivered]
                for matter in waiting:
                    if (status := statuses.get(matter.device)) and status.current:
                        self._deliver(matter.device, matter.ids[-1], status.current)
                if time.monotonic() >= expiry_at:
                    expiry_at = time.monotonic() + retention.INTERVAL_S
                    self.handlings.expire(self._matters.all())
            except (PhonoscopeError, OSError) as error:
                log.debug("acknowledgements will be sent again: %s", error)
                closing.wait(_ROUND_S)
                self._has_news.set()
            self._has_news.wait(_ROUND_S)

    @contextmanager
    def delivering(self) -> Iterator[threading.Event]:
        """Sends each acknowledgement until its device has it. The event is set at the end."""
        closing = threading.Event()
        thread = threading.Thread(target=self._run, args=[closing], name="courier", daemon=True)
        thread.start()
        try:
            yield closing
        finally:
            closing.set()
            self._has_news.set()
            thread.join(_ROUND_S)
