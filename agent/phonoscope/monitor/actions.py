"""What the buttons for alerts and for muting do."""

from dataclasses import dataclass

from flask import Flask, abort, request
from werkzeug.wrappers import Response as Redirect

from phonoscope.messages import Alert
from phonoscope.messages.protocol import Request
from phonoscope.monitor import ward
from phonoscope.monitor.site import Site


@dataclass(frozen=True, slots=True)
class Actions:
    site: Site

    def acknowledge(self) -> Redirect:
        alert = self.site.store.get(request.form["alert"])
        if not isinstance(alert, Alert) or alert.device is None:
            abort(404, "That alert is not stored.")
        response = self.site.ask(alert.device, "acknowledge", Request(episode=alert.episode))
        ward.mark_handled(self.site.store, alert)
        failed = "Acknowledged on this page only, so the device may still be sounding"
        return self.site.back(
            alert.device, response, done="The alert is acknowledged.", failed=failed
        )

    def mute(self) -> Redirect:
        device = self.site.find_device(request.form["device"]).id
        return self.site.back(device, self.site.ask(device, "mute", Request()), failed="Not muted")

    def unmute(self) -> Redirect:
        device = self.site.find_device(request.form["device"]).id
        return self.site.back(
            device, self.site.ask(device, "unmute", Request()), failed="Still muted"
        )


def register(app: Flask, site: Site) -> None:
    actions = Actions(site)
    for action in (actions.acknowledge, actions.mute, actions.unmute):
        app.add_url_rule(f"/{action.__name__}", view_func=action, methods=["POST"])
