"""Empties the outbox into a broker, on a thread of its own, and reconnects for ever."""

import logging
import random
import socket
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from dataclasses import replace as with_fields
from typing import get_args

from msgspec.structs import replace
from paho.mqtt.client import MQTTMessage

from phonoscope.messages import encode, topics
from phonoscope.messages.protocol import Verb
from phonoscope.mqtt.connection import Answer, BrokerError, Connection, Connector, Publication
from phonoscope.mqtt.negotiation import negotiate
from phonoscope.store import Store, type_of
from phonoscope.store.database import StoreDamagedError, StoreError
from phonoscope.store.outbox import Waiting

log = logging.getLogger(__name__)

# These are chosen by hand, for the reasons given.
LATE_AFTER_S = 30  # well above normal delivery, so that `late` means an outage
PATIENCE_S = 4  # the longest that a silent broker holds up the end of a command
_WINDOW = 10  # sent and not yet acknowledged: the most that an alert can find ahead of it
_POLL_S = 0.1  # too short for anyone to notice
_REST_S = 2.0  # the longest that another process's message waits in the outbox
_RETRY_S = (0.5, 15.0)  # quick after a blip, and back within seconds after a long outage
_STEADY_S = 5  # two clients with one id drop each other sooner than this
_REFUSED_RETRY_S = 30  # only a person can mend an access rule
_MOST_NOTICES = 200  # bounds memory during an outage


def keep_connected(
    connect: Callable[[], Connection],
    serve: Callable[[Connection], None],
    *,
    closing: threading.Event,
    stop: threading.Event,
) -> Iterator[tuple[Exception, int]]:
    """Reconnects with exponential backoff until `serve` returns, or `stop` is set.

    It yields each failure, and how many connections in a row were accepted but soon lost.
    `closing` ends the wait, and makes the next try the last, unless that is the first to be cut
    short: it may have run into a limit that the one after it will find.
    """
    delay_s, cut_short = _RETRY_S[0], 0
    while not stop.is_set():
        last_try, began, connection = closing.is_set(), time.monotonic(), None
        failure: Exception
        try:
            connection = connect()
            connection.open()
            serve(connection)
            return
        except (BrokerError, StoreError) as error:
            failure = error
        except Exception as error:  # such as paho's, on a peer that does not speak MQTT
            failure = BrokerError(f"the link to the broker failed: {error!r}")
        finally:
            if connection:
                connection.close(goodbye=False)
        accepted = connection is not None and connection.accepted
        steady = accepted and time.monotonic() - began > _STEADY_S
        delay_s = _RETRY_S[0] if steady else min(2 * delay_s, _RETRY_S[1])
        cut_short = cut_short + 1 if accepted and not steady else 0
        yield failure, cut_short
        if last_try and cut_short != 1:
            return
        # The jitter keeps a ward from reconnecting in step.
        closing.wait(delay_s * random.uniform(0.5, 1))


def subscribe_to(connection: Connection, filters: Iterable[str]) -> None:
    """Where the broker takes no wildcard, a last `+` stands for each verb."""
    if not connection.limits.wildcards:
        filters = dict.fromkeys(f.replace("+", verb) for f in filters for verb in get_args(Verb))
    connection.subscribe([(name, 1) for name in filters])


@dataclass(frozen=True, slots=True)
class Presence:
    """What an agent adds to a sender. The calls come on the sender's thread, and must not block."""

    device: str
    subscriptions: Sequence[str]
    on_connect: Callable[[], None]
    on_message: Callable[[MQTTMessage], None]
    final_health: Callable[[], Publication]

    def availability(self, state: str) -> Publication:
        return Publication(topics.topic(self.device, topics.AVAILABILITY), state.encode(), True)


class OutboxSender:
    def __init__(
        self,
        store: Store,
        connector: Connector,
        client_id: str,
        presence: Presence | None = None,
        *,
        device: str | None = None,
    ) -> None:
        self._device = store.device_id(presence.device if presence else device)
        self._store, self._connector, self._presence = store, connector, presence
        self._client_id = client_id
        self.damage: StoreDamagedError | None = None
        self._outage: str | None = None
        self._refusals: dict[str, tuple[float, str]] = {}
        self._notices: deque[Publication] = deque(maxlen=_MOST_NOTICES)
        self._streamed: deque[Publication] = deque(maxlen=_MOST_NOTICES)
        self._replays: OrderedDict[int, None] = OrderedDict()
        self._acknowledged: set[int] = set()
        self._passed_over: set[int] = set()
        self._trimmed: set[str] = set()
        self._connection: Connection | None = None
        self._doubted_bytes = 0
        self._exhausted: object = None
        self._recorded_at = 0.0
        self._late_up_to = store.outbox.newest()
        self._progress_at = 0.0
        self._closing, self._abandoned = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)
        self._wake_reader, self._wake_writer = socket.socketpair()
        for end in (self._wake_reader, self._wake_writer):
            end.setblocking(False)

    def start(self) -> None:
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def fault(self) -> str | None:
        return self._outage or next((text for _, text in list(self._refusals.values())), None)

    def wake(self) -> None:
        """There may be something new to send."""
        with suppress(OSError):  # it has been woken already, or the sender is closed
            self._wake_writer.send(b".")

    def notify(self, publication: Publication) -> None:
        """For what is worthless later. It goes ahead of the outbox, or not at all."""
        self._notices.append(publication)
        self.wake()

    def stream(self, publication: Publication) -> None:
        """At QoS 0, and only while there is a connection. It displaces nothing else."""
        if not self._outage:
            self._streamed.append(publication)
            self.wake()

    def replay(self, positions: Iterable[int]) -> None:
        for position in positions:
            self._replays[position] = None
        self.wake()

    def close(self, *, drain: bool = True) -> None:
        """Waits while the broker keeps answering or, without `drain`, a few seconds at most."""
        began = self._progress_at = time.monotonic()
        self._closing.set()
        self.wake()
        while self.is_alive:
            if time.monotonic() - (self._progress_at if drain else began) > PATIENCE_S:
                if self._progress_at == began:
                    self._report(self._connector.explain(TimeoutError()))
                break
            self._thread.join(_POLL_S)
        self._abandoned.set()
        self._thread.join(3 * _POLL_S)
        self._wake_writer.close()
        self._wake_reader.close()

    def _report(self, outage: str | None) -> None:
        if outage and outage != self._outage:
            log.warning("%s", outage)
        self._outage = outage

    def _connect(self) -> Connection:
        presence, last = self._presence, self._connection
        # The last connection may have ended over the size of a message.
        sizes = [len(sent.payload) for sent in last.unanswered.values()] if last else []
        doubted = max([self._doubted_bytes, *sizes])
        connection = self._connection = negotiate(
            self._connector,
            self._client_id,
            self._device,
            will=presence.availability(topics.OFFLINE) if presence else None,
            on_message=presence.on_message if presence else None,
            doubted_bytes=doubted,
        )
        self._doubted_bytes = doubted if connection.limits.payload_bytes < doubted else 0
        return connection

    def _run(self) -> None:
        for failure, cut_short in keep_connected(
            self._connect, self._serve, closing=self._closing, stop=self._abandoned
        ):
            if isinstance(failure, StoreDamagedError):
                self.damage = failure
                return
            self._report(str(failure))
            if cut_short == 3:
                log.warning("the broker keeps dropping this device; does another have its id?")

    def _serve(self, connection: Connection) -> None:
        self._progress_at = time.monotonic()
        if self._outage:
            self._late_up_to = self._store.outbox.newest()
            self._notices.clear()
            self._streamed.clear()
        log.info("connected to the broker %s", self._connector.address)
        self._report(None)
        self._refusals.clear()
        self._passed_over.clear()
        if presence := self._presence:
            subscribe_to(connection, presence.subscriptions)
            connection.send(presence.availability(topics.ONLINE))
            presence.on_connect()
        while not self._abandoned.is_set():
            closing = self._closing.is_set()
            self._fill(connection)
            if closing and not connection.unanswered:
                self._leave(connection)
                break
            if is_idle := not (connection.unanswered or self._acknowledged):
                connection.rest(self._wake_reader, _REST_S)
                with suppress(BlockingIOError):
                    self._wake_reader.recv(4096)
            self._take(connection.poll(0 if is_idle else _POLL_S))
            self._record(urgently=False)
            if connection.refused_subscriptions:
                connection.refused_subscriptions = False
                self._refuse("", "to pass on requests")
        self._record(urgently=True)

    def _leave(self, connection: Connection) -> None:
        self._record(urgently=True)
        if presence := self._presence:
            last_words = self._fitted(connection, presence.final_health())
            for publication in (*last_words, presence.availability(topics.OFFLINE)):
                connection.send(publication)
                while connection.unanswered and not self._abandoned.is_set():
                    connection.poll(_POLL_S)
        connection.close(goodbye=not connection.unanswered)

    def _fill(self, connection: Connection) -> None:
        def room() -> int:
            return min(_WINDOW, connection.limits.in_flight) - len(connection.unanswered)

        while self._notices and room() > 0:
            self._send_notice(connection, self._notices.popleft())
        while waiting := self._next_waiting(connection, room()):
            for each in waiting:
                late = each.position <= self._late_up_to
                late |= time.time() - each.queued > LATE_AFTER_S
                self._send_stored(connection, each.position, late=late, from_outbox=True)
        while self._replays and room() > 0:
            position, _ = self._replays.popitem(last=False)
            self._send_stored(connection, position, late=True, from_outbox=False)
        while self._streamed:
            for passing in self._fitted(connection, self._streamed.popleft()):
                connection.send_once(passing.topic, passing.payload)

    def _send_notice(self, connection: Connection, notice: Publication) -> None:
        if parts := self._fitted(connection, notice):
            connection.send(parts[0])
            self._notices.extendleft(reversed(parts[1:]))
        if self._presence and notice.retain and not connection.limits.retain:
            # Without retention, a subscriber that came later learns this only from a repeat.
            online = self._presence.availability(topics.ONLINE)
            self._notices.appendleft(with_fields(online, retain=False))

    def _fitted(self, connection: Connection, publication: Publication) -> list[Publication]:
        name, room = publication.topic, connection.limits.room(publication.topic)
        if len(publication.payload) <= room:
            return [publication]
        payloads = publication.shrink(publication.payload, room)
        limit = f"the broker {connection.address} takes only {room} bytes on {name}"
        if not payloads:
            text = f"{limit}, too few for a message; raise its limit"
            key = "size" if publication.position else name  # a fault for as long as it waits
            if key not in self._refusals:
                log.warning("%s", text)
            self._refusals[key] = (0.0, text)
        elif name not in self._trimmed:
            self._trimmed.add(name)
            log.warning("%s, so larger messages are cut down", limit)
        return [with_fields(publication, payload=payload) for payload in payloads]

    def _next_waiting(self, connection: Connection, count: int) -> list[Waiting]:
        now, outbox = time.monotonic(), self._store.outbox
        refused = [name for name, (until, _) in self._refusals.items() if until > now]
        situation = (connection, outbox.newest(), refused)
        if count <= 0 or situation == self._exhausted:  # a refused backlog is not read in a loop
            return []
        on_the_way = {sent.position for sent in connection.unanswered.values() if sent.position}
        found = outbox.next(
            count,
            but_positions=on_the_way | self._acknowledged | self._passed_over,
            but_topics=refused,
        )
        self._exhausted = None if found else situation
        return found

    def _send_stored(
        self, connection: Connection, position: int, *, late: bool, from_outbox: bool
    ) -> None:
        fitted = []
        if (message := self._store.at(position)) and message.device:  # unless erased just now
            payload = encode(replace(message, late=late or message.late))
            name = topics.topic(message.device, type_of(message))
            whole = Publication(name, payload, position=position if from_outbox else None)
            fitted = self._fitted(connection, whole)
        if fitted:
            connection.send(*fitted)
        elif from_outbox:  # it waits for another connection, and the others go past it
            self._passed_over.add(position)

    def _take(self, answers: list[Answer]) -> None:
        for answer in answers:
            self._progress_at, name = time.monotonic(), answer.publication.topic
            if answer.refusal is not None:
                self._refuse(name, f"a publish to {name} ({answer.refusal})")
                continue
            self._refusals.pop(name, None)
            if answer.publication.position:
                self._acknowledged.add(answer.publication.position)

    def _refuse(self, topic: str, what: str) -> None:
        """Only that topic is held back, so that a rule against results stops no alert."""
        text = f"the broker {self._connector.address} refused {what}; check its access rules"
        if topic not in self._refusals:
            log.warning("%s", text)
        self._refusals[topic] = (time.monotonic() + _REFUSED_RETRY_S, text)

    def _record(self, *, urgently: bool) -> None:
        """In batches, since each costs a sync. A crash before that only causes repeats."""
        now = time.monotonic()
        if not self._acknowledged or (not urgently and now < self._recorded_at + 0.25):
            return
        try:
            self._store.outbox.delivered(self._acknowledged)
        except StoreDamagedError:
            raise
        except StoreError:  # a full disk: remember them, so that they are not sent in a loop
            self._recorded_at = now + 1
        else:
            self._acknowledged.clear()
            self._recorded_at = now
