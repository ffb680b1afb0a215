"""One connection to a broker, driven by one thread.

A client is never reused: paho would send its queue again, with messages erased meanwhile.
"""

import select
import socket
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from phonoscope.delivery.client import Connector


class BrokerError(Exception):
    """The connection is over. The message names the cause."""


@dataclass(frozen=True, slots=True)
class Publication:
    topic: str
    payload: bytes
    retain: bool = False
    position: int | None = None
    """Of a message in the outbox."""


@dataclass(frozen=True, slots=True)
class Answer:
    publication: Publication
    refusal: ReasonCode | None


class Connection:
    def __init__(
        self,
        connector: Connector,
        client_id: str,
        *,
        will: Publication | None,
        on_message: Callable[[MQTTMessage], None],
    ) -> None:
        self._connector = connector
        self.unanswered: dict[int, Publication] = {}
        self.refused_subscriptions = False
        self._answers: list[Answer] = []
        self._answered_at = 0.0
        self.accepted = False
        self._cause: OSError | ReasonCode | None = None
        self._socket_error = ""
        self._client = client = connector.client(client_id)
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retain)
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_subscribe = self._on_subscribe
        client.on_log = self._on_log
        client.on_message = lambda _client, _data, message: on_message(message)

    def open(self) -> None:
        try:
            self._client.reconnect()
        except OSError as error:
            raise BrokerError(self._connector.explain(error)) from error
        while not self.accepted:  # paho gives up after the keep-alive time
            self.poll(0.1)

    def subscribe(self, filters: Sequence[str]) -> None:
        self._client.subscribe([(name, 1) for name in filters])

    def send(self, publication: Publication) -> None:
        if not self.unanswered:
            self._answered_at = time.monotonic()
        sent = self._client.publish(publication.topic, publication.payload, 1, publication.retain)
        self.unanswered[sent.mid] = publication

    def poll(self, timeout_s: float) -> list[Answer]:
        """The acknowledgements and refusals that arrive within the time."""
        failed = self._client.loop(timeout_s) or self._client.socket() is None
        answers, self._answers = self._answers, []
        if answers:  # a failure shows again at the next call
            return answers
        address = self._connector.address
        if failed and self.accepted:
            why = "it does not answer" if isinstance(self._cause, TimeoutError) else self._cause
            raise BrokerError(f"lost the broker {address}" + (f": {why}" if why else ""))
        if failed:
            raise BrokerError(self._connector.explain(self._cause) + self._socket_error)
        waited_s = time.monotonic() - self._answered_at
        if self.unanswered and waited_s > 2 * self._connector.config.keepalive_s:
            raise BrokerError(f"lost the broker {address}: it acknowledges nothing")
        return []

    def rest(self, alarm: socket.socket, longest_s: float) -> None:
        """Until the broker sends something, `alarm` can be read, or a ping may be due."""
        link = self._client.socket()
        decrypted = isinstance(link, ssl.SSLSocket) and link.pending()
        if link and not (decrypted or self._client.want_write()):
            timeout_s = min(longest_s, self._connector.config.keepalive_s / 4)
            select.select([link, alarm], [], [], timeout_s)

    def close(self, *, goodbye: bool) -> None:
        """Without a goodbye, the broker publishes the will."""
        if goodbye:
            self._client.disconnect()
        if connection := self._client.socket():
            connection.close()

    def _on_connect(
        self, _client: Client, _data: Any, _flags: Any, code: ReasonCode, _: Any
    ) -> None:
        self.accepted = not code.is_failure
        self._cause = code if code.is_failure else None

    def _on_disconnect(
        self, _client: Client, _data: Any, flags: Any, code: ReasonCode, _: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self._cause = code
        elif code == "Keep alive timeout":
            self._cause = TimeoutError()

    def _on_publish(self, _client: Client, _data: Any, mid: int, code: ReasonCode, _: Any) -> None:
        self._answered_at = time.monotonic()
        self._answers.append(Answer(self.unanswered.pop(mid), code if code.is_failure else None))

    def _on_subscribe(
        self, _client: Client, _data: Any, _mid: int, codes: list[ReasonCode], _: Any
    ) -> None:
        self.refused_subscriptions = any(code.is_failure for code in codes)

    def _on_log(self, _client: Client, _data: Any, level: int, text: str) -> None:
        """TLS 1.3 refuses a client's certificate after the handshake, and paho only logs that."""
        if level == MQTT_LOG_ERR and "[SSL" in text:
            self._socket_error = f" {text[text.index('[SSL') :]}"
