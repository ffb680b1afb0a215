"""The fleet behind a broker: checks and stores what arrives, asks for what is missing, and
passes on requests."""

import logging
import queue
import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import get_args

import msgspec
from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.messages import Message, topics
from phonoscope.messages.protocol import Health, Request, Response, Verb
from phonoscope.monitor import payloads
from phonoscope.monitor.chasing import Replays, RollCall
from phonoscope.monitor.fleet import ANSWER_S, QUESTIONS, expiring
from phonoscope.monitor.payloads import SkippedError
from phonoscope.monitor.presence import Presence, Status
from phonoscope.mqtt.connection import BrokerError, Connection, Connector
from phonoscope.mqtt.sender import keep_connected
from phonoscope.store import Store, retention
from phonoscope.store.database import StoreError

log = logging.getLogger(__name__)

_STORED = ("result", "exam_summary", "alert")
_SESSION_S = 30 * 86_400  # persistent_client_expiration in deploy/mosquitto/mosquitto.conf
MOST_FILTERS = 50  # on one connection: the quota of AWS IoT Core
# The rest are chosen by hand, for the reasons given.
_BATCH = 500  # messages that share one sync to disk
_BEHIND = 200  # a batch this large means that the broker holds more
_IDLE_S = 0.05  # the longest that a request from the page waits to be sent
_SWEEP_S = 1.0  # between searches for gaps: under chasing.GRACE_S
_ECHO_S, _DEAF_S = 2.0, 7.0  # between echoes, and without one: two may be lost


def _subscriptions(devices: Iterable[str], *, wildcards: bool = True) -> list[tuple[str, int]]:
    """Only what is stored is queued while the monitor is away: stale health would crowd it out."""
    responses = (f"{topics.RESPONSE}/{verb}" for verb in (["+"] if wildcards else get_args(Verb)))
    passing = (topics.AVAILABILITY, topics.HEALTH, topics.PROFILE, *responses)
    return [
        (f"{topics.ROOT}/{device}/{rest}", int(rest in _STORED))
        for device in devices
        for rest in (*_STORED, *passing)
    ]


def _levels(devices: set[str]) -> set[str]:
    """Too many to name each are all subscribed to, and sifted here. The echo takes one filter."""
    return devices if 0 < len(_subscriptions(devices)) < MOST_FILTERS else {"+"}


@dataclass(frozen=True, slots=True)
class _Question:
    device: str
    verb: Verb
    request: Request
    answers: queue.SimpleQueue[Response | None] = field(default_factory=queue.SimpleQueue)
    """None says that the device has gone."""


class Subscriber:
    """One thread has the connection and does all the writing."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store, self._config = store, config
        self._connector = Connector(config.mqtt, default_username="monitor")
        self._devices = {topics.check_device_id(device) for device in config.monitor.devices}
        self.source = str(self._connector.address)
        self.skipped: Counter[str] = Counter()
        self._broker_fault: str | None = f"not yet connected to the broker {self.source}"
        self._store_fault: str | None = None
        self._presence = Presence()
        self._replays, self._roll_call = Replays(), RollCall()
        self._after_storing: list[Callable[[], object]] = []
        """So that a device is not confirmed, or its answer given, ahead of what it sent first."""
        self._heard_at = self._echo_at = 0.0
        self._is_deaf = False
        self._unsent: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._questions: dict[str | int | None, _Question] = {}
        self._sweep_at = self._retention_at = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def __enter__(self) -> "Subscriber":
        store = self._store
        name = store.fact("monitor") or f"phonoscope-monitor-{secrets.token_hex(6)}"
        store.set_fact("monitor", name)
        # A copy of the store must not take over its session.
        self._client_id = f"{name}-{store.path.stat().st_ino}"
        # The shipped access rules let a monitor, and no other user, both write and read this.
        self._echo = topics.topic(f"monitor-{name[-12:]}", topics.REQUEST, "echo")
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(ANSWER_S)

    @property
    def fault(self) -> str | None:
        deaf = (
            f"the broker {self.source} accepts this monitor, and passes nothing on to it; its "
            "access rules must let the monitor's user read phonoscope/# and send requests"
        )
        return self._store_fault or self._broker_fault or (deaf if self._is_deaf else None)

    def statuses(self) -> dict[str, Status]:
        return self._presence.statuses()

    def ask(self, device: str, verb: Verb, request: Request) -> Response:
        if self._broker_fault:
            raise PhonoscopeError(self._broker_fault)
        offline = PhonoscopeError(f"{device} is offline")
        if self.statuses().get(device, Status()).link == "offline":
            raise offline
        if verb not in QUESTIONS:
            status = self.ask(device, "status", Request())
            if not status.health:
                return replace(status, ok=False)
            request = expiring(request, status.health)
        transaction = secrets.token_hex(8)
        request = replace(request, transaction=transaction)
        question = self._questions[transaction] = _Question(device, verb, request)
        self._unsent.put(transaction)
        try:
            if (answer := question.answers.get(timeout=ANSWER_S)) is None:
                raise offline
            return answer
        except queue.Empty:
            self._presence.doubt(device)
            raise PhonoscopeError(f"{device} did not answer within {ANSWER_S} s") from None
        finally:
            del self._questions[transaction]

    def _run(self) -> None:
        connect = partial(
            Connection, self._connector, self._client_id, session_s=_SESSION_S, manual_ack=True
        )
        closing = self._closing
        for failure, _ in keep_connected(connect, self._serve, closing=closing, stop=closing):
            if str(failure) not in (self._broker_fault, self._store_fault):
                log.warning("%s", failure)
            self._broker_fault = str(failure)
            self._presence.doubt()
            if isinstance(failure, StoreError):  # unacknowledged, so the broker sends it again
                self._store_fault = str(failure)

    def _subscribe(self, connection: Connection) -> None:
        wildcards = connection.limits.wildcards
        if not (wanted := _levels(self._devices) if wildcards else self._devices):
            raise BrokerError(
                f"the broker {self.source} allows no wildcards; list the devices in monitor.devices"
            )
        filters = partial(_subscriptions, wildcards=wildcards)
        # The persistent session still has the devices that were followed before.
        for device in set((self._store.fact("monitor_devices") or "").split()) - wanted:
            connection.unsubscribe(name for name, _ in filters([device]))
        connection.subscribe(filters(wanted))
        while connection.pending_subscriptions:
            connection.poll(_IDLE_S)
        if connection.refused_subscriptions:
            raise BrokerError(
                f"the broker {self.source} refused to pass on results; check its access rules"
            )
        self._store.set_fact("monitor_devices", " ".join(sorted(wanted)))
        connection.subscribe([(self._echo, 0)])  # a broker may refuse this one, and do no harm

    def _serve(self, connection: Connection) -> None:
        self._subscribe(connection)
        self._roll_call, self._heard_at = RollCall(), time.monotonic()
        self._after_storing.clear()
        for device in self._devices or self._store.devices():  # a broker may retain nothing
            with suppress(PhonoscopeError):  # a store may hold an id that no topic can
                self._presence.expect(topics.check_device_id(device))
        self._broker_fault = None
        log.info("connected to the broker %s", self.source)
        while not self._closing.is_set():
            if arrived := connection.receive(_IDLE_S, _BATCH):
                with self._store.transaction():
                    self._store.receive(list(filter(None, map(self._read, arrived))))
                connection.acknowledge(arrived)
                for act in self._after_storing:
                    act()
                self._after_storing.clear()
                self._store_fault, self._heard_at = None, time.monotonic()
            while not self._unsent.empty():
                if question := self._questions.get(self._unsent.get()):
                    _send(connection, question.device, question.verb, question.request)
            if len(arrived) >= _BEHIND:
                self._sweep_at = time.monotonic() + _SWEEP_S
            self._sweep(connection, time.monotonic())
        connection.close(goodbye=True)

    def _sweep(self, connection: Connection, now: float) -> None:
        if now >= self._retention_at:
            self._retention_at = now + retention.INTERVAL_S
            retention.enforce(self._store, self._config.store, has_broker=True)
        if now >= self._sweep_at:
            self._sweep_at = now + _SWEEP_S
            statuses = self.statuses()
            online = {device for device, status in statuses.items() if status.current}
            for device, request in self._replays.due(self._store.gap_tracker.gaps(), online, now):
                _send(connection, device, "replay", request)
            for device in self._roll_call.due(statuses, now):
                _send(connection, device, "status", Request())
            self._listen_for_echo(connection, now, hears_devices=bool(online))

    def _listen_for_echo(self, connection: Connection, now: float, *, hears_devices: bool) -> None:
        """Mosquitto grants a subscription that its access rules deny, and then sends nothing."""
        if hears_devices:
            self._heard_at = now
        elif now >= self._echo_at:
            self._echo_at = now + _ECHO_S
            connection.send_once(self._echo, b"")
        was_deaf, self._is_deaf = self._is_deaf, now - self._heard_at > _DEAF_S
        if self._is_deaf and not was_deaf:
            log.warning("%s", self.fault)

    def _read(self, arrived: MQTTMessage) -> Message | None:
        """Returns what is to be stored, and acts on the rest."""
        payload = bytes(arrived.payload)
        try:
            device, kind = topics.split(arrived.topic) or ("", "")
            if not device:
                raise SkippedError("malformed")
            if kind.startswith(topics.REQUEST) or (self._devices and device not in self._devices):
                return None
            if kind in _STORED:
                return payloads.read_message(device, kind, payload)
            self._after_storing.append(self._news(device, kind, payload, retained=arrived.retain))
        except SkippedError as cause:
            self.skipped[str(cause)] += 1
            if (count := self.skipped[str(cause)]).bit_count() == 1:  # ever more rarely
                log.warning(
                    "skipped a message on %.200r: %s (%d so far)", arrived.topic, cause, count
                )
        return None

    def _news(
        self, device: str, kind: str, payload: bytes, *, retained: bool
    ) -> Callable[[], object]:
        presence = self._presence
        if kind.startswith(topics.RESPONSE):
            response = payloads.read_response(device, payload)
            if replayed := response.replayed:
                for first, last in replayed.gone:
                    self._store.gap_tracker.settle(device, replayed.stream, first, last)
            self._expect_messages(response.health)
            return partial(self._take_response, device, response, retained=retained)
        if kind == topics.PROFILE:
            return partial(presence.hear_profile, payloads.read_profile(device, payload))
        if not payload:  # a retained topic was cleared
            return partial(presence.forget, device)
        if kind == topics.HEALTH:
            health = payloads.read_health(device, payload)
            self._expect_messages(health)
            return partial(presence.recall if retained else presence.hear, health)
        return partial(self._take_availability, device, online=payloads.read_availability(payload))

    def _take_availability(self, device: str, *, online: bool) -> None:
        self._presence.set_availability(device, online=online)
        # An action waits on, since it may yet be carried out until it expires.
        for question in [] if online else list(self._questions.values()):
            if question.device == device and question.verb in QUESTIONS:
                question.answers.put(None)

    def _expect_messages(self, health: Health | None) -> None:
        if health and health.stream:
            self._store.gap_tracker.expect(health.device, health.stream, health.sequence)

    def _take_response(self, device: str, response: Response, *, retained: bool) -> None:
        if response.health and not retained:
            self._presence.hear(response.health)
        question = self._questions.get(response.transaction)
        if question and question.device == device:
            question.answers.put(response)


def _send(connection: Connection, device: str, verb: Verb, request: Request) -> None:
    """At QoS 0, since a request is worthless later."""
    connection.send_once(topics.topic(device, topics.REQUEST, verb), msgspec.json.encode(request))
