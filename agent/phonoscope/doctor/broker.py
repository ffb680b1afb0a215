"""Connects and publishes as the agent would, without disturbing one that is running."""

import uuid
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from phonoscope.config import Config
from phonoscope.delivery import topics
from phonoscope.delivery.client import Connector
from phonoscope.delivery.connection import BrokerError, Connection, Publication
from phonoscope.delivery.protocol import Response
from phonoscope.delivery.state import state_directory
from phonoscope.delivery.store import Store
from phonoscope.doctor.check import Check
from phonoscope.errors import PhonoscopeError

_PATIENCE_S = 8


def check_broker(config: Config) -> Check:
    if not config.mqtt.broker:
        return Check("broker", "skipped", "none is set, so results stay here; set mqtt.broker")
    try:
        return _publish(config)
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


def _publish(config: Config) -> Check:
    device = _device_id(config)
    topic = topics.topic(device, topics.RESPONSE, "doctor")
    connector = Connector(replace(config.mqtt, keepalive_s=_PATIENCE_S), default_username=device)
    client_id = f"doctor-{uuid.uuid4().hex[:12]}"
    connection = Connection(connector, client_id, will=None, on_message=lambda _: None)
    try:
        connection.open()
        connection.send(Publication(topic, msgspec.json.encode(Response())))
        while not (answers := connection.poll(0.1)):
            pass
    finally:
        connection.close(goodbye=True)
    broker = f"the broker {connector.address}"
    if refusal := answers[0].refusal:
        fix = "make device_id match the login, or let the login write there in the broker's ACL"
        return Check("broker", "failed", f"{broker} denies {topic} ({refusal}); {fix}")
    if config.mqtt.protocol != "5":
        fix = "MQTT 3.1.1 hides a denied publish; set mqtt.protocol to 5 if the broker speaks it"
        return Check("broker", "warning", f"{broker} accepts the login, but {fix}")
    return Check("broker", "ok", f"{broker} accepts a message from {device}")
