import json
import re
from datetime import datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from phonoscope.cli import build_app
from phonoscope.core import PhonoscopeError
from phonoscope.core.phonology import FEATURES
from phonoscope.messages.live_profile import LiveProfile
from phonoscope.messages.protocol import Replayed, Response
from phonoscope.monitor import chasing, payloads, subscriber
from phonoscope.monitor.fleet import ANSWER_S
from phonoscope.monitor.presence import Status
from phonoscope.store import Store
from phonoscope.store.database import StoreError
from phonoscope.store.outbox import Gap
from support import made_up
from support.broker import Proxy, wait_for
from support.monitors import Puppet, ago, health, send


@pytest.fixture(autouse=True)
def _prompt_replays(monkeypatch):
    monkeypatch.setattr(chasing, "GRACE_S", 0.0)
    monkeypatch.setattr(subscriber, "_SWEEP_S", 0.2)


def numbered(*numbers, **changes):
    return [made_up.result(stream="s", sequence=number, **changes) for number in numbers]


def ids(messages):
    return sorted(message.id for message in messages)


def test_what_arrives_is_stored_once_over_tls_and_the_deployed_access_rules(
    secure_broker, start_monitor
):
    monitor = start_monitor(secure_broker.config("monitor")).connected()
    device = secure_broker.subscriber(
        "phonoscope/bed-4/request/+", config=secure_broker.config("bed-4")
    )
    first, last = numbered(1, 2)
    send(device, first, first, msgspec.structs.replace(first, late=True), last)
    wait_for(lambda: monitor.store.get(last.id))
    assert list(monitor.store.messages()) == [first, last]


def test_a_wrong_login_is_named_on_the_page(secure_broker, start_monitor):
    monitor = start_monitor(secure_broker.config("monitor", username="bed-5"))
    assert "Not current" in monitor.wait_for("refused the login")


def test_bad_messages_are_counted_and_skipped(broker, start_monitor):
    monitor, device = start_monitor(broker.config()).connected(), broker.subscriber("none")
    good = made_up.result()
    fields = msgspec.to_builtins(good)
    malformed = [
        b"",
        b"\xff\xfe",
        b"[]",
        b'{"extra":' + b"[" * 50_000,
        msgspec.json.encode(made_up.alert()),
        *(
            json.dumps(fields | {"time": time})
            for time in ("2027-01-01T09:00:00", "9999-12-31T23:59:59Z")
        ),
        json.dumps(fields | {"schema": 2}),
    ]
    for payload in (*malformed, json.dumps(fields | {"source": "x" * payloads.LONGEST_BYTES})):
        device.publish("phonoscope/bed-4/result", payload)
    device.publish("phonoscope/bed-5/result", json.dumps(fields))
    device.publish("phonoscope/bed-5/health", msgspec.json.encode(health("bed-4")))
    device.publish("phonoscope/bed-4/availability", "perhaps")
    device.publish("phonoscope/bed 4/result", json.dumps(fields))
    send(device, good)
    wait_for(monitor.store.count)
    monitor.wait_for("2 in another device's name, 10 malformed, 1 oversized")
    assert list(monitor.store.messages()) == [good]


def test_the_broker_holds_what_comes_while_the_monitor_is_away(broker, start_monitor):
    start_monitor(broker.config()).connected().close()
    results = numbered(1, 2, 3)
    send(broker.subscriber("none"), *results)
    monitor = start_monitor(broker.config())
    wait_for(lambda: ids(monitor.store.messages()) == ids(results))


def test_a_message_is_acknowledged_only_once_it_is_stored(broker, start_monitor, monkeypatch):
    def full(*_):
        raise StoreError("the disk is full")

    monitor, result = start_monitor(broker.config()).connected(), made_up.result()
    with monkeypatch.context() as patch:
        patch.setattr(Store, "_insert", full)
        send(broker.subscriber("none"), result)
        assert "Not current" in monitor.wait_for("the disk is full")
        monitor.close()
    again = start_monitor(broker.config())  # with no sequence number, no replay can bring it
    wait_for(lambda: again.store.get(result.id))


def test_a_lost_broker_shows_and_is_found_again(broker, start_monitor):
    monitor = start_monitor(broker.config()).connected()
    (result,) = Puppet(broker).send(made_up.result())
    monitor.wait_for("Listening p017 Typical")
    assert 'id="age" class=""' in monitor.fetch(report := f"/report?id={result.id}").body
    broker.stop()
    assert "Was typical" in monitor.wait_for("no results or alerts are arriving")
    assert 'id="age" class="past"' in monitor.fetch(report).body
    broker.start()
    monitor.wait_for("Listening p017 Was typical")


@pytest.mark.parametrize(("arrived", "asked"), [((1, 4), (2, 3)), ((1, 2), (3, 4)), ((), (1, 4))])
def test_a_gap_is_asked_for_even_at_the_tail(broker, start_monitor, arrived, asked):
    monitor, device = start_monitor(broker.config()).connected(), broker.subscriber()
    send(device, *numbered(*arrived), health(stream="s", sequence=4))
    request = device.wait("request/replay")[0]
    assert (request["stream"], request["first"], request["last"]) == ("s", *asked)
    assert "still to come" in monitor.text()
    first, last = asked
    replayed = Replayed(stream="s", first=first, last=last, count=1, gone=((first, last - 1),))
    device.publish(
        "phonoscope/bed-4/response/replay", msgspec.json.encode(Response(replayed=replayed))
    )
    send(device, *numbered(last))
    wait_for(lambda: not monitor.store.gap_tracker.gaps())


def test_an_erased_subject_does_not_come_back_by_replay(broker, start_monitor):
    monitor, device = start_monitor(broker.config()).connected(), broker.subscriber("none")
    one, two, three = numbered(1, 2, 3)
    send(device, one, three)
    wait_for(lambda: monitor.store.count() == 2)
    erase = ["erase", "--subject", "p017", "--state-dir", str(monitor.store.state_dir)]
    assert CliRunner().invoke(build_app("erase"), erase).exit_code == 0
    (other,) = numbered(4, subject="p018")
    send(device, one, two, three, other)
    wait_for(monitor.store.count)
    assert list(monitor.store.messages()) == [other]
    assert not monitor.store.gap_tracker.gaps()
    assert monitor.fetch("/subject?id=p017").status == 404


def test_monitors_divide_the_devices_and_one_can_be_moved(broker, start_monitor):
    east = start_monitor(broker.config(), folder="east", devices=("bed-1", "bed-2")).connected()
    west = start_monitor(broker.config(), folder="west", devices=("bed-3",)).connected()
    client = broker.subscriber()
    results = [numbered(1, device=f"bed-{number}")[0] for number in (1, 2, 3)]
    send(client, *results, health("bed-2", stream="s", sequence=1))
    wait_for(
        lambda: (east.store.devices(), west.store.devices()) == (["bed-1", "bed-2"], ["bed-3"])
    )
    east.close()
    west.close()
    east = start_monitor(broker.config(), folder="east", devices=("bed-1",)).connected()
    west = start_monitor(broker.config(), folder="west", devices=("bed-2", "bed-3")).connected()
    send(client, health("bed-2", stream="s", sequence=1))
    assert client.wait("bed-2/request/replay")[0]["first"] == 1
    send(client, results[1], *numbered(2, device="bed-2"), *numbered(2, device="bed-1"))
    wait_for(lambda: (east.store.count(), west.store.count()) == (3, 3))
    assert "bed-2" not in east.text()


@pytest.mark.parametrize("count", [7, 8, 300])
def test_a_list_of_devices_never_takes_more_filters_than_aws_allows(broker, start_monitor, count):
    names = tuple(f"bed-{number}" for number in range(count))
    monitor = start_monitor(broker.config(), devices=names).connected()
    send(broker.subscriber("none"), *numbered(1, device="other"), *numbered(1, device="bed-6"))
    wait_for(monitor.store.count)
    assert monitor.store.devices() == ["bed-6"]
    log = (broker.folder / "mosquitto.log").read_text()
    filters = re.findall(r"phonoscope-monitor-\S+ [01] (phonoscope/\S+)", log)
    assert 0 < len(filters) <= 50
    assert ("phonoscope/bed-6/alert" in filters) == (count == 7)


def test_a_broker_without_wildcards_needs_a_list_of_devices(broker, start_monitor):
    connack = b"\x20\x05\x00\x00\x02\x28\x00"  # Wildcard Subscription Available: 0
    with Proxy(broker, lambda data: connack if data[:1] == b"\x20" else data) as proxy:
        config = broker.config(broker=proxy.url)
        start_monitor(config, folder="all").wait_for("list the devices in monitor.devices")
        monitor = start_monitor(config, devices=("bed-4",)).connected()
        log = (broker.folder / "mosquitto.log").read_text()
        assert "bed-4/response/mute" in log
        assert "/+" not in log
        monitor.close()


def test_a_monitor_that_the_access_rules_silently_deny_says_so(
    secure_broker, start_monitor, monkeypatch
):
    monkeypatch.setattr(subscriber, "_ECHO_S", 0.3)
    monkeypatch.setattr(subscriber, "_DEAF_S", 2.0)
    allowed = start_monitor(secure_broker.config("monitor")).connected()
    denied = [start_monitor(secure_broker.config(u), folder=u) for u in ("bed-5", "homeassistant")]
    for monitor in denied:
        assert "Not current" in monitor.wait_for("passes nothing on")
    allowed.connected()  # although it has heard no device either


def test_what_a_broker_retains_is_believed_only_once_the_device_answers(broker, start_monitor):
    Puppet(broker, "alive")
    gone = broker.subscriber("none")
    gone.publish("phonoscope/dead/availability", "online", retain=True)
    send(gone, health("dead"))
    text = start_monitor(broker.config()).wait_for("alive Listening")
    assert "dead Offline or silent" in text


def test_a_page_does_not_wait_for_a_device_that_has_gone(broker, start_monitor):
    monitor = start_monitor(broker.config(), devices=("bed-4",)).connected()
    device = broker.subscriber("phonoscope/bed-4/request/enrolments")
    device.client.on_message = lambda client, *_: client.publish(
        "phonoscope/bed-4/availability", "offline"
    )
    assert "not known: bed-4 is offline" in monitor.text("/enrolment?device=bed-4")


def test_a_device_that_a_broker_only_remembers_is_asked_ever_more_rarely():
    plan = chasing.RollCall()
    statuses = {
        "remembered": Status(health=health()),
        "offline": Status("offline"),
        "heard": Status("confirmed", health(), ago(seconds=1)),
    }
    asked = {now: due for now in range(140) if (due := plan.due(statuses, now))}
    assert asked == {now: ["remembered"] for now in (0, 5, 15, 35, 75, 135)}
    assert plan.due({"late": Status("confirmed", health(), ago(seconds=75))}, 140) == ["late"]


def test_an_older_agent_is_sent_only_what_it_knows_by_its_own_clock(broker, start_monitor):
    monitor = start_monitor(broker.config()).connected()
    device = Puppet(broker, run=None, time=(then := ago(minutes=7)))
    (alert,) = device.send(made_up.alert())
    monitor.wait_for("Sudden change")
    monitor.fetch("/acknowledge", {"device": "bed-4", "alert": alert.id})
    request = wait_for(lambda: dict(device.asked).get("acknowledge"))
    assert request.keys() == {"transaction", "expires", "episode"}
    assert 0 < (datetime.fromisoformat(request["expires"]) - then).total_seconds() < ANSWER_S


def test_the_live_profile_is_drawn_until_a_mute_and_never_stored(broker, start_monitor):
    monitor, path = start_monitor(broker.config()).connected(), "/device?id=bed-4"
    device, shares = Puppet(broker), dict.fromkeys(FEATURES, 0.3)
    for healthy, lines in ((dict.fromkeys(FEATURES, 0.0), 0), (shares, 1)):
        device.send(LiveProfile(device="", subject=f"p{lines}", shares=shares, healthy=healthy))
        monitor.wait_for(f"Hearing speech: p{lines}", path)
        assert monitor.fetch(path).body.count('class="speaker"') == lines
    assert monitor.store.count() == 0
    monitor.store.erase("p1")
    assert "p1" not in monitor.wait_for("No speech just now", path)
    device.report(muted="remote")
    assert "Live sound profile" not in monitor.wait_for("Muted", path)


def test_two_monitors_cannot_share_a_state_directory(broker, start_monitor):
    start_monitor(broker.config())
    with pytest.raises(PhonoscopeError, match="already running"):
        start_monitor(broker.config())


def test_a_gap_that_never_fills_is_asked_for_ever_more_rarely():
    plan, gap = chasing.Replays(), Gap("bed-4", "s", 2, 2)
    assert [now for now in range(120) if plan.due([gap], {"bed-4"}, now)] == [1, 16, 46, 106]
    assert not plan.due([gap], set(), 10_000)


def test_a_ward_that_is_far_behind_does_not_replay_all_at_once():
    plan, gaps = chasing.Replays(), [Gap(f"bed-{n}", "s", 1, 10**6) for n in range(50)]
    asked = [plan.due(gaps, {gap.device for gap in gaps}, now) for now in range(5)]
    assert [len(requests) for requests in asked] == [0, 20, 20, 10, 0]
    assert asked[1][0][1].first == 10**6 - chasing.WINDOW + 1


@given(st.sets(st.integers(1, 5000), min_size=1, max_size=12))
def test_replays_close_any_gaps(missing):
    plan = chasing.Replays()
    for now in range(14):
        gaps = [Gap("bed-4", "s", number, number) for number in sorted(missing)]
        for _, request in plan.due(gaps, {"bed-4"}, now):
            assert request.last - request.first < chasing.WINDOW
            missing = missing - set(range(request.first, request.last + 1))
    assert not missing
