"""Against Mosquitto with each limit set. It cannot turn wildcards off, so a proxy says it has."""

import json
from contextlib import closing, contextmanager

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from phonoscope.config import Config, StoreConfig
from phonoscope.doctor.broker import check_broker
from phonoscope.messages import decode, encode
from phonoscope.messages.protocol import Health
from phonoscope.messages.result import Reason, Result
from phonoscope.mqtt import sender as sender_module
from phonoscope.mqtt.connection import Connection, Connector, Publication
from phonoscope.mqtt.limits import LEAST_BYTES, trim
from phonoscope.mqtt.publisher import publishing
from phonoscope.mqtt.sender import OutboxSender, Presence
from phonoscope.store import Store
from phonoscope.views.export import csv_lines, fhir_bundle
from phonoscope.views.report import write_report
from support import made_up
from support.broker import Broker, Proxy, broker, wait_for
from support.messages import a_result, an_alert

PROTOCOLS = pytest.mark.parametrize("protocol", ["5", "3.1.1"])
HEALTH = Publication(
    "phonoscope/d/health",
    encode(Health(device="d", interval_s=60, version="1", bundle="b", norms="n")),
    retain=True,
)
BULKY = made_up.with_findings(made_up.result("atypical", device="d"), ["word"] * 20)


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(sender_module, "_RETRY_S", (0.01, 0.01))
    with Store(tmp_path / "state") as opened:
        yield opened


@contextmanager
def present(store, config, on_message=lambda _: None):
    """A sender as the agent sets it up."""
    presence = Presence("d", ["phonoscope/d/request/+"], lambda: None, on_message, lambda: HEALTH)
    sender = OutboxSender(store, Connector(config, default_username="d"), "test", presence)
    sender.start()
    try:
        yield sender
    finally:
        sender.close()


@PROTOCOLS
@pytest.mark.parametrize(
    ("limits", "status", "named"),
    [
        (["retain_available false"], "warning", "retain_available"),
        (["max_qos 0"], "warning", "max_qos"),
        (["max_packet_size 4096"], "warning", "max_packet_size"),
        (["message_size_limit 4096"], "warning", "message_size_limit"),
        (["max_inflight_messages 1", "max_keepalive 10"], None, "accepts"),
        (["retain_available false", "max_qos 0", "message_size_limit 2000"], "warning", "max_qos"),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_everything_is_delivered_within_a_limit_and_doctor_names_it(
    store, tmp_path, protocol, limits, status, named
):
    assert len(encode(BULKY)) > 4096
    stored = [store.add(replace(BULKY, id=f"r{n}")) for n in range(12)]
    alert = store.add(an_alert(device="d"))
    with Broker(tmp_path / "broker", settings=limits) as broker:
        subscriber = broker.subscriber()
        config = broker.config(protocol=protocol, keepalive_s=10)
        with present(store, config) as sender:
            wait_for(lambda: not store.outbox.depth())
            assert sender.fault is None
        wait_for(lambda: subscriber.payloads("health"))
        wait_for(lambda: subscriber.payloads("availability")[-1] == "offline")
        results = {result["id"]: result for result in subscriber.payloads("result")}
        assert list(results) == [result.id for result in stored]
        assert {each["id"] for each in subscriber.payloads("alert")} == {alert.id}
        is_cut = any("size" in limit for limit in limits)
        for result in results.values():
            assert result["screening"]["verdict"] == "atypical"
            assert ("explanation" in result["omitted"]) == (result["explanation"] is None) == is_cut
        assert not subscriber.payloads("response/probe")
        check = check_broker(Config(device_id="d", mqtt=config))
    assert check.status == (status or ("ok" if protocol == "5" else "warning"))
    assert named in check.text
    assert store.get("r0") == stored[0]


@PROTOCOLS
def test_a_command_that_ends_at_once_still_finds_the_limits(tmp_path, protocol):
    with Broker(tmp_path / "broker", settings=["message_size_limit 3000", "max_qos 0"]) as broker:
        subscriber = broker.subscriber()
        state, mqtt = StoreConfig(state_dir=str(tmp_path)), broker.config(protocol=protocol)
        with publishing(Config(device_id="d", mqtt=mqtt, store=state)) as publisher:
            publisher.publish(BULKY)
        assert publisher.waiting == 0
        assert subscriber.wait("result")[0]["omitted"]


@PROTOCOLS
def test_what_cannot_fit_waits_and_holds_back_nothing(store, tmp_path, protocol):
    for n in range(15):
        store.add(replace(BULKY, id=f"r{n}"))
    reasons = (Reason(code="slower", text="Speech is slow. " * 60),)
    with Broker(tmp_path / "broker", settings=["max_packet_size 800"]) as broker:
        subscriber, config = broker.subscriber(), broker.config(protocol=protocol)
        with present(store, config) as sender:
            assert "raise its limit" in wait_for(lambda: sender.fault)
            store.add(an_alert(device="d", urgent=True, reasons=reasons))
            sender.wake()
            (alert,) = subscriber.wait("alert")
        assert check_broker(Config(device_id="d", mqtt=config)).status == "failed"
    assert (alert["urgent"], alert["omitted"]) == (True, ["reasons.text"])
    assert store.outbox.depth() == 15


def test_without_retention_a_later_subscriber_learns_that_the_device_is_online(store, tmp_path):
    with Broker(tmp_path / "broker", settings=["retain_available false"]) as broker:
        early = broker.subscriber()
        with present(store, broker.config()) as sender:
            early.wait("availability")
            late = broker.subscriber()
            sender.notify(HEALTH)
            assert late.wait("availability") == ["online"]


def test_at_qos_0_what_a_dead_link_swallowed_is_not_delivered(store, tmp_path):
    with (
        Broker(tmp_path / "broker", settings=["max_qos 0"]) as broker,
        Proxy(broker) as proxy,
        present(store, broker.config(broker=proxy.url, keepalive_s=1)) as sender,
    ):
        subscriber = broker.subscriber()
        subscriber.wait("availability")
        proxy.hung = True
        store.add(a_result(device="d"))
        sender.wake()
        wait_for(lambda: sender.fault)
        assert store.outbox.depth() == 1
        proxy.hung = False
        subscriber.wait("result")


def announcing(properties):
    """Puts these in place of those of a CONNACK that accepts."""
    connack = bytes([0x20, len(properties) + 3, 0, 0, len(properties)]) + properties
    return lambda data: connack if data[:1] == b"\x20" else data


def test_without_wildcards_each_verb_is_subscribed_to(store, broker):
    arrived, subscriber = [], broker.subscriber("phonoscope/d/availability")
    with (
        Proxy(broker, announcing(b"\x28\x00")) as proxy,
        present(store, broker.config(broker=proxy.url), arrived.append),
    ):
        subscriber.wait("availability")
        subscriber.publish("phonoscope/d/request/mute", "{}")
        wait_for(lambda: arrived)
    assert "request/+" not in (broker.folder / "mosquitto.log").read_text()


def test_no_more_is_in_flight_than_the_broker_takes(store, tmp_path, monkeypatch):
    in_flight, send = [], Connection.send
    monkeypatch.setattr(
        Connection, "send", lambda self, p: send(self, p) or in_flight.append(len(self.unanswered))
    )
    for _ in range(20):
        store.add(a_result(device="d"))
    with (
        Broker(tmp_path / "broker", settings=["max_inflight_messages 2"]) as broker,
        present(store, broker.config()),
    ):
        pass
    assert (max(in_flight), store.outbox.depth()) == (2, 0)


def test_pings_follow_the_brokers_keep_alive(store, broker):
    with (
        Proxy(broker, announcing(b"\x13\x00\x01")) as proxy,
        present(store, broker.config(broker=proxy.url, keepalive_s=3600)),
    ):
        wait_for(lambda: b"\xc0\x00" in proxy.sent)


def test_a_packet_holds_eight_filters_at_most(broker, monkeypatch):
    sizes, names = [], [f"phonoscope/{n}/result" for n in range(20)]
    with closing(Connection(Connector(broker.config(), default_username="m"), "m")) as connection:
        connection.open()
        connection._client.on_unsubscribe = lambda *given: sizes.append(len(given[3]))
        count = connection._client.on_subscribe
        connection._client.on_subscribe = lambda *given: (
            sizes.append(len(given[3])) or count(*given)
        )
        connection.subscribe([(name, 1) for name in names])
        connection.unsubscribe(names)
        wait_for(lambda: connection.poll(0.01) or sum(sizes) == 40)
    assert (sizes, connection.pending_subscriptions) == ([8, 8, 4] * 2, 0)


MESSAGES = [
    BULKY,
    made_up.result("inconclusive"),
    made_up.compared(0, 3.0),
    made_up.vowel(),
    made_up.repetition(),
    made_up.alert(urgent=True),
    made_up.handed_over(made_up.exam()[-1]),
]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.sampled_from(MESSAGES), st.integers(LEAST_BYTES, 5000))
def test_a_trimmed_message_fits_and_keeps_its_finding(message, room):
    (payload,) = trim(encode(message), room)
    cut = decode(payload)
    assert len(payload) <= room
    assert bool(cut.omitted) == (cut != message) == (len(encode(message)) > room)
    kept = ("id", "sequence", "subject", "time", "severity", "verdict", "urgent", "limits", "state")
    assert all(getattr(cut, name, None) == getattr(message, name, None) for name in kept)
    judged = [each.screening if isinstance(each, Result) else each for each in (cut, message)]
    assert len({tuple(reason.code for reason in each.reasons) for each in judged}) == 1
    assert cut.id in "".join(csv_lines([cut]))
    assert json.loads("".join(fhir_bundle([cut])))["entry"]
    if isinstance(cut, Result):
        assert cut.screening.verdict == message.screening.verdict


def test_what_is_left_of_a_result_still_makes_a_report(tmp_path):
    cuts = [decode(*trim(encode(BULKY), room)) for room in (LEAST_BYTES, 2500, 4000)]
    write_report(tmp_path / "report.html", cuts, history=cuts)
    assert "atypical" in (tmp_path / "report.html").read_text().lower()
