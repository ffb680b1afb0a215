"""The page of one result or exam, and the choice of an earlier visit to compare it with."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import partial
from itertools import chain

from flask import Flask, Response, abort, request

from phonoscope.messages import Alert, ExamSummary, Message
from phonoscope.messages.result import Result
from phonoscope.messages.takes import is_measured
from phonoscope.monitor.site import Site, is_refresh
from phonoscope.views.report import build_report, is_earlier_visit

# These two are chosen by hand, to keep the page quick.
_MOST_HISTORY = 2000
_MOST_VISITS = 30
_FIRST_DAY = date(1970, 1, 2)  # no clock gives an earlier one


@dataclass(frozen=True, slots=True)
class Reports:
    site: Site

    def _history(self, message: Message) -> list[Message]:
        """The latest of what came before, and older exams, which everyday speech would bury."""
        if message.subject is None:
            return []
        subject, until = message.subject, message.time
        recent = self.site.store.messages(
            subject=subject, until=until, limit=_MOST_HISTORY, newest_first=True
        )
        exams = self.site.store.messages(
            type="exam_summary", subject=subject, until=until, limit=_MOST_VISITS, newest_first=True
        )
        steps = (
            self.site.store.messages(exam=one.exam) for one in exams if isinstance(one, ExamSummary)
        )
        return list({old.id: old for old in chain(recent, *steps)}.values())

    def _visit_by(self, message: Result | ExamSummary, day: date) -> Message | None:
        """The last of the same kind on that day or, failing that, before it."""
        day = min(max(day, _FIRST_DAY), message.time.astimezone().date())
        until = datetime.combine(day + timedelta(days=1), time()).astimezone()
        older = self.site.store.messages(
            type="result" if isinstance(message, Result) else "exam_summary",
            subject=message.subject,
            until=until,
            limit=_MOST_HISTORY,
            newest_first=True,
        )
        return next((old for old in older if _is_visit_before(message, old)), None)

    def _chosen_visit(self, message: Result | ExamSummary) -> list[Result] | None:
        """Its results. None where the reader made no choice, and empty for a choice of none."""
        if day := request.args.get("day", type=date.fromisoformat):
            visit = self._visit_by(message, day)
        elif "earlier" in request.args:
            visit = self.site.store.get(request.args["earlier"])
        else:
            return None
        takes: Iterable[Message | None] = [visit]
        if isinstance(visit, ExamSummary):
            takes = (self.site.store.get(step.result) for step in visit.steps if step.result)
        return [take for take in takes if isinstance(take, Result)]

    def report(self) -> Response | str:
        message = self.site.store.get(request.args["id"])
        if message is None or isinstance(message, Alert):
            abort(404, "That result is not stored. It may have been erased.")
        step = message if isinstance(message, Result) and message.exam else None
        is_lone_step = step is not None and not self.site.store.summary_of(step)
        page = partial(self.site.render, "report", message=message, is_lone_step=is_lone_step)
        if is_refresh():  # the report itself changes only with `drawn-from`
            return page(report=None, visits=[])
        messages: list[Message] = [message]
        if isinstance(message, ExamSummary):
            messages += self.site.store.messages(
                type="result", device=message.device, exam=message.exam
            )
        history, chosen = self._history(message), self._chosen_visit(message)
        report = build_report(messages, history=history, visits=chosen)
        if "download" not in request.args:
            visits = _to_choose_from(message, history)
            return page(report=report, visits=visits)
        whole = self.site.templates.get_template("report.html").render(report=report)
        disposition = f"attachment; filename=phonoscope-{message.time:%Y%m%d-%H%M%S}.html"
        return Response(whole, headers={"Content-Disposition": disposition})


def _is_visit_before(message: Result | ExamSummary, old: Message) -> bool:
    if isinstance(message, Result):
        return isinstance(old, Result) and is_earlier_visit(message, old) and is_measured(old)
    is_same_person = message.subject is not None and old.subject == message.subject
    return isinstance(old, ExamSummary) and is_same_person and old.time < message.time


def _to_choose_from(message: Result | ExamSummary, history: list[Message]) -> list[Message]:
    """The latest visits, then the last of each day, newest first. A date reaches the rest."""
    visits = [old for old in history if _is_visit_before(message, old)]
    visits.sort(key=lambda old: old.time)
    days = {old.time.astimezone().date(): old for old in visits[:-_MOST_VISITS]}
    return [*days.values(), *visits[-_MOST_VISITS:]][::-1]


def register(app: Flask, site: Site) -> None:
    app.add_url_rule("/report", view_func=Reports(site).report)
