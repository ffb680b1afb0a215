"""Exams from a tablet: starting one, and the screen that the patient sees."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from flask import Flask, abort, redirect, request, url_for
from werkzeug.wrappers import Response as Redirect

from phonoscope.core import PhonoscopeError
from phonoscope.exam import PROTOCOLS
from phonoscope.exam.handover import last_known_well
from phonoscope.messages.protocol import Request
from phonoscope.monitor.site import Site


@dataclass(frozen=True, slots=True)
class Exams:
    site: Site

    def exam(self) -> str:
        site = self.site
        device, exam = site.find_device(request.args["device"]), request.args["id"]
        summary = next(site.store.messages(type="exam_summary", device=device.id, exam=exam), None)
        progress = None
        if summary is None:
            with suppress(PhonoscopeError):  # the page then says that the device has no prompt
                progress = site.fleet.ask(device.id, "status", Request()).progress
        progress = progress if progress and progress.exam == exam else None
        return site.render("exam", device=device, summary=summary, progress=progress)

    def start_exam(self) -> Redirect:
        device, form = self.site.find_device(request.form["device"]).id, request.form
        try:
            written = form.get("last_known_well", "").strip()
            well = last_known_well(written, datetime.now(UTC)).time if written else None
        except PhonoscopeError as error:
            abort(400, f"The exam did not begin: {error}.")
        asked = Request(
            last_known_well=well,
            protocol=form["protocol"] or None,
            subject=form["subject"].strip() or None,
            set_up_examiner="set_up_examiner" in form,
        )
        response = self.site.ask(device, "exam", asked)
        if response.ok and response.exam:
            return redirect(url_for("exam", device=device, id=response.exam), 303)
        return self.site.back(device, response, failed="The exam did not begin")


def register(app: Flask, site: Site) -> None:
    site.templates.globals.update(PROTOCOLS=PROTOCOLS)
    exams = Exams(site)
    app.add_url_rule("/exam", view_func=exams.exam)
    app.add_url_rule("/start_exam", view_func=exams.start_exam, methods=["POST"])
