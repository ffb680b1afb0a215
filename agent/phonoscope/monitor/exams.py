"""Exams from a tablet: starting and stopping one, and the screen that the patient sees.

While a browser shows that screen, a cookie turns every other address back to it.
"""

import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import parse_qsl, urlencode

from flask import Flask, flash, make_response, redirect, request, url_for
from werkzeug.wrappers import Response as Page

from phonoscope.core import PhonoscopeError
from phonoscope.exam import PROTOCOLS
from phonoscope.exam.handover import last_known_well
from phonoscope.messages import topics
from phonoscope.messages.protocol import Health, Request, Response
from phonoscope.monitor import enrolments, moves, names
from phonoscope.monitor.presence import Status
from phonoscope.monitor.site import Site, is_refresh

_OPEN_TO_PATIENTS = ("covered", "leave_exam", "login", "static", "stylesheet")
_NOT_BEGUN = "The exam did not begin"


@dataclass(frozen=True, slots=True)
class Exams:
    site: Site

    @property
    def _cookie(self) -> str:
        """Apart from the login's, so that neither a restart nor a new login ends it."""
        return f"phonoscope-{self.site.config.port}-exam"

    def _shown(self) -> tuple[str, str] | None:
        """The device and the exam that this browser is kept to."""
        kept = dict(parse_qsl(request.cookies.get(self._cookie, "")))
        with suppress(KeyError, PhonoscopeError):
            return topics.check_device_id(kept["device"]), kept["id"]
        return None

    def keep_to_the_exam(self) -> Page | None:
        if not (shown := self._shown()) or request.endpoint in _OPEN_TO_PATIENTS:
            return None
        asked = request.values.get("device"), request.values.get("id")
        if request.endpoint in ("exam", "stop_exam") and asked == shown:
            return None
        return redirect(url_for("covered"), 303) if is_refresh() else _to_exam(*shown)

    def covered(self) -> Page | str:
        """For the browser's other tabs, which must name nobody, and must not go blind either."""
        return self.site.render("covered") if self._shown() else redirect(url_for("ward"), 303)

    def _status(self, device: str) -> Response | None:
        with suppress(PhonoscopeError):
            return self.site.fleet.ask(device, "status", Request())
        return None

    def exam(self) -> Page:
        device, exam = request.args["device"], request.args["id"]
        if self._shown() != (device, exam):  # whoever is kept here must always get this page
            self.site.find_device(device)
        summary = self.site.store.exam_summary(device, exam)
        status = None if summary else self._status(device)
        progress = status.progress if status else None
        text = self.site.render(
            "exam",
            device=device,
            exam=exam,
            summary=summary,
            status=status,
            progress=progress if progress and progress.exam == exam else None,
        )
        page = make_response(text)
        if not is_refresh():
            kept = urlencode({"device": device, "id": exam})
            page.set_cookie(self._cookie, kept, httponly=True, samesite="Lax")
        return page

    def _asked(self, health: Health | None) -> Request:
        form = request.form
        written = form.get("last_known_well", "").strip()
        now = datetime.now(UTC)
        is_first_release = health and not health.run  # it refuses a field that it does not know
        # A form that is corrected and sent again must not join the exam that it first asked for.
        sent = repr([form.get(name) for name in ("exam", "device", "subject", "protocol")])
        exam = uuid.uuid5(uuid.NAMESPACE_URL, sent) if form.get("exam") else uuid.uuid4()
        return Request(
            exam=None if is_first_release else str(exam),
            last_known_well=last_known_well(written, now).time if written else None,
            sent=now if written and not is_first_release else None,
            protocol=form["protocol"] or None,
            subject=names.subject_for(form["subject"], self.site.store.subjects()) or None,
            set_up_examiner="set_up_examiner" in form,
        )

    def _running_as_asked(self, device: str, asked: Request) -> str | None:
        """An answer may be lost or late, or a colleague may have begun this person's exam."""
        status = self._status(device)
        if not (status and status.health and (running := status.health.exam)):
            return None
        is_theirs = asked.subject is not None and status.subject == asked.subject
        return running if running == asked.exam or is_theirs else None

    def start_exam(self) -> Page:
        site, device = self.site, self.site.find_device(request.form["device"])
        try:
            asked = self._asked(device.health)
        except PhonoscopeError as error:
            return site.back(device.id, Response(ok=False, error=str(error)), failed=_NOT_BEGUN)
        response = site.ask(device.id, "exam", asked)
        if exam := response.exam or self._running_as_asked(device.id, asked):
            return _to_exam(device.id, exam)
        return site.back(device.id, response, failed=_NOT_BEGUN)

    def stop_exam(self) -> Page:
        shown, form = self._shown(), request.form
        device, exam = shown or (self.site.find_device(form["device"]).id, form["id"])
        response = self.site.ask(device, "stop", Request(exam=exam))
        back = self.site.back(device, response, failed="The exam was not stopped")
        return _to_exam(*shown) if shown else back

    def leave_exam(self) -> Page:
        site, device, exam = self.site, request.form["device"], request.form["id"]
        if site.access.has_login:
            try:
                site.access.check_password(request.form.get("password", ""))
            except PhonoscopeError as error:
                flash(str(error), "failed")
                return _to_exam(device, exam)
        summary = site.store.exam_summary(device, exam)
        onward = url_for("report", id=summary.id) if summary else url_for("device", id=device)
        page = redirect(onward, 303)
        page.delete_cookie(self._cookie)
        return page

    def choices(self) -> dict[str, Health | None]:
        """The devices to offer. A refresh keeps the form that it has, and so needs none."""
        if is_refresh():
            return {}
        statuses, devices = self.site.fleet.statuses(), sorted(self.site.ward.device_ids)
        return {device: statuses.get(device, Status()).current for device in devices}


def _to_exam(device: str, exam: str) -> Page:
    return redirect(url_for("exam", device=device, id=exam), 303)


def register(app: Flask, site: Site) -> None:
    exams = Exams(site)
    site.templates.globals.update(PROTOCOLS=PROTOCOLS, new_id=uuid.uuid4, choices=exams.choices)
    app.before_request(exams.keep_to_the_exam)
    for page in (exams.exam, exams.covered):
        app.add_url_rule(f"/{page.__name__}", view_func=page)
    for action in (exams.start_exam, exams.stop_exam, exams.leave_exam):
        app.add_url_rule(f"/{action.__name__}", view_func=action, methods=["POST"])
    for part in (names, enrolments, moves):
        part.register(app, site)
