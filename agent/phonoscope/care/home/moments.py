"""Time, as a device without a clock chip knows it. No duration is read off the wall clock."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from time import monotonic

from phonoscope.delivery.clock import clock_trusted
from phonoscope.result import Record

MINUTE_S, HOUR_S, DAY_S = 60.0, 3600.0, 86_400.0


@dataclass(frozen=True, slots=True)
class Moment:
    time: datetime
    steady_s: float
    """Seconds on a clock that nobody can set, such as `time.monotonic`."""
    trusted: bool | None = None
    """Whether `time` can be believed. None where the system does not say."""

    @classmethod
    def now(cls) -> "Moment":
        return cls(datetime.now(UTC), monotonic(), clock_trusted())


class Stamp(Record, kw_only=True):
    """A moment that keeps its meaning after a restart."""

    time: datetime
    trusted: bool | None
    watched_s: float
    """For how long the person had been monitored."""

    def as_of(self, now: "Stamp") -> datetime:
        """Its own time if that can be believed, and otherwise counted back from `now`."""
        if False not in (self.trusted, now.trusted) and self.time <= now.time:
            return self.time
        return now.time - timedelta(seconds=now.watched_s - self.watched_s)
