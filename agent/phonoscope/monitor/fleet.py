"""What the page needs of the devices, whether they are behind a broker or on this machine."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Protocol

from msgspec.structs import replace

from phonoscope.core import PhonoscopeError
from phonoscope.device import mute
from phonoscope.device.local import ask_agent
from phonoscope.messages.protocol import NOBODY_ENROLLED, Health, Request, Response, Verb
from phonoscope.monitor.presence import Presence, Status
from phonoscope.store import Store

ANSWER_S = 10  # chosen by hand: as long as someone will wait after pressing a button
_ACT_S = 8  # which leaves the rest for the answer to come back
QUESTIONS = ("status", "enrolments")
"""They change nothing, and so need not expire."""


def expiring(request: Request, health: Health) -> Request:
    """So that nothing is done after the page has given up. `health` must be of just now.

    Both limits are by the device's own reckoning, so it does not matter how wrong its clock is.
    """
    if deadline := health.deadline(_ACT_S):
        return replace(request, deadline=deadline)
    return replace(request, expires=health.time + timedelta(seconds=_ACT_S))


class Fleet(Protocol):
    @property
    def source(self) -> str:
        """Where results come from, in words."""

    @property
    def fault(self) -> str | None:
        """Why results are not arriving."""

    @property
    def skipped(self) -> Mapping[str, int]:
        """Messages that were not stored, by cause."""

    def statuses(self) -> dict[str, Status]: ...

    def ask(self, device: str, verb: Verb, request: Request) -> Response:
        """Raises PhonoscopeError if no answer comes."""


class OwnDevice:
    source = "this device's own store"
    fault = None
    skipped: Mapping[str, int] = {}

    def __init__(self, store: Store, *, is_exposed: bool) -> None:
        self._store, self._is_exposed = store, is_exposed
        self._presence = Presence()

    def _ask_agent(self, verb: Verb, request: Request) -> Response:
        device, response = self._store.device_id(), None
        try:
            response = ask_agent(self._store.state_dir, verb, request)
        finally:
            if response is None:
                self._presence.set_availability(device, online=False)
        if response is None:
            raise PhonoscopeError(f"no agent is running on {device}; start `phonoscope run`")
        if response.health:
            self._presence.hear(response.health)
        return response

    def statuses(self) -> dict[str, Status]:
        with suppress(PhonoscopeError):
            self._ask_agent("status", Request())
        device = self._store.device_id()  # which the agent may have changed
        return {device: self._presence.statuses().get(device, Status())}

    def ask(self, device: str, verb: Verb, request: Request) -> Response:
        state_dir = self._store.state_dir
        if device != self._store.device_id():
            raise PhonoscopeError(f"{device} cannot be reached without a broker")
        if self._is_exposed and verb in ("mute", "unmute"):
            # Whoever uses this page may be anywhere, and so must not undo a mute set on the device.
            (mute.mute if verb == "mute" else mute.unmute)(state_dir, "remote")
            return Response()
        health = None if verb in QUESTIONS else self._ask_agent("status", Request()).health
        if self._is_exposed and verb == "exam" and health and health.state == "waiting":
            raise PhonoscopeError(NOBODY_ENROLLED)
        return self._ask_agent(verb, expiring(request, health) if health else request)
