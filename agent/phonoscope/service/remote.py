"""The queue of requests for the audio loop, and the agent's MQTT interface: health, responses
and Home Assistant."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import get_args

import msgspec
from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from phonoscope.core import PhonoscopeError
from phonoscope.device import local
from phonoscope.messages import Alert, topics
from phonoscope.messages.protocol import (
    LONGEST_REQUEST_BYTES,
    Health,
    Muted,
    Refusal,
    Request,
    Response,
    Verb,
)
from phonoscope.messages.result import Record
from phonoscope.mqtt.connection import Connector, Publication
from phonoscope.mqtt.home_assistant import HomeAssistant
from phonoscope.mqtt.sender import OutboxSender, Presence
from phonoscope.store import Store
from phonoscope.store.database import StoreDamagedError

_MOST_WAITING = 100  # chosen by hand: bounds the memory that a flood can take
_VERBS = get_args(Verb)

log = logging.getLogger(__name__)

_DISCOVERY_S = 2.0  # chosen by hand: Home Assistant subscribes only once it has made the entities
_LONGEST_VERB = 64  # chosen by hand: longer than any verb, and it is echoed in a topic


class RefusedError(PhonoscopeError):
    def __init__(self, refusal: Refusal, text: str) -> None:
        super().__init__(text)
        self.response = Response(ok=False, error=text, refusal=refusal)


class _Transaction(Record):
    transaction: str | int | None = None


@dataclass(frozen=True, slots=True)
class Asked:
    verb: str
    payload: bytes
    origin: Muted
    reply: Callable[[Response], None]

    def answer(self, act: Callable[[str, Request, Muted], Response]) -> Response:
        """A malformed or refused request gets an error, and changes nothing."""
        transaction = None
        try:
            if len(self.payload) > LONGEST_REQUEST_BYTES:
                raise PhonoscopeError(f"a request may have {LONGEST_REQUEST_BYTES} bytes at most")
            # Clearing a retained request reaches the agent as an empty one.
            if not self.payload.strip() and self.verb != "status":
                raise PhonoscopeError("only `status` may be empty; send {} to carry this out")
            payload = self.payload.strip() or b"{}"
            transaction = msgspec.json.decode(payload, type=_Transaction).transaction
            response = act(self.verb, self._checked(payload), self.origin)
        except StoreDamagedError:
            raise
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            response = Response(ok=False, error=f"the request is malformed: {error}")
        except RefusedError as error:
            response = error.response
        except (PhonoscopeError, OSError) as error:
            response = Response(ok=False, error=str(error))
        return replace(response, transaction=transaction)

    def _checked(self, payload: bytes) -> Request:
        own_verbs = (local.BORROW, local.GIVE_BACK) if self.origin == "local" else ()
        if self.verb not in (*_VERBS, *own_verbs):
            raise PhonoscopeError(f"the verb is not one of {', '.join(_VERBS)}")
        request = msgspec.json.decode(payload, type=Request)
        if request.expires and request.expires < (now := datetime.now(UTC)):
            raise RefusedError(
                Refusal.EXPIRED, f"the request has expired: it is {now:%FT%TZ} on the device"
            )
        return request


class Inbox:
    def __init__(self) -> None:
        self._waiting: queue.SimpleQueue[Asked] = queue.SimpleQueue()
        self._closed = False
        self._has_news = threading.Event()

    def put(self, asked: Asked) -> None:
        """A flood from the network never keeps out someone at the device."""
        if asked.origin == "local" or self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put(asked)
            self._has_news.set()
        else:
            asked.reply(asked.answer(_too_many))

    def ask_locally(self, verb: str, payload: bytes) -> Response | None:
        """None if the agent ends first."""
        answers: queue.SimpleQueue[Response] = queue.SimpleQueue()
        self.put(Asked(verb, payload, "local", answers.put))
        while not self._closed:
            with suppress(queue.Empty):
                return answers.get(timeout=0.2)
        return None

    def close(self) -> None:
        self._closed = True

    def wait(self, timeout_s: float) -> None:
        """Until there is a request."""
        self._has_news.wait(timeout_s)

    def take(self) -> Iterator[Asked]:
        self._has_news.clear()
        with suppress(queue.Empty):
            for _ in range(self._waiting.qsize()):
                yield self._waiting.get_nowait()


def _too_many(*_: object) -> Response:
    raise PhonoscopeError("too many requests are waiting; ask again later")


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
            final_health=lambda: self._publication(health(), topics.HEALTH),
        )
        self.sender = OutboxSender(store, connector, f"phonoscope-{device}", presence)

    def _publication(self, payload: msgspec.Struct, *levels: str) -> Publication:
        name = topics.topic(self._device, *levels)
        return Publication(name, msgspec.json.encode(payload), retain=isinstance(payload, Health))

    def send(self, payload: msgspec.Struct, *levels: str) -> None:
        self.sender.notify(self._publication(payload, *levels))
        if self._home_assistant and isinstance(payload, Alert):
            self._home_assistant.note_unstored(payload)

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
                self.sender.notify(self._home_assistant.discovery(health.version))
                self._due_at = min(self._due_at, now + _DISCOVERY_S)
            self.sender.notify(self._home_assistant.alert(self._store))
            self.sender.notify(self._home_assistant.state(self._store, health))
        return greeting

    def show_change(self) -> None:
        """A new message changes what Home Assistant shows."""
        if self._home_assistant:
            self._condition = None
