"""What every page and every button works with."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

from flask import abort, flash, get_flashed_messages, redirect, request, url_for
from jinja2 import Environment
from werkzeug.wrappers import Response as Redirect

from phonoscope.config import MonitorConfig
from phonoscope.core import PhonoscopeError
from phonoscope.messages.protocol import Request, Response, Verb
from phonoscope.monitor import ward
from phonoscope.monitor.access import Access
from phonoscope.monitor.fleet import Fleet
from phonoscope.store import Store

log = logging.getLogger(__name__)

_LONGEST_NOTICE = 300  # it travels in a cookie, which holds 4,096 bytes (RFC 6265)


def is_refresh() -> bool:
    return "X-Refresh" in request.headers


@dataclass(frozen=True, slots=True)
class Site:
    store: Store
    fleet: Fleet
    config: MonitorConfig
    access: Access
    templates: Environment

    def render(self, name: str, /, **values: object) -> str:
        template = self.templates.get_template(f"{name}_page.html")
        # A refresh is thrown away but for its live parts, and would swallow a notice.
        notices = [] if is_refresh() else get_flashed_messages(True)
        return template.render(fleet=self.fleet, now=datetime.now(UTC), notices=notices, **values)

    def devices(self) -> list[ward.Device]:
        return ward.survey(self.store, self.fleet.statuses(), self.config)

    def find_device(self, name: str) -> ward.Device:
        statuses = self.fleet.statuses()
        if name not in ward.device_ids(self.store, statuses, self.config):
            abort(404, "No device has that id.")
        return ward.survey(self.store, statuses, self.config, only=name)[0]

    def ask(self, device: str, verb: Verb, asked: Request) -> Response:
        """For a button. No answer is a refusal that says so."""
        try:
            response = self.fleet.ask(device, verb, asked)
        except PhonoscopeError as error:
            response = Response(ok=False, error=str(error))
        outcome = "done" if response.ok else "not done"
        log.info("%s on %s, for %s: %s", verb, device, request.remote_addr, outcome)
        return response

    def back(self, device: str, response: Response, *, failed: str, done: str = "") -> Redirect:
        """To the page that the button was on, with a notice."""
        if not response.ok:
            flash(f"{failed}: {(response.error or 'refused')[:_LONGEST_NOTICE]}.", "failed")
        elif done:
            flash(done, "done")
        if subject := request.form.get("from_subject"):
            return redirect(url_for("subject", id=subject), 303)
        return redirect(url_for("device", id=device), 303)
