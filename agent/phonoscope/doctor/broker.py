"""Does with the broker what the agent does, on a topic that nobody acts on."""

import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace as with_fields

from msgspec.structs import replace

from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.device.state import state_directory
from phonoscope.doctor.checks import Check, Status
from phonoscope.messages import topics
from phonoscope.mqtt.connection import BrokerError, Connection, Connector
from phonoscope.mqtt.limits import LEAST_BYTES, Limits
from phonoscope.mqtt.negotiation import LARGEST_USUAL_BYTES, negotiate, padded
from phonoscope.mqtt.sender import subscribe_to
from phonoscope.store import Store

_PATIENCE_S = 8  # chosen by hand: enough for a slow mobile link, while someone waits


def check_broker(config: Config) -> Check:
    if not config.mqtt.broker:
        return Check("broker", "skipped", "none is set, so results stay here; set mqtt.broker")
    try:
        return _rehearse(config)
    except (PhonoscopeError, BrokerError) as error:
        text = str(error)
        if "; " not in text:
            text += "; check that it is running, its address and port, and the network"
        return Check("broker", "failed", text)


def _device_id(config: Config) -> str:
    folder = state_directory(config.store)
    with suppress(PhonoscopeError, OSError), Store(folder, create=False) as store:  # if any
        return store.device_id(config.device_id)
    return config.device_id or topics.host_device_id()


def _rehearse(config: Config) -> Check:
    device, client_id = _device_id(config), f"doctor-{uuid.uuid4().hex[:12]}"
    # A silent broker is given up after the keep-alive time, and the agent's may be an hour.
    hasty = Connector(replace(config.mqtt, keepalive_s=_PATIENCE_S), default_username=device)
    with closing(Connection(hasty, client_id)) as connection:
        connection.open()
    connector = Connector(config.mqtt, default_username=device)
    will = with_fields(padded(device, 0), retain=True)
    connection = negotiate(
        connector, client_id, device, will=will, doubted_bytes=LARGEST_USUAL_BYTES
    )
    with closing(connection):
        room = min(connection.limits.room(will.topic), LARGEST_USUAL_BYTES)
        subscribe_to(connection, [topics.topic(device, topics.REQUEST, "+")])
        while connection.pending_subscriptions:
            connection.poll(0.1)
        connection.send(padded(device, room))
        while not (answers := connection.poll(0.1)):
            pass
    broker = f"the broker {connector.address}"
    if refusal := answers[0].refusal:
        fix = "make device_id match the login, or let the login write there in the broker's ACL"
        return Check("broker", "failed", f"{broker} denies {will.topic} ({refusal}); {fix}")
    if connection.refused_subscriptions:
        fix = f"let the login read {topics.topic(device, topics.REQUEST, '+')} in the broker's ACL"
        return Check("broker", "failed", f"{broker} does not pass on requests; {fix}")
    shortfalls = list(_shortfalls(connection.limits, room, config.mqtt.protocol))
    status: Status = "failed" if room < LEAST_BYTES else "warning" if shortfalls else "ok"
    text = ", but ".join([f"{broker} accepts a message from {device}", *shortfalls[:1]])
    return Check("broker", status, ". Also, ".join([text, *shortfalls[1:]]))


def _shortfalls(limits: Limits, room: int, protocol: str) -> Iterator[str]:
    if room < LARGEST_USUAL_BYTES:
        loss = "larger ones go without their bulky parts"
        if room < LEAST_BYTES:
            loss = "results may have to wait on the device"
        yield (
            f"it takes messages of only about {room} bytes, so {loss}; raise its max_packet_size "
            f"or message_size_limit to {2 * LARGEST_USUAL_BYTES}"
        )
    if not limits.retain:
        yield (
            "it retains nothing, so a new subscriber waits up to mqtt.health_s to see the device, "
            "and is not told of one that is offline; set its retain_available to true"
        )
    if not limits.qos:
        yield (
            "it allows only QoS 0, so it hides a denied publish and keeps nothing for a subscriber "
            "that is away; raise its max_qos to 1"
        )
    if protocol != "5":
        yield "MQTT 3.1.1 hides a denied publish; set mqtt.protocol to 5 if the broker speaks it"
