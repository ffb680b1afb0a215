"""Requests that come twice, late or out of date, and what a killed or renamed agent leaves."""

import subprocess
import threading

import pytest
from msgspec.structs import replace

from phonoscope.config import ExamConfig, HomeConfig
from phonoscope.device.local import ask_agent
from phonoscope.exam import load_protocol
from phonoscope.exam.conduct import needs_alert
from phonoscope.exam.unfinished import as_stopped
from phonoscope.home import HomeMonitor
from phonoscope.messages import Alert, ExamSummary, topics
from phonoscope.messages.protocol import Request
from phonoscope.messages.result import Reason, Screening
from phonoscope.mqtt.publisher import publishing
from phonoscope.store import Store, exam_markers
from phonoscope.store.reports import new_report, report_of
from support.agent import COMMAND, DEVICE, phonoscope, running_agent, settings
from support.broker import broker, secure_broker, wait_for
from support.data import CLEAR
from support.home import SUBJECT, codes, empty_house, house, speech
from support.messages import a_result, a_summary, an_alert
from support.microphones import no_devices, room

QUIET = ExamConfig(spoken_prompts=False)


def a_marker(exam="x1"):
    names = {"subject": "ben", "protocol": "stroke", "bundle": "b", "norms": "n"}
    return exam_markers.Marker(exam=exam, last_known_well=None, **names)


@pytest.fixture
def config(tmp_path, broker, no_devices):
    return settings(tmp_path, mqtt=broker.config(), home=HomeConfig(require_enrolment=True))


@pytest.fixture
def monitor(config, broker, analyzer):
    subscriber = broker.subscriber()
    with running_agent(config, analyzer):
        subscriber.wait("health")
        yield subscriber


def test_a_request_that_waited_past_its_deadline_is_dropped(monitor, tmp_path, monkeypatch):
    health, stalled, go_on = (
        ask_agent(tmp_path, "status").health,
        *[threading.Event() for _ in "ab"],
    )
    monkeypatch.setattr(HomeMonitor, "refresh", lambda _: (stalled.set(), go_on.wait(30)))
    monitor.publish(f"phonoscope/{DEVICE}/request/status", "{}")
    stalled.wait(30)
    threading.Timer(0.6, go_on.set).start()
    late = monitor.request(
        DEVICE, "mute", deadline={"run": health.run, "uptime_s": health.uptime_s}
    )
    assert (late["refusal"], late["health"]["muted"]) == ("expired", None)
    earlier_run = replace(health, run="another").deadline(3600)
    assert ask_agent(tmp_path, "mute", Request(deadline=earlier_run)).refusal == "expired"
    assert ask_agent(tmp_path, "mute", Request(deadline=health.deadline(3600))).health.muted


def test_an_acknowledgement_closes_a_reminder_but_not_what_has_turned_urgent(config, monitor):
    def acknowledge(alert):
        return monitor.request(DEVICE, "acknowledge", episode=alert.episode, alert=alert.id)

    with publishing(config) as command:
        mild, urgent = (command.publish(an_alert(urgent=urgent)) for urgent in (False, True))
        command.publish(an_alert(urgent=True, reminder=1))
        assert acknowledge(mild)["refusal"] == "changed"
        assert acknowledge(an_alert(episode="none"))["refusal"] == "unknown"
        assert command.store.episodes()[0].state == "open"
        assert acknowledge(urgent)["ok"] and acknowledge(urgent)["ok"]
        states = [alert.state for alert in command.store.episode(DEVICE, "e1")]
    assert states == ["open", "open", "open", "acknowledged"]


def test_a_moved_exam_keeps_no_trace_of_the_wrong_person_and_other_monitors_follow(
    config, monitor, tmp_path
):
    with publishing(config) as command, Store(tmp_path / "other") as other:
        exam = [a_result(exam="x1"), a_summary(), an_alert(kind="exam", episode="x1")]
        sent = [command.publish(replace(each, subject="anna")) for each in exam]
        other.receive(sent)
        wrong_report = new_report(tmp_path, sent[1])
        for _ in range(2):
            assert monitor.request(DEVICE, "move", exam="x1", subject="ben")["ok"]
        assert monitor.request(DEVICE, "move", exam="x2", subject="ben")["refusal"] == "unknown"
        moved = command.store.exam_summary(DEVICE, "x1")
        assert (command.store.subjects(), moved.moves) == (["ben"], 1)
        assert not wrong_report.exists() and "ben" in report_of(tmp_path, moved).read_text()
        wait_for(lambda: monitor.payloads("exam_summary")[-1]["subject"] == "ben")
        late_take = a_result(exam="x1", subject="anna", device=DEVICE)
        other.receive([moved, *sent, late_take])
        assert (other.subjects(), other.count()) == (["ben"], 4)


@pytest.mark.parametrize(
    ("verdicts", "reason", "verdict", "urgencies"),
    [
        (["typical"], "within_norms", "inconclusive", []),
        (["atypical"], "weak_consonants", "atypical", [False]),
        (["inconclusive"] * 2, "no_response", "inconclusive", [True]),
    ],
)
def test_an_unfinished_exam_keeps_its_findings_and_is_concluded_once(
    config, analyzer, tmp_path, verdicts, reason, verdict, urgencies
):
    with Store(tmp_path) as store, exam_markers.held(store, a_marker("at-a-terminal")):
        exam_markers.save(store, a_marker())
        for each in verdicts:
            screening = Screening(verdict=each, reasons=(Reason(code=reason, text="t"),))
            store.add(a_result(device=DEVICE, subject="ben", exam="x1", screening=screening))
        with running_agent(config, analyzer) as shown:
            wait_for(lambda: not exam_markers.abandoned(store))
    summary, *alerts = shown
    assert (summary.exam, summary.verdict, codes(summary)[0]) == ("x1", verdict, "interrupted")
    assert [alert.urgent for alert in alerts] == urgencies


def test_an_agent_killed_in_an_exam_reports_it_at_the_next_start(room, tmp_path, analyzer):
    room.hiss()
    options = ["--device-id", DEVICE, "--state-dir", tmp_path]
    with subprocess.Popen([*COMMAND, "run", *options]) as agent:
        try:
            run = wait_for(lambda: ask_agent(tmp_path, "status")).health.run
            assert ask_agent(tmp_path, "exam", Request(exam="x1", subject="ben")).ok
        finally:
            agent.kill()
    with running_agent(settings(tmp_path), analyzer) as shown:
        (summary,) = wait_for(lambda: shown)
        again = ask_agent(tmp_path, "exam", Request(exam="x1", subject="ben"))
    assert (summary.subject, summary.verdict) == ("ben", "inconclusive")
    assert (again.exam, again.health.exam) == ("x1", None) and again.health.run != run


def test_an_exam_asked_for_twice_runs_once_and_stops_without_an_alert(room, tmp_path, analyzer):
    room.hiss()
    (tmp_path / "brief.yaml").write_text(
        "{name: brief, steps: [{id: a, task: free, instruction: Talk, wait_s: 1},"
        " {id: b, task: free, instruction: Talk, wait_s: 30}]}"
    )
    exam = replace(QUIET, protocol=str(tmp_path / "brief.yaml"))
    with running_agent(settings(tmp_path, exam=exam), analyzer) as shown:
        first, second = (ask_agent(tmp_path, "exam", Request(exam="x1")) for _ in range(2))
        assert (first.exam, second.exam, second.health.exam) == ("x1", "x1", "x1")
        other = ask_agent(tmp_path, "exam", Request(exam="x2"))
        assert (other.refusal, other.health.exam) == ("busy", "x1")
        ask_agent(tmp_path, "stop", Request(exam="x2"))
        wait_for(lambda: ask_agent(tmp_path, "status").progress.step == 2)
        wait_for(lambda: not ask_agent(tmp_path, "stop", Request(exam="x1")).health.exam)
    (summary,) = (each for each in shown if isinstance(each, ExamSummary | Alert))
    assert (summary.verdict, summary.urgent) == ("inconclusive", False)
    assert codes(summary)[:2] == ["stopped", "stopped"] and "Urgent" not in summary.handover


def test_enrolling_before_the_device_has_an_id_leaves_no_ghost(config, broker, analyzer, tmp_path):
    subscriber = broker.subscriber()
    options = ["--subject", "ada", "--consent", "Ada Obi", "--state-dir", tmp_path]
    enrolled = phonoscope("enrol", *options, "--broker", broker.url, "--input", *[CLEAR] * 3)
    assert "once `run` has started" in enrolled.stderr
    with running_agent(config, analyzer):
        alert = subscriber.wait("alert")[0]
        assert subscriber.request(DEVICE, "acknowledge", episode=alert["episode"])["ok"]
        alerts = subscriber.wait("alert", 2)
    assert [(a["device"], a["sequence"]) for a in alerts] == [(DEVICE, 1), (DEVICE, 2)]
    with Store(tmp_path) as store:
        assert store.devices() == [DEVICE] != [topics.host_device_id()]


@pytest.mark.usefixtures("no_devices")
def test_only_a_monitor_may_enrol_or_withdraw_and_never_without_consent(
    house, secure_broker, analyzer
):
    store, monitor = house.store, secure_broker.subscriber()
    store.add(a_result(device=DEVICE, subject="a patient"))
    outsider = secure_broker.subscriber("#", config=secure_broker.config("homeassistant"))
    with running_agent(settings(store.state_dir, mqtt=secure_broker.config(DEVICE)), analyzer):
        monitor.wait("health")
        outsider.publish(f"phonoscope/{DEVICE}/request/withdraw", f'{{"subject": "{SUBJECT}"}}')
        outsider.publish(f"phonoscope/{DEVICE}/request/status", "{}")
        monitor.wait("response/status")
        for consent in ("", "no", "I do not agree"):
            refused = monitor.request(DEVICE, "enrol", subject="ben", consent=consent)
            assert "no consent" in refused["error"]
        kept = monitor.request(DEVICE, "withdraw", subject="a patient")["enrolments"]["people"]
        assert [person["subject"] for person in kept] == [SUBJECT]
        for _ in range(2):
            gone = monitor.request(DEVICE, "withdraw", subject=SUBJECT)
            assert (gone["enrolments"]["people"], gone["health"]["state"]) == ([], "waiting")
    assert store.subjects() == ["a patient"]


@pytest.mark.parametrize(
    ("verdict", "reason", "urgent", "left", "alerts"),
    [
        ("typical", "within_norms", False, "inconclusive", False),
        ("inconclusive", "no_response", True, "inconclusive", False),
        ("atypical", "weak_consonants", False, "atypical", True),
        ("inconclusive", "wrong_words", True, "inconclusive", True),
    ],
)
def test_a_stop_clears_nobody_and_hides_no_finding(verdict, reason, urgent, left, alerts):
    summary = a_summary(verdict=verdict, urgent=urgent, reasons=(Reason(code=reason, text="t"),))
    stopped = as_stopped(summary, load_protocol("stroke"), None)
    assert (stopped.verdict, needs_alert(stopped)) == (left, alerts)


def test_a_stop_or_a_mute_ends_an_enrolment_and_closes_the_microphone(room, tmp_path, analyzer):
    room.hiss()
    with running_agent(settings(tmp_path, home=HomeConfig(require_enrolment=True)), analyzer):
        for verb in ("stop", "mute"):
            asked = Request(enrolment=verb, subject="ada", consent="Ada Obi")
            assert [ask_agent(tmp_path, "enrol", asked).health.enrolment for _ in "12"] == [
                verb
            ] * 2
            assert ask_agent(tmp_path, "exam").refusal == "busy"
            ask_agent(tmp_path, verb, Request(enrolment=verb))
            wait_for(lambda: not room.listeners())
            after = ask_agent(tmp_path, "enrol", asked).enrolments
            assert (after.people, after.progress.phase) == ((), "failed")
        assert "muted" in ask_agent(tmp_path, "enrol", replace(asked, enrolment="later")).error


def test_an_idle_agent_reads_no_more_for_a_long_history(room, house, broker, analyzer, monkeypatch):
    history, steps, ticks, tick = 3000, [], [], HomeMonitor.tick
    store = house.store
    with store.transaction():
        for n in range(history):
            old = a_result() if n % 3 else an_alert(episode=f"e{n}", state="acknowledged")
            store.add(replace(old, device=DEVICE, subject=SUBJECT))
        store.outbox.delivered(range(history + 1))

    def counted_tick(home, now):
        ticks.append(len(steps))
        home._store._database._connection.set_progress_handler(lambda: steps.append(1), 1)
        return tick(home, now)

    monkeypatch.setattr(HomeMonitor, "tick", counted_tick)
    room.hiss()
    with running_agent(settings(store.state_dir, mqtt=broker.config()), analyzer):
        wait_for(lambda: len(ticks) > 3)
    assert 0 < ticks[3] - ticks[2] < history / 3  # instructions of SQLite's, in a second
