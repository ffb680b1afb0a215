"""What is known now of each person and each device. Every page is drawn from this alone."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

from phonoscope.config import MonitorConfig
from phonoscope.messages import ExamSummary, Message
from phonoscope.messages.live_profile import LiveProfile
from phonoscope.messages.protocol import Health
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Result
from phonoscope.monitor.concerns import Concern
from phonoscope.monitor.presence import Status
from phonoscope.monitor.verdicts import Judged, LastVerdicts, later
from phonoscope.store import Store
from phonoscope.store.outbox import Gap
from phonoscope.views import wording
from phonoscope.views.wording import Outcome, span

# These are chosen by hand, for the reasons given.
_WRONG_CLOCK = timedelta(minutes=2)  # more than a report waits behind a backlog
_LONGEST_STEP = timedelta(minutes=10)  # of an exam, with its retries
_LAGGING = timedelta(seconds=30)  # nobody is heard at two beds within less
_PROFILE_FOR = timedelta(seconds=10)  # bridges a pause between two sentences


class Need(IntEnum):
    """The most pressing first."""

    URGENT = auto()
    ALERT = auto()
    UNRESOLVED = auto()
    OFFLINE = auto()
    FAULT = auto()
    UNWATCHED = auto()
    NOTE = auto()
    NOTHING = auto()


class Flag(NamedTuple):
    need: Need
    text: str


EXAM_RUNNING = Flag(Need.NOTE, "Exam running")
_ENROLLING = Flag(Need.UNWATCHED, "Enrolling")
_CUT_OFF = Flag(Need.FAULT, "Exam incomplete")
_NOBODY = Flag(Need.UNWATCHED, "Nobody enrolled")
_LIMITED = Flag(Need.UNWATCHED, "Monitoring limited")
_SUSPENDED = Flag(Need.UNWATCHED, "Comparison suspended")
_CHANGED = Outcome("Unlike baseline", "inconclusive")
_NOTICES: dict[str, Flag] = {
    ReasonCode.REBUILDING_BASELINE: Flag(Need.NOTE, "Rebuilding the baseline"),
    ReasonCode.ONLY_OTHER_VOICES: Flag(Need.UNWATCHED, "Only other voices heard"),
    ReasonCode.NEW_MODEL: _SUSPENDED,
    ReasonCode.NEW_MICROPHONE: _SUSPENDED,
    ReasonCode.NEW_ROOM: _SUSPENDED,
}


@dataclass(frozen=True, slots=True)
class Call(Concern):
    """A concern, as of now."""

    waited: timedelta | None
    """Since its onset. None where the device's clock cannot be believed."""

    @property
    def need(self) -> Need:
        if self.stage == "open":
            return Need.URGENT if self.matter.urgent else Need.ALERT
        return Need.UNRESOLVED if self.stage == "unresolved" else Need.NOTHING


def _turn(call: Call) -> tuple[Need, float]:
    """One whose wait is unknown may be the oldest."""
    return call.need, -math.inf if call.waited is None else -call.waited.total_seconds()


@dataclass(frozen=True, slots=True)
class Finding:
    """A person's last verdict, and how far it can be taken for the present."""

    message: Judged
    outcome: Outcome
    age: timedelta | None
    is_current: bool

    @property
    def is_step(self) -> bool:
        """Of an exam that has not ended, and so no verdict on the person."""
        return isinstance(self.message, Result) and self.message.exam is not None


class Person(NamedTuple):
    subject: str | None
    """None for whoever spoke to a device that knows nobody."""
    calls: list[Call]
    finding: Finding | None


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    status: Status
    flags: list[Flag]
    """Of the device itself, the most pressing first."""
    calls: list[Call]
    last_heard: Judged | None

    @property
    def health(self) -> Health | None:
        return self.status.current

    @property
    def subject(self) -> str | None:
        return self.last_heard.subject if self.last_heard else None

    @property
    def need(self) -> Need:
        return self.flags[0].need if self.flags else Need.NOTHING

    @property
    def would_tell(self) -> bool:
        """Whether worse speech would reach this page."""
        return all(flag.need > Need.UNWATCHED or flag == _NOBODY for flag in self.flags)


def _compared(verdict: Judged | None) -> str | None:
    """How it stood against the person's own baseline."""
    return verdict.comparison.state if isinstance(verdict, Result) and verdict.comparison else None


def _health_flags(health: Health) -> Iterator[Flag]:
    codes = {fault.code for fault in health.faults}
    if health.state == "fault":
        codes.add(ReasonCode.MICROPHONE)
    for code in sorted(codes):
        yield Flag(Need.FAULT, f"{code.partition('_')[0].capitalize()} fault")
    if health.muted:
        yield Flag(Need.UNWATCHED, "Muted on the device" if health.muted == "local" else "Muted")
    elif health.state == "lent":
        yield _ENROLLING if health.enrolment else Flag(Need.UNWATCHED, "In use at the device")
    elif health.state == "waiting":
        yield Flag(Need.UNWATCHED, "Not listening")
    elif health.state == "file":
        yield Flag(Need.UNWATCHED, "Replaying a file")
    elif health.state == "exam":
        yield EXAM_RUNNING
    if not health.enrolled:
        yield _NOBODY
    yield from (_NOTICES.get(notice.code, _LIMITED) for notice in health.notices)
    if health.dropped:
        yield Flag(Need.NOTE, f"Messages dropped: {health.dropped}")


def _link_flags(status: Status, gaps: list[Gap], now: datetime) -> Iterator[Flag]:
    health, ahead = status.current, status.clock_ahead or timedelta()
    if not health:
        absence = "Offline" if status.link == "offline" else "Offline or silent"
        quiet = f" for {span(now - status.heard_at)}" if status.heard_at else ""
        yield Flag(Need.OFFLINE, absence + quiet)
    elif abs(ahead) > _WRONG_CLOCK:
        error = span(abs(ahead) + timedelta(seconds=30))  # to the nearest minute
        yield Flag(Need.NOTE, f"Clock {error} {'fast' if ahead > timedelta() else 'slow'}")
    elif health.clock_trusted is False:
        yield Flag(Need.NOTE, "Clock not set")
    if status.has_twin(now):
        yield Flag(Need.FAULT, "Two devices have this id")
    if missing := sum(gap.last - gap.first + 1 for gap in gaps):
        # One of them may be an alert. An earlier stream's gap may never fill.
        is_live = health and any(gap.stream == health.stream for gap in gaps)
        yield Flag(Need.UNWATCHED if is_live else Need.NOTE, f"Messages still to come: {missing}")


class Ward:
    """As of one moment. It reads from the store only what is asked for."""

    def __init__(
        self,
        store: Store,
        statuses: dict[str, Status],
        concerns: list[Concern],
        last: LastVerdicts,
        config: MonitorConfig,
    ) -> None:
        self._store, self._statuses, self._config = store, statuses, config
        self._last = last
        self.now = datetime.now(UTC)
        self._current_for = timedelta(minutes=config.current_minutes)
        self._concerns = [each for each in concerns if not self._is_running(each.matter.latest)]
        self._undelivered = {each.matter.device for each in concerns if each.is_undelivered}
        alerts = filter(None, (each.matter.alert for each in concerns))
        suspensions = sorted((a.time, a.device) for a in alerts if a.kind == "suspended")
        self._suspended_at = {device: time for time, device in suspensions}
        calls = [self._call(each) for each in self._concerns if each.stage != "closed"]
        calls.sort(key=_turn)
        self._of_subject: dict[str | None, list[Call]] = defaultdict(list)
        self._of_device: dict[str, list[Call]] = defaultdict(list)
        for call in calls:
            self._of_subject[call.matter.subject].append(call)
            self._of_device[call.matter.device].append(call)
        followed = set(config.devices)
        self.calls = [call for call in calls if not followed or call.matter.device in followed]
        """All that is open or unresolved, the oldest urgent one first."""
        self._devices: dict[str, Device] = {}
        self._verdicts: dict[str, Judged] = {}

    def _status(self, device: str | None) -> Status:
        return self._statuses.get(device or "") or Status()

    def age(self, message: Message) -> timedelta | None:
        return self._status(message.device).age(message, self.now)

    def _call(self, concern: Concern) -> Call:
        return Call(
            concern.matter, concern.handling, concern.noticed, self.age(concern.matter.first)
        )

    def _is_running(self, step: Message) -> bool:
        if not isinstance(step, Result) or not (health := self._status(step.device).current):
            return False
        if health.exam:
            return health.exam == step.exam
        # Neither an older agent nor `phonoscope exam` says which exam it is.
        is_busy = health.state == "lent" or (health.state == "exam" and not health.run)
        return is_busy and (age := self.age(step)) is not None and age < _LONGEST_STEP

    def past(self, *, device: str | None = None, subject: str | None = None) -> list[Call]:
        """What has been dealt with, newest first."""
        past = [
            self._call(each)
            for each in self._concerns
            if device in (None, each.matter.device) and subject in (None, each.matter.subject)
            if each.stage == "closed"
        ]
        return sorted(past, key=lambda call: call.matter.first.time, reverse=True)

    def _speech_flags(self, health: Health, last: Judged | None) -> Iterator[Flag]:
        age = self.age(last) if last else None
        unheard_s = health.uptime_s if age is None else age.total_seconds()
        if health.enrolled and unheard_s > self._config.not_heard_hours * 3600:
            yield Flag(Need.UNWATCHED, "Not heard for too long")
        if _compared(last) == "suspended":
            yield _SUSPENDED
        # An older agent's health does not tell, so its alert holds until speech is compared again.
        since = None if health.run else self._suspended_at.get(health.device)
        if since and health.enrolled and not (last and _compared(last) and last.time > since):
            yield _SUSPENDED

    def _device(self, name: str, last: Judged | None, gaps: list[Gap]) -> Device:
        status = self._status(name)
        flags = list(_link_flags(status, gaps, self.now))
        if health := status.current:
            flags += _health_flags(health)
            flags += self._speech_flags(health, last)
        elif status.health and (exam := status.health.exam):
            # Its steps wait for its end, so nothing else tells of it until the agent is back.
            flags += [] if self._store.exam_summary(name, exam) else [_CUT_OFF]
        if name in self._undelivered:
            flags.append(Flag(Need.NOTE, "Acknowledgement not yet delivered"))
        flags = sorted(dict.fromkeys(flags), key=lambda flag: flag.need)
        self._devices[name] = Device(name, status, flags, self._of_device[name], last)
        return self._devices[name]

    @cached_property
    def device_ids(self) -> set[str]:
        return set(self._config.devices) or {*self._statuses, *self._store.devices()}

    def device(self, name: str) -> Device:
        if name in self._devices:
            return self._devices[name]
        last = self._last.of("device", name, self.age)
        return self._device(name, last, self._store.gap_tracker.gaps(name))

    def devices(self) -> list[Device]:
        """In the order of their calls, and then of their need."""
        gaps: dict[str, list[Gap]] = defaultdict(list)
        for gap in self._store.gap_tracker.gaps():
            gaps[gap.device].append(gap)
        heard = self._last.all("device", self.age)
        devices = [self._device(name, heard.get(name), gaps[name]) for name in self.device_ids]
        # Shorter ids first, so that bed-2 comes before bed-10.
        devices.sort(key=lambda device: (len(device.id), device.id))
        return sorted(devices, key=lambda d: _turn(d.calls[0]) if d.calls else (d.need, 0.0))

    def _was_heard_live(self, message: Judged) -> bool:
        """A file may be of any age, whenever it was screened."""
        takes = [message] if isinstance(message, Result) else map(self._store.get, message.results)
        first = next((take for take in takes if isinstance(take, Result)), None)
        return first is None or first.source == "microphone"

    def _still_holds(self, typical: Judged) -> bool:
        device = self.device(typical.device or "")
        # A voice without a name may be that of anyone in the room.
        calls = self._of_subject[typical.subject] if typical.subject else device.calls
        if calls or any(call.matter.subject is None for call in device.calls):
            return False
        is_watched = device.would_tell and device.status.has_watched_since(typical)
        return is_watched and _compared(typical) != "suspended" and self._was_heard_live(typical)

    def _finding(self, message: Judged) -> Finding:
        age = self.age(message)
        if isinstance(message, ExamSummary):
            outcome = Outcome(message.verdict.capitalize(), message.verdict)
        elif message.exam:
            label = "Exam running" if self._is_running(message) else "Exam incomplete"
            return Finding(message, Outcome(label, "plain"), age, is_current=True)
        else:
            outcome = wording.outcome(message)
        if outcome.tone == "typical" and _compared(message) == "changed":
            outcome = _CHANGED
        # A mute or an outage must not make a warning fade.
        is_recent = age is not None and age < self._current_for
        is_current = is_recent and (outcome.tone != "typical" or self._still_holds(message))
        return Finding(message, outcome, age, is_current)

    @cached_property
    def _dated_too_early(self) -> dict[str, list[Judged]]:
        """Each subject's recent verdicts by slow clocks, which the store takes for older."""
        found: dict[str, list[Judged]] = defaultdict(list)
        for name, status in self._statuses.items():
            if status.clock_ahead is not None and status.clock_ahead < -_LAGGING:
                since = self.now + status.clock_ahead - self._current_for
                for verdict in self._last.since(name, since):
                    found[verdict.subject or ""].append(verdict)
        return found

    def person(self, subject: str) -> Person:
        """With their last verdict, whichever device gave it."""
        last = self._verdicts.get(subject) or self._last.of("subject", subject, self.age)
        for other in self._dated_too_early.get(subject, ()):
            last = later(last, other, self.age) if last else other
        return Person(subject, self._of_subject[subject], self._finding(last) if last else None)

    def is_current(self, message: Judged) -> bool:
        """Whether it is the verdict that the ward shows, and shows as of now."""
        if message.subject:
            finding = self.person(message.subject).finding
        else:
            last = self.device(message.device or "").last_heard
            finding = self._finding(last) if last else None
        return bool(
            finding
            and finding.message.id == message.id
            and finding.is_current
            and not finding.is_step
            and finding.outcome != _CHANGED
        )

    def subjects(self) -> list[str]:
        """In the order of their calls, and then the last heard first."""
        self._verdicts = self._last.all("subject", self.age)
        heard = sorted(self._verdicts, key=lambda name: self._verdicts[name].time, reverse=True)
        return list(dict.fromkeys(filter(None, [*self._of_subject, *heard])))

    def people_at(self, device: Device) -> list[Person]:
        """Those whom its calls are about, and whoever it heard last."""
        people = [
            self.person(subject)
            if subject
            else Person(None, [call for call in device.calls if not call.matter.subject], None)
            for subject in dict.fromkeys(call.matter.subject for call in device.calls)
        ]
        if (last := device.last_heard) and not last.subject:
            people.append(Person(None, [], self._finding(last)))
        elif device.subject and all(person.subject != device.subject for person in people):
            people.append(self.person(device.subject))
        return people

    def live_profile(self, device: Device) -> LiveProfile | None:
        profile, at = device.status.profile, device.status.profile_at
        if not (profile and at and device.health) or self.now - at > _PROFILE_FOR:
            return None
        erased_at = self._store.erased_at(profile.subject) if profile.subject else None
        return None if erased_at and erased_at > (at - _PROFILE_FOR).timestamp() else profile
