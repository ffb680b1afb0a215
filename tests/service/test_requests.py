"""The agent has no microphone here, and must answer all the same."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jinja2
import pytest
from msgspec.structs import replace

from phonoscope import exam
from phonoscope.config import HomeConfig, StoreConfig
from phonoscope.core import PhonoscopeError
from phonoscope.device import clock
from phonoscope.device.local import ask_agent
from phonoscope.mqtt.publisher import publishing
from phonoscope.store import Store
from support.agent import DEVICE, running_agent, settings
from support.broker import Proxy, secure_broker, wait_for
from support.disk import small_disk
from support.messages import a_result, an_alert
from support.microphones import no_devices

pytestmark = pytest.mark.usefixtures("no_devices")
REQUEST = f"phonoscope/{DEVICE}/request"


@pytest.fixture
def config(tmp_path, secure_broker):
    state_dir = tmp_path / ("a path too long for a socket " * 4)
    home = HomeConfig(require_enrolment=True)
    return settings(state_dir, mqtt=secure_broker.config(DEVICE), home=home)


@pytest.fixture
def monitor(config, secure_broker, analyzer):
    subscriber = secure_broker.subscriber()
    with running_agent(config, analyzer):
        subscriber.wait("health")
        yield subscriber


def test_a_malformed_request_gets_an_error_and_changes_nothing(monitor):
    past = (datetime.now(UTC) - timedelta(days=2)).isoformat()
    for verb, fields, cause in [
        ("mute", {"expires": past}, "expired"),
        ("mute", {"expires": "2999-01-01T00:00:00"}, "timezone"),
        ("mute", {"expirse": past}, "expirse"),
        ("reboot", {}, "not one of"),
        ("borrow", {}, "not one of"),
        ("replay", {}, "needs `first`"),
        ("replay", {"first": 10**30}, "malformed"),
        ("acknowledge", {"episode": "none"}, "no alert"),
        ("exam", {}, "until someone is enrolled"),
    ]:
        response = monitor.request(DEVICE, verb, **fields)
        assert not response["ok"]
        assert cause in response["error"]
    junk = [
        b"{",
        b"[]",
        b'{"transaction": "\xff"}',
        b"[" * 4000,
        b"x" * 100_000,
        b'{"transaction": {}}',
    ]
    for payload in junk:
        monitor.publish(f"{REQUEST}/mute", payload)
    assert not any(r["ok"] for r in monitor.wait("response/mute", 3 + len(junk)))
    status = monitor.request(DEVICE, "status")
    assert (status["health"]["muted"], status["health"]["state"]) == (None, "waiting")
    assert status["broker"] is None


def test_clearing_a_retained_request_carries_out_nothing(config, monitor):
    with publishing(config) as command:
        command.publish(an_alert(urgent=True))
    for verb in ("mute", "unmute", "exam", "acknowledge", "replay", "status"):
        monitor.publish(f"{REQUEST}/{verb}", b"", retain=True)
        (response,) = monitor.wait(f"response/{verb}")
        assert response["ok"] if verb == "status" else "send {}" in response["error"]
    assert response["health"]["muted"] is None
    with Store(command.store.state_dir) as store:
        assert [alert.state for alert in store.episodes()] == ["open"]


def test_a_mute_set_on_the_device_cannot_be_undone_remotely(config, monitor):
    assert monitor.request(DEVICE, "mute")["health"]["muted"] == "remote"
    assert monitor.request(DEVICE, "unmute")["health"]["muted"] is None
    assert ask_agent(Path(config.store.state_dir), "mute").health.state == "muted"
    assert "muted on the device" in monitor.request(DEVICE, "unmute")["error"]
    assert "muted" in monitor.request(DEVICE, "exam")["error"]
    wait_for(lambda: monitor.payloads("health")[-1]["muted"] == "local")


def test_a_replay_fills_a_gap_and_names_what_was_erased(config, monitor):
    with publishing(config) as command:
        sent = [command.publish(a_result(subject=subject)) for subject in "aba"]
    assert len(monitor.wait("result", 3)) == 3
    with Store(command.store.state_dir) as store:
        wait_for(lambda: not store.outbox.depth())
        store.erase("b")
    replayed = monitor.request(DEVICE, "replay", first=1)["replayed"]
    assert replayed == {
        "stream": sent[0].stream,
        "first": 1,
        "last": 3,
        "count": 2,
        "gone": [[2, 2]],
    }
    again = monitor.wait("result", 5)[3:]
    assert [(r["id"], r["late"]) for r in again] == [(sent[0].id, True), (sent[2].id, True)]


def test_an_alert_from_another_command_can_be_acknowledged(config, monitor):
    with publishing(config) as command:
        command.publish(an_alert(urgent=True))
    assert monitor.request(DEVICE, "acknowledge", episode="e1")["ok"]
    assert [alert["state"] for alert in monitor.wait("alert", 2)] == ["open", "acknowledged"]


def test_an_exam_that_cannot_begin_is_an_error_and_no_empty_promise(config, monitor, monkeypatch):
    def fail(*_, **__):
        raise PhonoscopeError("a model is missing")

    monkeypatch.setattr(exam, "run_exam", fail)
    assert "a model is missing" in ask_agent(Path(config.store.state_dir), "exam").error
    wait_for(lambda: monitor.request(DEVICE, "status")["health"]["state"] == "waiting")


def test_a_second_agent_is_refused(config, monitor, analyzer):
    with pytest.raises(PhonoscopeError, match="already running"), running_agent(config, analyzer):
        pass
    assert monitor.request(DEVICE, "status")["ok"]


def test_old_requests_never_run_and_each_connection_says_online(config, secure_broker, analyzer):
    monitor = secure_broker.subscriber()
    with running_agent(config, analyzer):
        monitor.wait("health")
    monitor.publish(f"{REQUEST}/mute", "{}")
    monitor.publish(f"{REQUEST}/mute", "{}", retain=True)
    with running_agent(config, analyzer):
        assert monitor.wait("availability", 3) == ["online", "offline", "online"]
        secure_broker.stop(crash=True)
        secure_broker.start()
        later = secure_broker.subscriber()
        assert later.wait("availability") == ["online"]
        assert later.request(DEVICE, "status")["health"]["muted"] is None
        assert later.payloads("response/mute") == monitor.payloads("response/mute") == []


def test_a_vanished_device_shows_as_offline_until_it_is_back(config, secure_broker, analyzer):
    monitor = secure_broker.subscriber()
    with Proxy(secure_broker) as proxy:
        mqtt = replace(config.mqtt, broker=proxy.url, keepalive_s=1)
        with running_agent(replace(config, mqtt=mqtt), analyzer):
            monitor.wait("health")
            proxy.hung = True
            wait_for(lambda: monitor.payloads("availability")[-1] == "offline")
            proxy.hung = False
            wait_for(lambda: monitor.payloads("availability")[-1] == "online")


def test_a_full_disk_shows_at_once_and_an_alert_is_published_even_so(
    config, secure_broker, analyzer, small_disk
):
    monitor = secure_broker.subscriber()
    config = replace(config, store=StoreConfig(state_dir=str(small_disk.path)))
    with running_agent(config, analyzer):
        with publishing(config) as command:
            command.publish(an_alert())
        small_disk.fill()
        # The alert may also have found that there is no speaker.
        wait_for(lambda: any(f["code"] == "store" for f in monitor.wait("health")[-1]["faults"]))
        assert monitor.request(DEVICE, "acknowledge")["ok"]
        assert monitor.request(DEVICE, "mute")["ok"]
        unstored = monitor.wait("alert", 2)[1]
        small_disk.free()
        stored = monitor.wait("alert", 3)[2]
    assert (unstored["state"], unstored["sequence"]) == ("acknowledged", None)
    assert (stored["id"], stored["sequence"]) == (unstored["id"], 2)


@pytest.mark.parametrize("trusted", [True, False])
def test_health_and_messages_say_whether_the_clock_is_trusted(
    config, monitor, monkeypatch, trusted
):
    monkeypatch.setattr(clock, "_is_synchronised", lambda: trusted)
    with publishing(config) as command:
        command.publish(a_result())
    assert monitor.wait("result")[0]["clock_trusted"] is trusted
    wait_for(lambda: monitor.payloads("health")[-1]["clock_trusted"] is trusted)


def test_home_assistant_hears_nothing_unless_asked_for(monitor, secure_broker):
    listener = secure_broker.subscriber("#", config=secure_broker.config("homeassistant"))
    listener.publish("homeassistant/status", "online")
    assert monitor.request(DEVICE, "status")["ok"]
    assert listener.payloads("config") == monitor.payloads("home_assistant") == []


def test_home_assistant_discovers_the_device_again_after_its_restart(
    config, secure_broker, analyzer
):
    config = replace(config, mqtt=replace(config.mqtt, home_assistant=True))
    listener = secure_broker.subscriber("#", config=secure_broker.config("homeassistant"))
    with running_agent(config, analyzer):
        listener.wait(f"device/{DEVICE}/config")
        with publishing(config) as command:
            command.publish(a_result())
            command.publish(an_alert())
        state = wait_for(lambda: [s for s in listener.payloads("home_assistant") if s["alert"]])[0]
        listener.publish("homeassistant/status", "online")
        discovery = listener.wait(f"device/{DEVICE}/config", 2)[1]
        entities = discovery["components"]
        listener.publish(entities["mute"]["command_topic"], entities["mute"]["payload_press"])
        wait_for(lambda: listener.payloads("home_assistant")[-1]["microphone"] == "muted")
    assert {e["payload_press"] for e in entities.values() if "command_topic" in e} == {"{}"}
    assert discovery["origin"]["name"] and discovery["device"]["identifiers"]
    assert "object_id" not in json.dumps(discovery)
    assert len({entity["unique_id"] for entity in entities.values()}) == len(entities)
    for entity in entities.values():
        assert re.fullmatch(rf"{entity['platform']}\.[a-z0-9_]+", entity["default_entity_id"])
    alert = listener.payloads("home_assistant_alert")[-1]
    shown = {
        key: jinja2.Template(e["value_template"], undefined=jinja2.StrictUndefined).render(
            value_json=alert if e["state_topic"].endswith("_alert") else state
        )
        for key, e in entities.items()
        if e["platform"] != "button"
    }
    assert shown["verdict"] == "typical. Mild disorders can be missed."
    assert (shown["alert"], shown["urgent"], shown["score"]) == ("ON", "OFF", "None")
    assert alert["kind"] == "sudden_change"
    assert listener.payloads("result") == []
