"""When to ask a device for what has not come: its missing messages, and a sign of life."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from phonoscope.messages.protocol import Request
from phonoscope.monitor.presence import Status
from phonoscope.store.outbox import Gap

# These are chosen by hand, for the reasons given.
GRACE_S = 3.0
"""A gap that is still closing needs no replay: alerts overtake a backlog, and health does too."""
WINDOW, MOST_AT_ONCE = 1000, 20  # messages a replay, and replays a sweep: they bound a burst
_FIRST_RETRY_S, _LAST_RETRY_S = 15.0, 3600.0  # a gap that never fills must cost little
MOST_CALLED = 200  # devices a sweep: a thousand are confirmed within seconds
_FIRST_CALL_S, _LAST_CALL_S = 5.0, 60.0  # a device that returns speaks up by itself


@dataclass(slots=True)
class _Wait:
    missing: int
    until: float
    retry_s: float = _FIRST_RETRY_S


class Replays:
    def __init__(self) -> None:
        self._waits: dict[tuple[str, str], _Wait] = {}

    def due(
        self, gaps: Iterable[Gap], online: Collection[str], now: float
    ) -> list[tuple[str, Request]]:
        """Newest first, since that is where an open alert is, and a window at a time."""
        streams: dict[tuple[str, str], list[Gap]] = defaultdict(list)
        for gap in gaps:
            if gap.device in online and gap.stream:
                streams[gap.device, gap.stream].append(gap)
        self._waits = {key: wait for key, wait in self._waits.items() if key in streams}
        requests: list[tuple[str, Request]] = []
        for (device, stream), holes in streams.items():
            missing = sum(hole.last - hole.first + 1 for hole in holes)
            wait = self._waits.get((device, stream))
            if wait is None or missing < wait.missing:
                self._waits[device, stream] = _Wait(missing, now + GRACE_S)
            elif now >= wait.until and len(requests) < MOST_AT_ONCE:
                last = max(hole.last for hole in holes)
                floor = last - WINDOW + 1
                first = min(max(hole.first, floor) for hole in holes if hole.last >= floor)
                requests.append((device, Request(stream=stream, first=first, last=last)))
                wait.missing, wait.until = missing, now + wait.retry_s
                wait.retry_s = min(2 * wait.retry_s, _LAST_RETRY_S)
            elif missing > wait.missing:  # a new gap does not wait behind one that never fills
                wait.missing, wait.until = missing, min(wait.until, now + GRACE_S)
        return requests


class RollCall:
    """Asks for the status of each device that a broker lists as online, and has not shown it."""

    def __init__(self) -> None:
        self._calls: dict[str, tuple[float, float]] = {}
        """When the next is due, and the wait after it."""

    def due(self, statuses: dict[str, Status], now: float) -> list[str]:
        today = datetime.now(UTC)
        self._calls = {
            device: self._calls.get(device, (now, _FIRST_CALL_S))
            for device, status in statuses.items()
            if status.link == "unconfirmed" or (status.current and status.is_late(today))
        }
        due = [device for device, (at, _) in self._calls.items() if at <= now][:MOST_CALLED]
        for device in due:
            wait_s = self._calls[device][1]
            self._calls[device] = (now + wait_s, min(2 * wait_s, _LAST_CALL_S))
        return due
