import json

import pytest
import yaml
from jinja2 import StrictUndefined, Template
from msgspec.structs import replace

from phonoscope.messages.protocol import Health
from phonoscope.messages.result import Reason, Severity
from phonoscope.mqtt.home_assistant import HomeAssistant
from phonoscope.store import Store
from support import made_up
from support.data import REPOSITORY

SEVERITY = Severity(value=61.0, low=50.0, high=70.0)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


@pytest.fixture
def assistant():
    return HomeAssistant("bed-4", "homeassistant")


def messages(assistant, store):
    names = {"device": "bed-4", "version": "1", "bundle": "b", "norms": "n"}
    health = Health(**names, interval_s=60, time=made_up.START)
    sent = (assistant.state(store, health), assistant.alert(store))
    return {each.topic: json.loads(each.payload) for each in sent}


def states(assistant, store):
    """What each sensor's own template makes of the message on its own topic."""
    sent = messages(assistant, store)
    return {
        key: Template(entity["value_template"], undefined=StrictUndefined).render(
            value_json=sent[entity["state_topic"]]
        )
        for key, entity in json.loads(assistant.discovery("1").payload)["components"].items()
        if "state_topic" in entity
    }


def test_the_most_pressing_alert_is_shown_and_only_its_own_topic_names_anyone(assistant, store):
    long = (Reason(code="slower", text="Speech is slow. " * 30),)
    urgent = store.add(made_up.alert(episode="a", urgent=True, reasons=long))
    store.add(made_up.alert(day=1, episode="b", subject="p018"))
    store.add(made_up.alert(day=2, episode="c", kind="drift"))
    shown = states(assistant, store)
    assert (shown["alert_kind"], shown["alert_subject"]) == ("sudden_change", "p017")
    assert shown["alert_text"] == long[0].text[:255]
    assert "p01" not in json.dumps(messages(assistant, store)["phonoscope/bed-4/home_assistant"])
    store.add(replace(urgent, id="seen", state="acknowledged"))
    assert states(assistant, store)["alert_subject"] == "p018"
    store.erase("p017")
    store.erase("p018")
    shown = states(assistant, store)
    assert [shown[f"alert_{key}"] for key in ("kind", "subject", "text")] == ["none", *["None"] * 2]


def test_an_alert_that_a_full_disk_refused_is_shown_until_its_subject_is_erased(assistant, store):
    assistant.note_unstored(made_up.alert(urgent=True))
    shown = states(assistant, store)
    assert (shown["urgent"], shown["alert_subject"]) == ("ON", "p017")
    store.erase("p017")
    assert states(assistant, store)["alert"] == "OFF"


def test_an_unusable_recording_gives_no_measure_and_silence_is_not_hearing(assistant, store):
    store.add(made_up.result("atypical", day=-0.3, severity=SEVERITY))
    assert states(assistant, store)["severity"] == "61.0"
    timing = made_up.result().timing
    noisy = store.add(made_up.result("inconclusive", day=-0.2, severity=None, timing=timing))
    shown = states(assistant, store)
    assert {shown[key] for key in ("severity", "score", "articulation_rate")} == {"None"}
    store.add(replace(noisy, id="silent", speech_s=0.0, time=made_up.START))
    later = states(assistant, store)
    assert later["last_heard"] == shown["last_result"] != later["last_result"]


@pytest.mark.parametrize("room", [1000, 2000, 4000])
def test_discovery_that_is_too_large_goes_in_parts(assistant, room):
    discovery = assistant.discovery("1")
    whole, parts = json.loads(discovery.payload), discovery.shrink(discovery.payload, room)
    assert len(discovery.payload) > room >= max(map(len, parts))
    components = {}
    for part in map(json.loads, parts):
        components |= part["components"]
        assert part | {"components": None} == whole | {"components": None}
    assert components == whole["components"]


class BlueprintLoader(yaml.SafeLoader):
    pass


BlueprintLoader.add_constructor("!input", lambda _, node: node.value)


def test_the_blueprints_action_asks_to_end_only_the_alert_that_was_shown(assistant, store):
    text = (REPOSITORY / "deploy/home-assistant/alert.yaml").read_text()
    changed, tapped = yaml.load(text, BlueprintLoader)["actions"][0]["choose"]
    notification, request = changed["sequence"][1]["then"][0], tapped["sequence"][1]["else"][0]
    alert = store.add(made_up.alert(urgent=True))

    def render(template, **more):
        shown = json.loads(assistant.alert(store).payload)
        source = Template(template.replace("to_json", "tojson"), undefined=StrictUndefined)
        return source.render(shown=shown, sensor="sensor.kind", details=True, **more)

    assert render(notification["title"]) == "URGENT: Speech alert on bed-4 for p017"
    assert alert.reasons[0].text in render(notification["message"])
    seen = render(notification["data"]["actions"][0]["action"]).split("|", 3)
    assert render(request["data"]["topic"], seen=seen) == "phonoscope/bed-4/request/acknowledge"
    asked = json.loads(render(request["data"]["payload"], seen=seen))
    assert asked == {"alert": alert.id, "episode": alert.episode}
