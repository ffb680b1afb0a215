"""The fleet when there is no broker: the agent that shares this state directory."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from phonoscope.delivery import mute
from phonoscope.delivery.local import ask_agent
from phonoscope.delivery.protocol import Request, Response, Verb
from phonoscope.delivery.store import Store
from phonoscope.errors import PhonoscopeError
from phonoscope.monitor.fleet import Status


class OwnDevice:
    source = "this device's own store"
    fault = None
    skipped: Mapping[str, int] = {}

    def __init__(self, store: Store, *, is_exposed: bool) -> None:
        self._store, self._is_exposed = store, is_exposed

    def statuses(self) -> dict[str, Status]:
        with suppress(PhonoscopeError):
            response = ask_agent(self._store.state_dir, "status")
            if response and (health := response.health):
                return {health.device: Status(True, health, datetime.now(UTC))}
        return {self._store.device_id(): Status(online=False)}

    def ask(self, device: str, verb: Verb, request: Request) -> Response:
        state_dir = self._store.state_dir
        if device != self._store.device_id():
            raise PhonoscopeError(f"{device} cannot be reached without a broker")
        if self._is_exposed and verb in ("mute", "unmute"):
            # Whoever uses this page may be anywhere, and so must not undo a mute set on the device.
            (mute.mute if verb == "mute" else mute.unmute)(state_dir, "remote")
            return Response()
        health = self.statuses().get(device, Status()).health if verb == "exam" else None
        if self._is_exposed and health and health.state == "waiting":
            raise PhonoscopeError("this device does not listen until someone is enrolled")
        if response := ask_agent(state_dir, verb, request):
            return response
        raise PhonoscopeError(f"no agent is running on {device}; start `phonoscope run`")
