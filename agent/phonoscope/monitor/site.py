"""What every page and every button works with."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime
from threading import Event

from flask import abort, flash, g, get_flashed_messages, redirect, request, url_for
from jinja2 import Environment
from werkzeug.local import LocalProxy
from werkzeug.wrappers import Response as Redirect

from phonoscope.config import MonitorConfig
from phonoscope.core import PhonoscopeError
from phonoscope.messages.protocol import Request, Response, Verb
from phonoscope.monitor.access import Access
from phonoscope.monitor.concerns import Concerns
from phonoscope.monitor.fleet import Fleet
from phonoscope.monitor.handling import Action
from phonoscope.monitor.verdicts import LastVerdicts
from phonoscope.monitor.ward import Device, Ward
from phonoscope.store import Store

log = logging.getLogger(__name__)

_LONGEST_NOTICE = 300  # it travels in a cookie, which holds 4,096 bytes (RFC 6265)


def is_refresh() -> bool:
    return "X-Refresh" in request.headers


def say_failed(what: str, cause: str | None) -> None:
    """On the next page that this browser is sent."""
    flash(f"{what}: {(cause or 'refused')[:_LONGEST_NOTICE].rstrip('.')}.", "failed")


@dataclass(frozen=True, slots=True)
class Site:
    store: Store
    fleet: Fleet
    config: MonitorConfig
    access: Access
    templates: Environment
    concerns: Concerns
    verdicts: LastVerdicts
    closing: Event
    """Set when the monitor ends."""

    @property
    def ward(self) -> Ward:
        """One for each request, so that the parts of a page agree."""
        if "ward" not in g:
            # In this order, no device is confirmed ahead of the alerts that it sent first.
            statuses = self.fleet.statuses()
            g.ward = Ward(self.store, statuses, self.concerns.all(), self.verdicts, self.config)
        ward: Ward = g.ward
        return ward

    def render(self, name: str, /, **values: object) -> str:
        return self.templates.get_template(f"{name}_page.html").render(
            fleet=self.fleet,
            ward=LocalProxy(lambda: self.ward),  # a page for errors must not need the store
            now=datetime.now(UTC),
            # A refresh is thrown away but for its live parts, and would swallow a notice.
            notices=[] if is_refresh() else get_flashed_messages(True),
            **values,
        )

    def devices(self) -> list[Device]:
        return self.ward.devices()

    def find_device(self, name: str) -> Device:
        if name not in self.ward.device_ids:
            abort(404, "No device has that id.")
        return self.ward.device(name)

    def note(self, device: str, verb: str, subject: str | None, *, is_done: bool) -> None:
        """In the log, and on the device's page."""
        address = request.remote_addr
        log.info("%s on %s, for %s: %s", verb, device, address, "done" if is_done else "not done")
        action = Action(
            time=datetime.now(UTC), verb=verb, subject=subject, address=address, is_done=is_done
        )
        self.concerns.handlings.note(device, action)

    def ask(self, device: str, verb: Verb, asked: Request) -> Response:
        """For a button. No answer is a refusal that says so."""
        try:
            response = self.fleet.ask(device, verb, asked)
        except PhonoscopeError as error:
            response = Response(ok=False, error=str(error))
        # Whoever withdraws must leave no name behind.
        subject = asked.subject if response.ok and verb != "withdraw" else None
        self.note(device, verb, subject, is_done=response.ok)
        return response

    def back(self, device: str, response: Response, *, failed: str) -> Redirect:
        """To the page that the button was on, with a notice if it failed."""
        if not response.ok:
            say_failed(failed, response.error)
        if subject := request.form.get("from_subject"):
            return redirect(url_for("subject", id=subject), 303)
        return redirect(url_for("device", id=device), 303)
