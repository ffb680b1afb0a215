"""The pages of the ward, its devices and its subjects."""

from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import chain

from flask import Flask, abort, request

from phonoscope.messages import Message
from phonoscope.messages.result import Result
from phonoscope.messages.takes import is_measured
from phonoscope.monitor.site import Site, is_refresh
from phonoscope.monitor.ward import EXAM_RUNNING, Device, Need
from phonoscope.store.overview import spread_results
from phonoscope.views.plots.spider import live_spider_plot, ratios
from phonoscope.views.trends import gather_trends
from phonoscope.views.wording import folded

PERIODS = {7: "Week", 30: "Month", 365: "Year", 3650: "Ten years"}
# These are chosen by hand, to keep a page quick enough to refresh every few seconds.
_LIVE_DAYS = 30
_MOST_ROWS = 200
_PAGE = 25
_MOST_EXAMS = _MOST_PAST = 30


@dataclass(frozen=True, slots=True)
class Pages:
    site: Site

    def overview(self) -> str:
        devices, wanted = self.site.ward.devices(), folded(request.args.get("find", ""))
        found = [each for each in devices if not wanted or wanted in folded(_names(each))]
        called = sum(bool(each.calls) for each in found)
        most = len(found) if "all" in request.args else max(_MOST_ROWS, called)
        return self.site.render("ward", every=devices, devices=found[:most], found=len(found))

    def subjects(self) -> str:
        ward, wanted = self.site.ward, folded(request.args.get("find", ""))
        found = [name for name in ward.subjects() if not wanted or wanted in folded(name)]
        people = [ward.person(name) for name in found[:_MOST_ROWS]]
        return self.site.render("subjects", people=people, found=len(found))

    def _results(
        self, *, device: str | None = None, subject: str | None = None
    ) -> dict[str, object]:
        """The part of a page that lists a device's or a subject's exams and results."""
        page, store = min(max(request.args.get("page", 1, type=int), 1), 1000), self.site.store
        newest = partial(store.messages, device=device, subject=subject, newest_first=True)
        results = list(newest(type="result", limit=page * _PAGE + 1))
        exams = list(newest(type="exam_summary", limit=_MOST_EXAMS))
        shown = results[(page - 1) * _PAGE : page * _PAGE]
        return {"results": shown, "exams": exams, "page": page, "more": len(results) > page * _PAGE}

    def device(self) -> str:
        site = self.site
        device = site.find_device(request.args["id"])
        return site.render(
            "device",
            device=device,
            past=site.ward.past(device=device.id)[:_MOST_PAST],
            actions=site.concerns.handlings.actions(device.id),
            **self._results(device=device.id),
        )

    def subject(self) -> str:
        subject, store, ward = request.args["id"], self.site.store, self.site.ward
        person, past = ward.person(subject), ward.past(subject=subject)
        matters = [call.matter for call in (*person.calls, *past)]
        if not (person.finding or matters):
            abort(404, "Nothing is stored of that subject.")
        newest = person.finding.message if person.finding else matters[0].latest
        days = request.args.get("days", type=int)
        days = days if days in PERIODS else _LIVE_DAYS
        recent = store.messages(type="result", subject=subject, limit=_PAGE, newest_first=True)
        trends = drawn = None
        if days <= _LIVE_DAYS or not is_refresh():  # a long period hardly moves
            drawn = spread_results(store, subject, ward.now - timedelta(days=days))
            onsets = (matter.first for matter in matters if matter.alert)
            trends = gather_trends(chain(drawn.results, onsets))
        return self.site.render(
            "subject",
            subject=subject,
            person=person,
            device=ward.device(newest.device or ""),
            past=past[:_MOST_PAST],
            days=days,
            trends=trends,
            drawn=drawn,
            pictured=next(filter(_has_profile, recent), None),
            **self._results(subject=subject),
        )


def _names(device: Device) -> str:
    subjects = (device.subject, *(call.matter.subject for call in device.calls))
    return " ".join(filter(None, (device.id, *subjects)))


def _has_profile(message: Message) -> bool:
    return isinstance(message, Result) and is_measured(message) and bool(ratios(message.profile))


def register(app: Flask, site: Site) -> None:
    site.templates.globals.update(
        Need=Need,
        PERIODS=PERIODS,
        EXAM_RUNNING=EXAM_RUNNING,
        live_spider_plot=live_spider_plot,
    )
    pages = Pages(site)
    app.add_url_rule("/", "ward", pages.overview)
    for page in (pages.subjects, pages.subject, pages.device):
        app.add_url_rule(f"/{page.__name__}", view_func=page)
