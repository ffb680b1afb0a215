"""What the stored messages ask someone to deal with: episodes of alerts, and exams that were
atypical or did not finish. Later speech takes none of them away."""

import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Literal

from phonoscope.device.clock import clock_trusted
from phonoscope.exam.conduct import needs_alert
from phonoscope.messages import Alert, ExamSummary, Message
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Result
from phonoscope.store import Store, overview
from phonoscope.store.overview import Thread
from phonoscope.views.wording import ALERTS

_UNFINISHED = Reason(
    code=ReasonCode.INTERRUPTED,
    text="The exam stopped before its end, and gives no verdict. Check on the person, and take "
    "it again.",
)


@dataclass(frozen=True, slots=True)
class Matter:
    kind: Literal["alert", "finding", "incomplete"]
    episode: str
    """An exam's is its id."""
    title: str
    urgent: bool
    reasons: tuple[Reason, ...]
    first: Message
    latest: Message
    ids: tuple[str, ...]
    """Each names its present state, oldest first: a reminder adds one, and a change starts anew."""

    @property
    def device(self) -> str:
        return self.latest.device or ""

    @property
    def subject(self) -> str | None:
        return self.latest.subject

    @property
    def alert(self) -> Alert | None:
        return self.latest if isinstance(self.latest, Alert) else None


def _of_episode(alerts: list[Alert]) -> Matter | None:
    if not alerts:  # erased meanwhile
        return None
    latest = alerts[-1]

    def says_the_same(alert: Alert) -> bool:
        was_reopened = alert.state != "open" and latest.state == "open"
        return not was_reopened and all(
            getattr(alert, name) == getattr(latest, name)
            for name in ("kind", "urgent", "reasons", "results")
        )

    ids = tuple(alert.id for alert in takewhile(says_the_same, reversed(alerts)))[::-1]
    title = ALERTS[latest.kind]
    return Matter(
        "alert", latest.episode, title, latest.urgent, latest.reasons, alerts[0], latest, ids
    )


def _of_exam(exam: str, messages: list[Message]) -> Matter | bool:
    """With nothing to deal with, whether it came to an end."""
    summary = next((each for each in messages if isinstance(each, ExamSummary)), None)
    takes = [each for each in messages if isinstance(each, Result)]
    kind: Literal["finding", "incomplete"]
    if summary and needs_alert(summary):
        kind, reasons = "finding", summary.reasons
        title = "Atypical exam" if summary.verdict == "atypical" else ALERTS["exam"]
    elif summary:
        codes = {reason.code for reason in summary.reasons}
        if ReasonCode.STOPPED in codes or ReasonCode.INTERRUPTED not in codes:
            return ReasonCode.STOPPED not in codes
        kind, title, reasons = "incomplete", "Exam incomplete", summary.reasons
    elif signs := [t for t in takes if t.screens_speech and t.screening.verdict == "atypical"]:
        kind, title = "finding", "Exam incomplete, with atypical speech"
        reasons = (_UNFINISHED, *signs[-1].screening.reasons)
    elif takes:
        kind, title, reasons = "incomplete", "Exam incomplete", (_UNFINISHED,)
    else:
        return False
    latest, urgent = summary or takes[-1], bool(summary and summary.urgent)
    state = f"{exam}:{'urgent' if urgent else kind}"
    return Matter(kind, exam, title, urgent, reasons, latest, latest, (state,))


def kept_since(keep_days: int) -> datetime:
    """As in retention, a clock that may have jumped ahead lets nothing expire."""
    if clock_trusted() is False:
        return datetime.fromtimestamp(0, UTC)
    return datetime.now(UTC) - timedelta(days=keep_days)


class Matters:
    """Reads an episode or an exam again only when its messages have changed."""

    def __init__(self, store: Store, keep_days: int) -> None:
        self._store, self._keep_days = store, keep_days
        self._episodes: dict[Thread, Matter | None] = {}
        self._exams: dict[Thread, Matter | bool] = {}
        self._lock = threading.Lock()

    def _read(self) -> None:
        store, episodes, exams = self._store, self._episodes, self._exams
        self._episodes = {
            each: episodes.get(each) or _of_episode(overview.alerts_of(store, each))
            for each in overview.episodes(store)
        }
        alerted = {each.name for each in self._episodes}
        # An exam outlasts its alert in the store, and must not come back when that expires.
        self._exams = {
            each: True  # its alert speaks for it
            if each.name in alerted
            else exams[each]
            if each in exams
            else _of_exam(each.name, list(store.messages(exam=each.name)))
            for each in overview.exams(store, kept_since(self._keep_days))
        }

    def all(self) -> list[Matter]:
        """Whether or not they have been dealt with."""
        with self._lock:
            self._read()
            episodes, exams = self._episodes, self._exams
        matters = list(filter(None, episodes.values()))
        finished: set[str | None] = set()
        flagged: set[str | None] = set()
        # A later exam makes up for an unfinished one. Only a later finding speaks for a finding.
        for exam, found in reversed(exams.items()):
            if found is True:
                finished.add(exam.subject)
            elif found:
                later = flagged if found.kind == "finding" else finished
                if found.urgent or exam.subject is None or exam.subject not in later:
                    matters.append(found)
                if found.kind == "finding":
                    flagged.add(exam.subject)
        return matters
