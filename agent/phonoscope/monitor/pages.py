"""The pages of the ward, its devices and its subjects."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from flask import Flask, abort, request

from phonoscope.messages import Message
from phonoscope.messages.result import Result
from phonoscope.messages.takes import is_measured
from phonoscope.monitor import ward
from phonoscope.monitor.site import Site, is_refresh
from phonoscope.monitor.ward import Need
from phonoscope.views.plots.spider import ratios
from phonoscope.views.trends import gather_trends
from phonoscope.views.wording import folded

PERIODS = {7: "Week", 30: "Month", 365: "Year", 3650: "Ten years"}
# These are chosen by hand, to keep a page quick enough to refresh every few seconds.
_LIVE_DAYS = 30
_MOST_ROWS = 200
_PAGE = 25
_MOST_VISITS = 30


@dataclass(frozen=True, slots=True)
class Pages:
    site: Site

    def overview(self) -> str:
        devices = ward.survey(self.site.store, self.site.fleet.statuses(), self.site.config)
        wanted = folded(request.args.get("find", ""))
        found = [one for one in devices if wanted in folded(f"{one.id} {one.subject or ''}")]
        alarmed = sum(one.need <= ward.Need.ALERT for one in found)
        most = len(found) if "all" in request.args else max(_MOST_ROWS, alarmed)
        needs = Counter(one.need for one in devices)
        return self.site.render("ward", devices=found[:most], found=len(found), needs=needs)

    def subjects(self) -> str:
        wanted = folded(request.args.get("find", ""))
        latest = ward.latest_verdicts(self.site.store, "subject")
        found = [one for name, one in latest.items() if wanted in folded(name)]
        found.sort(key=lambda one: one.time, reverse=True)
        statuses = self.site.fleet.statuses()
        findings = [ward.finding(one, self.site.config, statuses) for one in found[:_MOST_ROWS]]
        return self.site.render("subjects", findings=findings, found=len(found))

    def _results(
        self, *, device: str | None = None, subject: str | None = None
    ) -> dict[str, object]:
        """The part of a page that lists a device's or a subject's exams and results."""
        page = min(max(request.args.get("page", 1, type=int), 1), 1000)
        newest = partial(
            self.site.store.messages, device=device, subject=subject, newest_first=True
        )
        results = list(newest(type="result", limit=page * _PAGE + 1))
        exams = list(newest(type="exam_summary", limit=_MOST_VISITS))
        shown = results[(page - 1) * _PAGE : page * _PAGE]
        return {"results": shown, "exams": exams, "page": page, "more": len(results) > page * _PAGE}

    def device(self) -> str:
        device = self.site.find_device(request.args["id"])
        return self.site.render("device", device=device, **self._results(device=device.id))

    def subject(self) -> str:
        subject = request.args["id"]
        newest = next(self.site.store.messages(subject=subject, limit=1, newest_first=True), None)
        if newest is None:
            abort(404, "Nothing is stored of that subject.")
        days = request.args.get("days", type=int)
        days = days if days in PERIODS else _LIVE_DAYS
        since = datetime.now(UTC) - timedelta(days=days)
        statuses = self.site.fleet.statuses()
        device = ward.survey(self.site.store, statuses, self.site.config, only=newest.device or "")[
            0
        ]
        last = ward.latest_verdicts(self.site.store, "subject", only=subject).get(subject)
        recent = self.site.store.messages(
            type="result", subject=subject, limit=_PAGE, newest_first=True
        )
        trends = None
        if days <= _LIVE_DAYS or not is_refresh():  # a long period is costly, and hardly moves
            trends = gather_trends(self.site.store.messages(subject=subject, since=since))
        return self.site.render(
            "subject",
            subject=subject,
            days=days,
            device=device,
            latest=last and ward.finding(last, self.site.config, statuses),
            alerts=[
                alert for alert in ward.open_alerts(self.site.store) if alert.subject == subject
            ],
            past_alerts=[
                alert
                for alert in self.site.store.episodes()
                if alert.subject == subject and alert.state != "open" and alert.time >= since
            ],
            trends=trends,
            pictured=next(filter(_has_profile, recent), None),
            **self._results(subject=subject),
        )


def _has_profile(message: Message) -> bool:
    return isinstance(message, Result) and is_measured(message) and bool(ratios(message.profile))


def register(app: Flask, site: Site) -> None:
    site.templates.globals.update(Need=Need, PERIODS=PERIODS)
    pages = Pages(site)
    app.add_url_rule("/", "ward", pages.overview)
    for page in (pages.subjects, pages.subject, pages.device):
        app.add_url_rule(f"/{page.__name__}", view_func=page)
