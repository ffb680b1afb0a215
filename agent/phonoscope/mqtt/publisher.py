"""Storing and publishing for a command that ends, such as `exam`, with or without an agent."""

import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import clock_trusted
from phonoscope.device.local import ask_agent
from phonoscope.device.state import state_directory
from phonoscope.mqtt.connection import Connector
from phonoscope.mqtt.sender import PATIENCE_S, OutboxSender
from phonoscope.store import M, Store
from phonoscope.store.consent import Erasures, SubjectErasedError
from phonoscope.store.recovery import open_for_command

log = logging.getLogger(__name__)


def stamped(message: M, device: str | None) -> M:
    trusted = clock_trusted() if message.clock_trusted is None else message.clock_trusted
    return replace(message, device=device, clock_trusted=trusted)


class Publisher:
    def __init__(self, store: Store, device: str) -> None:
        self.store, self.device = store, device
        self.sender: OutboxSender | None = None
        self.waiting = 0
        """After the `with` block: the messages that no broker has yet."""
        self._erasures = Erasures(store)

    def refuse_if_erased(self, subject: str | None) -> None:
        """A command that began before an erasure must not bring the subject back."""
        if self._erasures.include(subject):
            raise SubjectErasedError

    def publish(self, message: M) -> M:
        """Stamps and stores the message, which then goes out in the background. Show the copy."""
        with self.store.transaction():
            self.refuse_if_erased(message.subject)
            stored = self.store.add(stamped(message, self.device))
        if self.sender:
            self.sender.wake()
        return stored


def report_waiting(count: int, state_dir: Path) -> None:
    if count:
        waits = "1 result waits" if count == 1 else f"{count} results wait"
        log.warning("%s in the outbox in %s, for the next run with a broker", waits, state_dir)


def _agents_broker(state_dir: Path) -> str | None:
    with suppress(PhonoscopeError):  # an agent that hangs must not keep an exam from its broker
        if status := ask_agent(state_dir, "status"):
            return status.broker
    return None


@contextmanager
def publishing(config: Config) -> Iterator[Publisher]:
    """Bad settings raise at once. A broker that is down is logged, and costs seconds at most."""
    state_dir = state_directory(config.store)
    with open_for_command(state_dir) as store:
        publisher = Publisher(store, store.device_id(config.device_id))
        agents_broker = _agents_broker(state_dir)
        sender = None
        if config.mqtt.broker:
            connector = Connector(config.mqtt, default_username=publisher.device)
            if str(connector.address) != agents_broker:  # or both would send each message
                client_id = f"phonoscope-{publisher.device}-{secrets.token_hex(4)}"
                sender = OutboxSender(store, connector, client_id, device=publisher.device)
                publisher.sender = sender
                sender.start()
        try:
            yield publisher
        finally:
            if sender:
                sender.close()
            deadline = time.monotonic() + (PATIENCE_S if agents_broker and not sender else 0)
            while store.outbox.depth() and time.monotonic() < deadline:
                time.sleep(0.05)
            publisher.waiting = store.outbox.depth()
            if sender or agents_broker:
                report_waiting(publisher.waiting, state_dir)
