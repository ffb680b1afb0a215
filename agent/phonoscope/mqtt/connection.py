"""One connection to a broker, driven by one thread. It verifies the broker, and sends nothing in
the clear beyond this machine.

A client is never reused: paho would send its queue again, with messages erased meanwhile.
"""

import ipaddress
import os
import select
import socket
import ssl
import stat
import time
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from phonoscope.config import MqttConfig
from phonoscope.core import PhonoscopeError
from phonoscope.mqtt.limits import Limits, trim

T = TypeVar("T")

PASSWORD_VARIABLE = "PHONOSCOPE_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}  # as registered with IANA
_BAD_LOGIN = (0x86, 0x87)  # MQTT 5, section 3.2.2.2: bad user name or password, not authorized
_REFUSAL_FIXES = {
    0x84: "; try mqtt.protocol: 3.1.1",
    0x85: "; on MQTT 3.1.1, that can mean that mqtt.keepalive_s is over the broker's limit",
}
_LONGEST_PASSWORD = 4096  # chosen by hand: a longer file is surely the wrong one
_FILTERS_A_PACKET = 8  # AWS IoT Core's quota, which it does not announce
_NEW_CERTIFICATES = "make new ones with deploy/mosquitto/make-certificate.sh"
# By the X509_V_ERR codes of OpenSSL's x509_vfy.h.
_CERTIFICATE_FIXES: dict[Container[int], str] = {
    (9, 10): "check this device's clock, and then the dates of the certificate and its authority",
    (62, 64): "give mqtt.broker by a name that its certificate lists",
    (92,): (
        "its authority was made without keyUsage=keyCertSign, as `man mosquitto-tls` shows, and "
        f"Python 3.13 and later require that; {_NEW_CERTIFICATES}"
    ),
    range(78, 95): (
        "it or its authority breaks a rule of RFC 5280, which Python 3.13 and later enforce; "
        f"{_NEW_CERTIFICATES}"
    ),
}


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    tls: bool

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def is_loopback(host: str) -> bool:
    """By its spelling alone: a name may resolve to anything tomorrow."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def broker_address(config: MqttConfig) -> Address:
    """Refuses what is unsafe without touching the network. No message repeats the URL."""
    url = (config.broker or "").strip()
    if "@" in url:
        raise PhonoscopeError(
            "the broker's URL must hold no login, since other users can see it; "
            f"set mqtt.username, and mqtt.password_file or ${PASSWORD_VARIABLE}"
        )
    try:
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
        host.encode("idna")
        if not host or port == 0 or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError
        usual_port = _PORTS[parts.scheme]
        address = Address(host, port or usual_port, parts.scheme == "mqtts")
    except (ValueError, KeyError):
        raise PhonoscopeError(
            "the broker must be given as mqtts://HOST:PORT, or as mqtt://localhost:PORT"
        ) from None
    allowed = [name.strip("[] ").lower() for name in config.allow_plaintext]
    if not (address.tls or is_loopback(host) or host in allowed):
        raise PhonoscopeError(
            f"{address} would send health data in plain text; use mqtts://, "
            f"or list {host} under mqtt.allow_plaintext in the config"
        )
    if not address.tls and (config.ca_file or config.cert_file):
        raise PhonoscopeError(f"certificates are set, but {address} has no TLS; use mqtts://")
    return address


def _unreadable(error: OSError, *names: str | None) -> str:
    """Names a group that is missing: a container's user has none of its host's."""
    for name in filter(None, names if isinstance(error, PermissionError) else ()):
        with suppress(OSError):
            status = Path(name).expanduser().stat()
            is_for_group = status.st_mode & (stat.S_IRGRP | stat.S_IROTH) == stat.S_IRGRP
            if is_for_group and (group := status.st_gid) not in (os.getegid(), *os.getgroups()):
                return (
                    f"cannot be read: only its owner and group {group} may; join that group, in a "
                    f"container with `--group-add {group}`, as deploy/container.sh does"
                )
    return f"cannot be read: {error.strerror}"


def read_password(
    file: str | None, variable: str, *, setting: str, trim: bool = False
) -> bytes | None:
    """From the file that `setting` names, or else from the environment's `variable`."""
    if not file:
        return os.fsencode(os.environ.get(variable, "")) or None
    try:
        text = Path(file).expanduser().read_text("utf-8-sig")
    except OSError as error:
        raise PhonoscopeError(f"{setting} {_unreadable(error, file)}") from None
    except UnicodeError:
        raise PhonoscopeError(f"{setting} is not UTF-8 text; save it as that") from None
    text = text.strip() if trim else text.rstrip("\n")
    if not text or "\n" in text or len(text) > _LONGEST_PASSWORD:
        raise PhonoscopeError(f"{setting} must hold the password alone, on one line")
    return text.encode()


def _tls(config: MqttConfig) -> ssl.SSLContext:
    def path(name: str | None) -> str | None:
        return str(Path(name).expanduser()) if name else None

    if config.key_file and not config.cert_file:
        raise PhonoscopeError("mqtt.key_file needs mqtt.cert_file")
    keys = f"mqtt.ca_file {config.ca_file}"
    try:
        context = ssl.create_default_context(cafile=path(config.ca_file))
        if certificate := path(config.cert_file):
            keys = f"mqtt.cert_file {config.cert_file} with its key"
            # Without a password OpenSSL would ask for one, and a service would hang.
            context.load_cert_chain(certificate, path(config.key_file), password="")
    except ssl.SSLError as error:
        raise PhonoscopeError(
            f"{keys} is not usable ({error.reason or 'not PEM'}); it must be unencrypted PEM"
        ) from None
    except OSError as error:
        cause = _unreadable(error, config.ca_file, config.cert_file, config.key_file)
        raise PhonoscopeError(f"{keys} {cause}") from None
    return context


class Connector:
    """Checks the settings once, and then makes any number of clients."""

    def __init__(self, config: MqttConfig, *, default_username: str) -> None:
        self.config = config
        self.address = broker_address(config)
        self._context = _tls(config) if self.address.tls else None
        self._password = read_password(
            config.password_file, PASSWORD_VARIABLE, setting="mqtt.password_file"
        )
        self._username = config.username or (default_username if self._password else None)

    def client(self, client_id: str, *, session_s: int = 0, manual_ack: bool = False) -> Client:
        """Set its callbacks, then call `reconnect()` or `loop_start()`: it has not connected.

        For `session_s` after a disconnection, the broker keeps what the client subscribed to.
        """
        old = self.config.protocol == "3.1.1"
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=not session_s if old else None,
            protocol=MQTTProtocolVersion.MQTTv311 if old else MQTTProtocolVersion.MQTTv5,
            manual_ack=manual_ack,
        )
        if self._context:
            client.tls_set_context(self._context)
        if self._username:
            client.username_pw_set(self._username, self._password)  # type: ignore[arg-type]
        client.reconnect_delay_set(1, 30)
        host, port, keepalive = self.address.host, self.address.port, self.config.keepalive_s
        if old:
            client.connect_async(host, port, keepalive)
        else:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = session_s
            client.connect_async(
                host, port, keepalive, clean_start=not session_s, properties=properties
            )
        return client

    def explain(self, cause: OSError | ReasonCode | None) -> str:
        """Why a connection failed: what `reconnect()` raised, or the broker's refusal."""
        if isinstance(cause, ssl.SSLCertVerificationError):
            fix = next(
                (fix for codes, fix in _CERTIFICATE_FIXES.items() if cause.verify_code in codes),
                "set mqtt.ca_file to the certificate of the authority that signed it",
            )
            why = (
                f"has a certificate that is not trusted ({cause.verify_message.rstrip('.')}); {fix}"
            )
        elif isinstance(cause, socket.gaierror):
            why = "has a name that cannot be found; check its spelling and the network"
        elif isinstance(cause, ReasonCode) and cause.value in _BAD_LOGIN:
            why = f"refused the login ({cause}); check the user name and the password"
        elif isinstance(cause, ReasonCode):
            why = f"refused the connection ({cause}){_REFUSAL_FIXES.get(cause.value, '')}"
        elif isinstance(cause, TimeoutError):
            why = "does not answer"
        elif cause is None or isinstance(cause, ssl.SSLError | ConnectionResetError):
            detail = f" ({cause.reason})" if isinstance(cause, ssl.SSLError) else ""
            why = f"closed the connection{detail}; " + (
                "it may not speak TLS on this port, or may want another client certificate "
                "(mqtt.cert_file)"
                if self.address.tls
                else "it may want TLS (mqtts://)"
            )
        else:
            why = f"cannot be reached ({cause.strerror or cause})"
        return f"the broker {self.address} {why}"


class BrokerError(Exception):
    """The connection is over. The message names the cause."""


class RefusedError(BrokerError):
    """The broker was reached, and turned the client away, with a reason code or without a word."""

    def __init__(self, text: str, code: int | None) -> None:
        super().__init__(text)
        self.code = code


@dataclass(frozen=True, slots=True)
class Publication:
    topic: str
    payload: bytes
    retain: bool = False
    position: int | None = None
    """Of a message in the outbox."""
    shrink: Callable[[bytes, int], list[bytes]] = trim
    """Gives the payloads that stand in for one that is over so many bytes."""


@dataclass(frozen=True, slots=True)
class Answer:
    publication: Publication
    refusal: ReasonCode | None


def _packets(filters: Sequence[T]) -> list[list[T]]:
    starts = range(0, len(filters), _FILTERS_A_PACKET)
    return [list(filters[start : start + _FILTERS_A_PACKET]) for start in starts]


class Connection:
    def __init__(
        self,
        connector: Connector,
        client_id: str,
        *,
        will: Publication | None = None,
        on_message: Callable[[MQTTMessage], None] | None = None,
        session_s: int = 0,
        manual_ack: bool = False,
        limits: Limits | None = None,
    ) -> None:
        """Without `on_message`, messages wait for `receive`. With `manual_ack`, the broker keeps
        each until `acknowledge`. The session persists for `session_s` after the connection."""
        self.limits = limits or Limits()
        """Those that were known beforehand and, once it is open, those that were announced."""
        self._connector, self.address = connector, connector.address
        self._arrived: list[MQTTMessage] = []
        self.pending_subscriptions = 0
        self.unanswered: dict[int, Publication] = {}
        self.refused_subscriptions = False
        self._answers: list[Answer] = []
        self._answered_at = 0.0
        self.accepted = False
        self._cause: OSError | ReasonCode | None = None
        self._socket_error = ""
        self._client = client = connector.client(
            client_id, session_s=session_s, manual_ack=manual_ack
        )
        if will:
            retain = will.retain and self.limits.retain
            client.will_set(will.topic, will.payload, self.limits.qos, retain)
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = self._on_unsubscribe
        client.on_log = self._on_log
        deliver = on_message or self._arrived.append
        client.on_message = lambda _client, _data, message: deliver(message)

    def open(self) -> None:
        if self.accepted:
            return
        try:
            self._client.reconnect()
        except OSError as error:
            raise BrokerError(self._connector.explain(error)) from error
        while not self.accepted:  # paho gives up after the keep-alive time
            self.poll(0.1)

    def subscribe(self, filters: Sequence[tuple[str, int]]) -> None:
        """Each with its QoS."""
        self.pending_subscriptions += len(filters)
        for some in _packets(filters):
            self._client.subscribe(some)

    def unsubscribe(self, filters: Iterable[str]) -> None:
        for some in _packets(list(filters)):
            self._client.unsubscribe(some)

    def receive(self, timeout_s: float, most: int) -> list[MQTTMessage]:
        """What has arrived, up to about `most` messages. It waits only if there is none."""
        self.poll(0 if self._arrived else timeout_s)
        count = 0
        while count < len(self._arrived) < most:
            count = len(self._arrived)
            self.poll(0)
        arrived = self._arrived.copy()
        self._arrived.clear()
        return arrived

    def acknowledge(self, arrived: Iterable[MQTTMessage]) -> None:
        for message in arrived:
            self._client.ack(message.mid, message.qos)

    def send_once(self, topic: str, payload: bytes) -> None:
        """At QoS 0, which gets no answer."""
        self._client.publish(topic, payload)

    def send(self, publication: Publication) -> None:
        if not self.unanswered:
            self._answered_at = time.monotonic()
        name, qos = publication.topic, self.limits.qos
        retain = publication.retain and self.limits.retain
        mid = self._client.publish(name, publication.payload, qos, retain).mid
        if not qos:  # a broker reads in order, so its answer to this shows that it has the message
            mid = self._client.unsubscribe(name)[1] or mid
        self.unanswered[mid] = publication

    def poll(self, timeout_s: float) -> list[Answer]:
        """The acknowledgements and refusals that arrive within the time."""
        failed = self._client.loop(timeout_s) or self._client.socket() is None
        answers, self._answers = self._answers, []
        if answers:  # a failure shows again at the next call
            return answers
        if failed and self.accepted:
            why = "it does not answer" if isinstance(self._cause, TimeoutError) else self._cause
            raise BrokerError(f"lost the broker {self.address}" + (f": {why}" if why else ""))
        if failed:
            text = self._connector.explain(cause := self._cause) + self._socket_error
            if isinstance(cause, TimeoutError):
                raise BrokerError(text)
            raise RefusedError(text, cause.value if isinstance(cause, ReasonCode) else None)
        waited_s = time.monotonic() - self._answered_at
        if self.unanswered and waited_s > 2 * self._connector.config.keepalive_s:
            raise BrokerError(f"lost the broker {self.address}: it acknowledges nothing")
        return []

    def rest(self, wake: socket.socket, longest_s: float) -> None:
        """Until the broker sends something, `wake` can be read, or a ping may be due."""
        link = self._client.socket()
        decrypted = isinstance(link, ssl.SSLSocket) and link.pending()
        if link and not (decrypted or self._client.want_write()):
            timeout_s = min(longest_s, self._client.keepalive / 4 or longest_s)
            select.select([link, wake], [], [], timeout_s)

    def close(self, *, goodbye: bool = True) -> None:
        """Without a goodbye, the broker publishes the will."""
        if goodbye:
            self._client.disconnect()
        if connection := self._client.socket():
            connection.close()

    def _on_connect(
        self, _client: Client, _data: Any, _flags: Any, code: ReasonCode, properties: Any
    ) -> None:
        self.accepted = not code.is_failure
        self.limits = self.limits.with_announced(properties)
        self._cause = code if code.is_failure else None

    def _on_disconnect(
        self, _client: Client, _data: Any, flags: Any, code: ReasonCode, _: Any
    ) -> None:
        if flags.is_disconnect_packet_from_server:
            self._cause = code
        elif code == "Keep alive timeout":
            self._cause = TimeoutError()

    def _on_publish(self, _client: Client, _data: Any, mid: int, code: ReasonCode, _: Any) -> None:
        if self.limits.qos:  # at QoS 0, paho calls this once the message is written
            self._answer(mid, code if code.is_failure else None)

    def _on_unsubscribe(self, _client: Client, _data: Any, mid: int, _codes: Any, _: Any) -> None:
        self._answer(mid, None)

    def _answer(self, mid: int, refusal: ReasonCode | None) -> None:
        if publication := self.unanswered.pop(mid, None):
            self._answered_at = time.monotonic()
            self._answers.append(Answer(publication, refusal))

    def _on_subscribe(
        self, _client: Client, _data: Any, _mid: int, codes: list[ReasonCode], _: Any
    ) -> None:
        self.pending_subscriptions -= len(codes)
        self.refused_subscriptions |= any(code.is_failure for code in codes)

    def _on_log(self, _client: Client, _data: Any, level: int, text: str) -> None:
        """TLS 1.3 refuses a client's certificate after the handshake, and paho only logs that."""
        if level == MQTT_LOG_ERR and "[SSL" in text:
            self._socket_error = f" {text[text.index('[SSL') :]}"
