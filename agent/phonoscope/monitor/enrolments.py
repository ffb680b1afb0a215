"""A carer's pages: enrolling a person on a device, with their consent, and withdrawing it."""

from dataclasses import dataclass

from flask import Flask, flash, redirect, request, url_for
from werkzeug.wrappers import Response as Page

from phonoscope.core import PhonoscopeError
from phonoscope.home.enrolling import INSTRUCTION
from phonoscope.messages.protocol import Enrolments, Request, Response
from phonoscope.monitor.names import subject_for
from phonoscope.monitor.site import Site, say_failed
from phonoscope.store.erasure import erase_from


@dataclass(frozen=True, slots=True)
class Carer:
    site: Site

    def _device(self) -> str:
        return self.site.find_device(request.args["device"]).id

    def _enrolments(self, device: str) -> Enrolments:
        response = self.site.fleet.ask(device, "enrolments", Request())
        if response.enrolments is None:
            raise PhonoscopeError(
                f"{device} refused ({response.error}); its software may need an upgrade"
            )
        return response.enrolments

    def _page(self, device: str) -> str:
        enrolments, fault = None, None
        try:
            enrolments = self._enrolments(device)
        except PhonoscopeError as error:
            fault = str(error)
        return self.site.render(
            "enrolment",
            device=device,
            enrolments=enrolments,
            fault=fault,
            instruction=INSTRUCTION,
        )

    def _enrol(self, device: str) -> None:
        form = request.form
        if "agrees" not in form:
            raise PhonoscopeError("there is no consent until the box is ticked")
        enrolled = [person.subject for person in self._enrolments(device).people]
        asked = Request(
            enrolment=form["enrolment"],
            subject=subject_for(form["subject"], list({*enrolled, *self.site.store.subjects()})),
            consent=form["consent"],
        )
        if not (response := self.site.ask(device, "enrol", asked)).ok:
            raise PhonoscopeError(response.error)

    def enrolment(self) -> Page | str | tuple[str, int]:
        device = self._device()
        if request.method != "POST":
            return self._page(device)
        try:
            self._enrol(device)
        except PhonoscopeError as error:  # the form keeps what was typed
            say_failed("The enrolment did not begin", str(error))
            return self._page(device), 400
        return redirect(url_for("enrolment", device=device, begun=1), 303)

    def _back(self, device: str, response: Response, failed: str) -> Page:
        if not response.ok:
            say_failed(failed, response.error)
        return redirect(url_for("enrolment", device=device), 303)

    def stop_enrolment(self) -> Page:
        device, asked = self._device(), Request(enrolment=request.form["enrolment"])
        return self._back(device, self.site.ask(device, "stop", asked), "It was not stopped")

    def withdraw(self) -> Page | str:
        device, subject, store = self._device(), request.args["subject"], self.site.store
        if request.method != "POST":
            elsewhere = [name for name in store.devices(subject) if name != device]
            return self.site.render("withdraw", device=device, subject=subject, elsewhere=elsewhere)
        response = self.site.ask(device, "withdraw", Request(subject=subject))
        if response.ok:
            if is_erased_here := "erase_here" in request.form:
                erase_from(store, subject)
            here = " So has this monitor." * is_erased_here
            flash(f"Consent is withdrawn. {device} has erased what it kept of them.{here}", "done")
        return self._back(device, response, "The withdrawal is not confirmed, so try again")


def register(app: Flask, site: Site) -> None:
    carer = Carer(site)
    for page in (carer.enrolment, carer.withdraw):
        app.add_url_rule(f"/{page.__name__}", view_func=page, methods=["GET", "POST"])
    app.add_url_rule("/stop_enrolment", view_func=carer.stop_enrolment, methods=["POST"])
