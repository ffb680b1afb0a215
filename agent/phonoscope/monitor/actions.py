"""What the buttons for alerts and for muting do.

One that works says nothing: the page shows the new state, and a notice would outlast it.
"""

from dataclasses import dataclass

from flask import Flask, request
from werkzeug.wrappers import Response as Redirect

from phonoscope.messages.protocol import Request, Response, Verb
from phonoscope.monitor.site import Site

_CHANGED = Response(ok=False, error="the alert has changed since it was shown, so read it again")


@dataclass(frozen=True, slots=True)
class Actions:
    site: Site

    def acknowledge(self) -> Redirect:
        site, device = self.site, request.form["device"]
        concern = site.concerns.acknowledge(device, request.form["alert"])
        if concern and concern.stage == "open":
            site.note(device, "acknowledge", concern.matter.subject, is_done=True)
        return site.back(device, Response() if concern else _CHANGED, failed="Not acknowledged")

    def resolve(self) -> Redirect:
        site, device = self.site, request.form["device"]
        concern = site.concerns.resolve(device, request.form["alert"])
        if concern and concern.stage == "unresolved":
            site.note(device, "resolve", concern.matter.subject, is_done=True)
        return site.back(device, Response() if concern else _CHANGED, failed="Not resolved")

    def _pass_on(self, verb: Verb, failed: str) -> Redirect:
        device = self.site.find_device(request.form["device"]).id
        return self.site.back(device, self.site.ask(device, verb, Request()), failed=failed)

    def mute(self) -> Redirect:
        return self._pass_on("mute", "Not muted")

    def unmute(self) -> Redirect:
        return self._pass_on("unmute", "Not unmuted")


def register(app: Flask, site: Site) -> None:
    actions = Actions(site)
    for action in (actions.acknowledge, actions.resolve, actions.mute, actions.unmute):
        app.add_url_rule(f"/{action.__name__}", view_func=action, methods=["POST"])
