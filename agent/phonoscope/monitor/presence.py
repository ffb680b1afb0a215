"""What each device has said of itself, and whether that still holds.

A broker keeps a device's last words after the device has died, and a restarted broker may even
keep `online`. So only what a device itself has said, on this connection and lately, is confirmed.
"""

import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from phonoscope.messages import Message
from phonoscope.messages.live_profile import LiveProfile
from phonoscope.messages.protocol import Health
from phonoscope.messages.result import Result

# All are chosen by hand, for the reasons given.
_OVERDUE_S = 10  # a report that is this late is asked for
_LAPSED_S = 30  # which leaves time to ask twice
_CLOCK_SLACK = timedelta(minutes=5)  # more than synchronised clocks differ by
_STEP = timedelta(seconds=5)  # more than a clock drifts between two reports
_TWIN_FOR = timedelta(minutes=10)  # two devices with one id take turns far more often
_MOST_RUNS = 8


@dataclass(frozen=True, slots=True)
class Status:
    link: Literal["confirmed", "unconfirmed", "offline"] = "unconfirmed"
    health: Health | None = None
    """The last that is known, however old."""
    heard_at: datetime | None = None
    """By this machine's clock, where possible."""
    clock_ahead: timedelta | None = None
    """Of the device, over this machine's. None until the device itself has spoken."""
    watch: Health | None = None
    """The first report since which the device has been confirmed and able to hear, unbroken."""
    runs: tuple[str, ...] = ()
    """The latest runs of the agent that have spoken under this id."""
    twin_at: datetime | None = None
    """When an earlier run last spoke again, which one device cannot do."""
    profile: LiveProfile | None = None
    profile_at: datetime | None = None

    @property
    def current(self) -> Health | None:
        return self.health if self.link == "confirmed" else None

    def is_late(self, now: datetime, by_s: float = _OVERDUE_S) -> bool:
        if not (self.health and self.heard_at):
            return True
        return (now - self.heard_at).total_seconds() > min(self.health.interval_s, 3600) + by_s

    def has_twin(self, now: datetime) -> bool:
        return self.twin_at is not None and now - self.twin_at < _TWIN_FOR

    def age(self, message: Message, now: datetime) -> timedelta | None:
        """Of one of this device's messages. None where no clock can tell."""
        ahead = self.clock_ahead
        # A wrong clock still measures the time since the agent started, unless it was set since.
        if self.health and ahead is not None and message.time >= _started(self.health) - _STEP:
            now += ahead
        elif message.clock_trusted is False:
            return None
        return None if message.time > now + _CLOCK_SLACK else max(now - message.time, timedelta())

    def has_watched_since(self, message: Message) -> bool:
        """So that a change after it would have been heard, and would have arrived."""
        if not (self.current and self.watch):
            return False
        # A result is dated by the quiet ahead of its speech, which may be from before a report.
        quiet_s = message.turns[0].start_s if isinstance(message, Result) and message.turns else 0
        if (self.watch.time - message.time).total_seconds() > quiet_s:
            return False
        is_numbered = message.sequence and message.stream == self.watch.stream
        return not is_numbered or (message.sequence or 0) > self.watch.sequence


def _started(health: Health) -> datetime:
    """By the device's clock. It moves when the agent restarts, and when the clock is set."""
    return health.time - timedelta(seconds=min(max(health.uptime_s, 0), 1e9))


def _after(before: Status, health: Health, now: datetime) -> Status:
    last = None if before.is_late(now, _LAPSED_S) else before.current
    is_same_run = last is not None and last.run == health.run
    if last and is_same_run and health.run and health.uptime_s < last.uptime_s:
        return before  # two answers crossed
    hears = not health.muted and health.state not in ("fault", "muted", "waiting")
    is_unbroken = last and is_same_run and abs(_started(health) - _started(last)) < _STEP
    # An exam, or whatever borrows the microphone, hears only what it asks for.
    is_taken = last and health.state != last.state and health.state in ("exam", "lent")
    watch = (before.watch if is_unbroken and not is_taken else None) or health
    runs, twin_at = before.runs, before.twin_at
    if run := health.run or health.stream:  # an older agent names no run
        twin_at = now if run in runs[:-1] else twin_at
        runs = (*(each for each in runs if each != run), run)[-_MOST_RUNS:]
    status = Status(
        "confirmed", health, now, health.time - now, watch if hears else None, runs, twin_at
    )
    return (
        replace(status, profile=before.profile, profile_at=before.profile_at) if hears else status
    )


class Presence:
    def __init__(self) -> None:
        self._statuses: dict[str, Status] = {}
        self._lock = threading.Lock()

    def statuses(self, now: datetime | None = None) -> dict[str, Status]:
        now = now or datetime.now(UTC)
        with self._lock:
            for device, status in self._statuses.items():
                if status.link == "confirmed" and status.is_late(now, _LAPSED_S):
                    self._statuses[device] = replace(status, link="unconfirmed")
            return dict(self._statuses)

    def _of(self, device: str) -> Status:
        return self._statuses.get(device, Status())

    def hear(self, health: Health, now: datetime | None = None) -> None:
        """From the device itself, just now."""
        with self._lock:
            before = self._of(health.device)
            self._statuses[health.device] = _after(before, health, now or datetime.now(UTC))

    def recall(self, health: Health) -> None:
        """What a broker has retained."""
        with self._lock:
            if (before := self._of(health.device)).clock_ahead is None:
                at = None if health.clock_trusted is False else min(health.time, datetime.now(UTC))
                self._statuses[health.device] = replace(before, health=health, heard_at=at)

    def hear_profile(self, profile: LiveProfile) -> None:
        with self._lock:
            if (before := self._of(profile.device)).watch:
                now = datetime.now(UTC)
                self._statuses[profile.device] = replace(before, profile=profile, profile_at=now)

    def set_availability(self, device: str, *, online: bool) -> None:
        """A broker's word is good for `offline`, and confirms nothing."""
        with self._lock:
            before = self._of(device)
            if not (online and before.link == "confirmed"):
                link: Literal["unconfirmed", "offline"] = "unconfirmed" if online else "offline"
                self._statuses[device] = replace(before, link=link)

    def doubt(self, device: str | None = None) -> None:
        """One that has not answered or, when the connection is lost, all."""
        with self._lock:
            for name, status in self._statuses.items():
                if device is None or (name == device and status.link == "confirmed"):
                    self._statuses[name] = replace(status, link="unconfirmed")

    def expect(self, device: str) -> None:
        with self._lock:
            self._statuses.setdefault(device, Status())

    def forget(self, device: str) -> None:
        with self._lock:
            self._statuses.pop(device, None)
