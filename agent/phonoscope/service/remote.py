"""The agent's face on MQTT: its health, its requests and responses, and Home Assistant."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

import msgspec
from paho.mqtt.client import MQTTMessage

from phonoscope.delivery import topics
from phonoscope.delivery.client import Connector
from phonoscope.delivery.connection import Publication
from phonoscope.delivery.home_assistant import HomeAssistant
from phonoscope.delivery.link import Link, Presence
from phonoscope.delivery.protocol import LONGEST_REQUEST_BYTES, Health
from phonoscope.delivery.store import Store
from phonoscope.service.requests import Asked, Inbox

log = logging.getLogger(__name__)

_DISCOVERY_S = 2.0  # Home Assistant subscribes to the state only once it has made the entities
_LONGEST_VERB = 64


class Remote:
    def __init__(
        self,
        store: Store,
        connector: Connector,
        device: str,
        inbox: Inbox,
        health: Callable[[], Health],
    ) -> None:
        self._store, self._device, self._inbox, self._health = store, device, inbox, health
        self.address = str(connector.address)
        config = connector.config
        self._interval_s = config.health_s
        subscriptions = [topics.topic(device, topics.REQUEST, "+")]
        self._home_assistant = None
        if config.home_assistant:
            self._home_assistant = HomeAssistant(device, config.home_assistant_prefix)
            subscriptions.append(self._home_assistant.birth_topic)
        self._greeting_due = threading.Event()
        self._due_at = 0.0
        self._condition: object = None
        presence = Presence(
            device,
            subscriptions,
            on_connect=self._greeting_due.set,
            on_message=self._on_message,
            last_words=lambda: self._publication(health(), topics.HEALTH),
        )
        self.link = Link(store, connector, f"phonoscope-{device}", presence)

    def _publication(self, payload: msgspec.Struct, *levels: str) -> Publication:
        name = topics.topic(self._device, *levels)
        return Publication(name, msgspec.json.encode(payload), retain=isinstance(payload, Health))

    def send(self, payload: msgspec.Struct, *levels: str) -> None:
        self.link.notify(self._publication(payload, *levels))

    def _on_message(self, message: MQTTMessage) -> None:
        if self._home_assistant and message.topic == self._home_assistant.birth_topic:
            if message.payload == topics.ONLINE.encode():
                self._greeting_due.set()
        elif message.retain:  # it would run again at each reconnection
            log.warning("a retained request was ignored; publish requests without retain")
        else:
            verb = message.topic.rpartition("/")[2][:_LONGEST_VERB]
            payload = bytes(message.payload[: LONGEST_REQUEST_BYTES + 1])
            reply = partial(self._respond, verb)
            self._inbox.put(Asked(verb, payload, "remote", reply))

    def _respond(self, verb: str, response: msgspec.Struct) -> None:
        self.send(response, topics.RESPONSE, verb)

    def report(self, condition: object) -> bool:
        """Sends health if it is due or `condition` has changed. True just after a connection."""
        now, greeting = time.monotonic(), self._greeting_due.is_set()
        if not (greeting or now >= self._due_at or condition != self._condition):
            return False
        if greeting:
            self._greeting_due.clear()
        health = self._health()
        self.send(health, topics.HEALTH)
        self._condition = condition
        if now >= self._due_at:
            self._due_at = now + self._interval_s
        if self._home_assistant:
            if greeting:
                self.link.notify(self._home_assistant.discovery(health.version))
                self._due_at = min(self._due_at, now + _DISCOVERY_S)
            self.link.notify(self._home_assistant.state(self._store, health))
        return greeting

    def show_change(self) -> None:
        """A new message changes what Home Assistant shows."""
        if self._home_assistant:
            self._condition = None
