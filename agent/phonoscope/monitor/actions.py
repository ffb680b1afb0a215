"""What the page's buttons do. Each says what came of it on the next page."""

import logging
from dataclasses import dataclass

from flask import abort, flash, redirect, request, url_for
from werkzeug.wrappers import Response as Redirect

from phonoscope.alert import Alert
from phonoscope.delivery.protocol import Request, Response, Verb
from phonoscope.errors import PhonoscopeError
from phonoscope.monitor import ward
from phonoscope.monitor.pages import Pages

log = logging.getLogger(__name__)

_LONGEST_NOTICE = 300  # it travels in a cookie


@dataclass(frozen=True, slots=True)
class Actions:
    pages: Pages

    def _ask(self, device: str, verb: Verb, asked: Request) -> Response:
        try:
            response = self.pages.fleet.ask(device, verb, asked)
        except PhonoscopeError as error:
            response = Response(ok=False, error=str(error))
        outcome = "done" if response.ok else "not done"
        log.info("%s on %s, for %s: %s", verb, device, request.remote_addr, outcome)
        return response

    def _back(self, device: str, response: Response, *, done: str, failed: str) -> Redirect:
        if response.ok:
            flash(done, "done")
        else:
            flash(f"{failed}: {(response.error or 'refused')[:_LONGEST_NOTICE]}.", "failed")
        if subject := request.form.get("from_subject"):
            return redirect(url_for("subject", id=subject), 303)
        return redirect(url_for("device", id=device), 303)

    def acknowledge(self) -> Redirect:
        alert = self.pages.store.get(request.form["alert"])
        if not isinstance(alert, Alert) or alert.device is None:
            abort(404, "That alert is not stored.")
        response = self._ask(alert.device, "acknowledge", Request(episode=alert.episode))
        ward.mark_handled(self.pages.store, alert)
        failed = "Acknowledged on this page only, so the device may still be sounding"
        return self._back(alert.device, response, done="The alert is acknowledged.", failed=failed)

    def mute(self) -> Redirect:
        device = self.pages.find_device(request.form["device"]).id
        done = f"{device} is muted. It hears nothing until it is unmuted."
        return self._back(
            device, self._ask(device, "mute", Request()), done=done, failed="Not muted"
        )

    def unmute(self) -> Redirect:
        device = self.pages.find_device(request.form["device"]).id
        response = self._ask(device, "unmute", Request())
        return self._back(device, response, done=f"{device} is unmuted.", failed="Still muted")

    def start_exam(self) -> Redirect:
        device, form = self.pages.find_device(request.form["device"]).id, request.form
        asked = Request(protocol=form["protocol"] or None, subject=form["subject"].strip() or None)
        response = self._ask(device, "exam", asked)
        if response.ok and response.exam:
            return redirect(url_for("exam", device=device, id=response.exam), 303)
        return self._back(device, response, done="The exam began.", failed="The exam did not begin")
