"""What is known of each device and person, and what is still open."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from phonoscope.config import MonitorConfig, StoreConfig
from phonoscope.messages.result import Comparison, Reason
from phonoscope.monitor import matters
from phonoscope.monitor.concerns import Concerns
from phonoscope.monitor.fleet import OwnDevice
from phonoscope.monitor.handling import Action
from phonoscope.monitor.presence import Presence
from phonoscope.monitor.verdicts import LastVerdicts
from phonoscope.monitor.ward import Ward
from phonoscope.store import Store, retention
from support import made_up
from support.messages import a_result
from support.monitors import ago, health


class Scene:
    def __init__(self, store):
        self.store, self.presence = store, Presence()
        self.verdicts = LastVerdicts(store)
        self.restart()

    def restart(self, keep_days=730):
        self.concerns = Concerns(self.store, OwnDevice(self.store, is_exposed=False), keep_days)

    def ward(self, **settings):
        statuses = self.presence.statuses()
        return Ward(
            self.store, statuses, self.concerns.all(), self.verdicts, MonitorConfig(**settings)
        )

    def report(self, device="bed-4", **changes):
        self.presence.hear(health(device, **changes))

    def listen(self, device="bed-4", **changes):
        """It has been listening for two hours."""
        for minutes in range(120, 0, -1):
            then = ago(minutes=minutes)
            self.presence.hear(health(device, time=then, **changes), then)
        self.report(device, **changes)

    def hear(self, *messages):
        return self.store.receive([replace(each, time=datetime.now(UTC)) for each in messages])

    def flags(self, device="bed-4"):
        return [flag.text for flag in self.ward().device(device).flags]

    def calls(self):
        return [(call.matter.title, call.stage) for call in self.ward().calls]

    def rows(self, device="bed-4"):
        ward = self.ward()
        return [
            (person.subject, len(person.calls), shown(person.finding))
            for person in ward.people_at(ward.device(device))
        ]


def shown(finding):
    return finding and ("" if finding.is_current else "was ") + finding.outcome.label


def reasons(*codes):
    return tuple(Reason(code=code, text="") for code in codes)


def summary(exam="exam-1", **changes):
    return replace(made_up.exam()[-1], exam=exam, **changes)


@pytest.fixture
def scene(tmp_path, monkeypatch):
    for module in (matters, retention):
        monkeypatch.setattr(module, "clock_trusted", lambda: True)
    with Store(tmp_path, durable=False) as store:
        yield Scene(store)


def test_devices_that_need_attention_come_first_and_the_oldest_emergency_leads(scene):
    for name in "abgij":
        scene.report(name)
    scene.report("b", uptime_s=90_000)
    scene.report("c", enrolled=False)
    scene.report("d", state="fault", faults=reasons("microphone"))
    scene.presence.hear(health("e"), ago(hours=3))
    scene.presence.set_availability("e", online=False)
    scene.presence.hear(health("f"), ago(minutes=10))
    scene.report("h", muted="local")
    scene.store.receive(
        [
            made_up.result(device="a", time=ago(minutes=1)),
            made_up.result(device="b", time=ago(hours=25)),
            made_up.alert(device="a", state="acknowledged"),
            made_up.alert(device="g", time=ago(days=2)),
            made_up.alert(device="h", urgent=True, time=ago(minutes=5)),
            made_up.alert(device="i", urgent=True, time=ago(minutes=9)),
            made_up.alert(device="i", urgent=True, time=ago(minutes=1), reminder=1),
            made_up.alert(device="j", urgent=True, state="acknowledged"),
        ]
    )
    assert [(d.id, *(flag.text for flag in d.flags)) for d in scene.ward().devices()] == [
        ("i",),
        ("h", "Muted on the device"),
        ("g",),
        ("j",),
        ("e", "Offline for 3 h"),
        ("f", "Offline or silent for 10 min"),
        ("d", "Microphone fault"),
        ("b", "Not heard for too long"),
        ("c", "Nobody enrolled"),
        ("a",),
    ]


def test_a_listed_device_that_never_appeared_is_shown(scene):
    (device,) = scene.ward(devices=("bed-9",)).devices()
    assert (device.id, device.flags[0].text) == ("bed-9", "Offline or silent")


@pytest.mark.parametrize(
    ("minutes", "status", "current"),
    [
        (5, {}, True),
        (5, {"enrolled": False}, True),
        (61, {}, False),
        (-60, {}, False),
        (5, {"muted": "remote"}, False),
        (5, {"state": "fault"}, False),
        (5, {"state": "waiting"}, False),
        (5, {"state": "file"}, False),
        (5, {"faults": reasons("store")}, False),
        (5, {"notices": reasons("new_room")}, False),
    ],
)
def test_typical_is_current_only_if_recent_and_still_watched(scene, minutes, status, current):
    scene.listen(**status)
    scene.store.receive([made_up.result(time=ago(minutes=minutes))])
    assert scene.ward().person("p017").finding.is_current is current


def test_typical_is_not_current_while_a_message_is_missing(scene):
    scene.listen(stream="s")
    scene.hear(made_up.result(stream="s", sequence=2))
    assert scene.rows() == [("p017", 0, "was Typical")]
    scene.hear(made_up.result(stream="s", sequence=1))
    assert scene.rows() == [("p017", 0, "Typical")]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"comparison": Comparison(state="unchanged", baseline="b")}, "Typical"),
        ({"comparison": Comparison(state="changed", baseline="b")}, "Unlike baseline"),
        ({"comparison": Comparison(state="suspended", baseline="b")}, "was Typical"),
        ({"source": "last-year.wav"}, "was Typical"),
    ],
)
def test_speech_within_the_norms_is_not_always_green(scene, changes, words):
    scene.listen()
    theirs, _ = scene.hear(made_up.result(**changes), made_up.result(subject="their wife"))
    assert scene.ward().is_current(theirs) == (words == "Typical")
    assert shown(scene.ward().person("p017").finding) == words


@pytest.mark.parametrize(("source", "words"), [("microphone", "Typical"), ("file", "was Typical")])
@pytest.mark.parametrize("state", ["exam", "lent"])
def test_after_an_exam_only_what_it_heard_live_is_green(scene, state, source, words):
    scene.listen()
    scene.hear(made_up.result(subject="Carl"))
    scene.report(state=state)
    step = made_up.result(exam="exam-1", source=source)
    scene.hear(step, summary(verdict="typical", results=(step.id,)))
    scene.report()
    assert scene.rows() == [("p017", 0, words)]
    assert shown(scene.ward().person("Carl").finding) == "was Typical"


def test_a_recent_warning_does_not_fade_with_its_device(scene):
    scene.listen()
    scene.hear(made_up.result("atypical"))
    scene.presence.set_availability("bed-4", online=False)
    assert scene.rows() == [("p017", 0, "Atypical")]


@pytest.mark.parametrize("is_exam", [False, True])
@pytest.mark.parametrize(("first", "second"), [(0, -7), (7, 0), (-20, -7), (0, -9000)])
def test_a_wrong_clock_lets_no_typical_hide_a_later_verdict(scene, first, second, is_exam):
    worse = summary(verdict="inconclusive") if is_exam else made_up.result("inconclusive")
    for bed, ahead, minutes, said in (("a", first, 3, made_up.result()), ("b", second, 1, worse)):
        scene.report(bed, time=ago(minutes=-ahead), uptime_s=7200)
        with time_machine.travel(ago(minutes=minutes)):
            scene.store.receive([replace(said, device=bed, time=ago(minutes=-ahead))])
    assert scene.rows("a") == [("p017", 0, "Inconclusive")]


BREAKS = {
    "mute": lambda presence, report: presence.hear(replace(report, muted="remote")),
    "fault": lambda presence, report: presence.hear(replace(report, state="fault")),
    "restart": lambda presence, report: presence.hear(replace(report, run=f"{report.run}+")),
    "will": lambda presence, _: presence.set_availability("bed-4", online=False),
    "no broker": lambda presence, _: presence.doubt(),
    "no answer": lambda presence, _: presence.doubt("bed-4"),
}


@given(st.lists(st.sampled_from([*BREAKS, *["speech", "report", "online", "retained"] * 3])))
def test_speech_is_vouched_for_only_while_nothing_has_broken_the_watch(events):
    presence, speech, is_watching, is_vouched = Presence(), None, False, False
    start, run = ago(minutes=30), "run-1"
    for tick, event in enumerate(events):
        report = health(time=start + timedelta(seconds=tick), run=run)
        if event in BREAKS:
            BREAKS[event](presence, report)
            is_watching, is_vouched = event == "restart", False
            run = presence.statuses()["bed-4"].health.run if event == "restart" else run
        elif event == "speech":
            speech, is_vouched = a_result(time=report.time), is_watching
        elif event == "report":
            presence.hear(report)
            is_watching = True
        elif event == "online":
            presence.set_availability("bed-4", online=True)
        else:
            presence.recall(report)
        status = presence.statuses().get("bed-4")
        assert bool(speech and status and status.has_watched_since(speech)) == is_vouched


@pytest.mark.parametrize(("minutes", "flag"), [(7, "Clock 7 min fast"), (-90, "Clock 1 h slow")])
def test_a_wrong_clock_still_gives_the_age_until_it_is_set(scene, minutes, flag):
    then = datetime.now(UTC) + timedelta(minutes=minutes)
    scene.report(time=then, uptime_s=700, clock_trusted=False)
    scene.store.receive([made_up.alert(time=then - timedelta(minutes=10), clock_trusted=False)])
    assert scene.flags() == [flag]
    assert round(scene.ward().calls[0].waited.total_seconds() / 60) == 10
    scene.report(time=ago(days=-300), uptime_s=701)
    assert scene.ward().calls[0].waited is None


def test_two_devices_with_one_id_show_but_a_restart_does_not(scene):
    for run in ("first", "second", "third"):
        scene.report(run=run)
    assert scene.flags() == []
    scene.report(run="second")
    assert scene.flags() == ["Two devices have this id"]


def test_a_verdict_stands_beside_its_own_subject(scene):
    scene.listen()
    scene.hear(made_up.alert(subject="Carl", urgent=True), made_up.result(subject="Anna"))
    assert scene.rows() == [("Carl", 1, None), ("Anna", 0, "Typical")]
    scene.hear(made_up.result(subject=None))
    assert scene.rows() == [("Carl", 1, None), (None, 0, "was Typical")]
    scene.hear(made_up.result(subject="Carl"))
    assert scene.rows() == [("Carl", 1, "was Typical")]


def test_a_bed_shows_what_its_last_subject_has_said_elsewhere_since(scene):
    scene.listen()
    scene.listen("bed-5")
    scene.hear(made_up.result(), made_up.result("atypical", device="bed-5"))
    assert scene.rows() == [("p017", 0, "Atypical")]


def test_an_atypical_exam_stays_flagged_whatever_the_clock_or_later_speech(scene):
    scene.listen()
    scene.store.receive([replace(each, clock_trusted=False) for each in made_up.exam()])
    scene.hear(made_up.result(), summary("exam-2", verdict="typical"))
    assert scene.calls() == [("Atypical exam", "open")]
    assert scene.rows() == [("p017", 1, "was Typical")]
    scene.concerns.acknowledge("bed-4", scene.ward().calls[0].matter.ids[0])
    scene.restart()
    assert scene.rows() == [("p017", 0, "Typical")]


def test_an_exams_own_alert_is_its_only_flag_even_after_that_has_expired(scene):
    scene.hear(*made_up.exam(), made_up.alert(kind="exam", episode="exam-1"))
    assert scene.calls() == [("Exam alert", "open")]
    scene.store._database.rows("UPDATE messages SET stored = stored - 2 * 86400")
    retention.enforce(scene.store, StoreConfig(keep_days=1))
    scene.restart(keep_days=1)
    assert scene.calls() == []


def test_a_step_is_no_verdict_and_an_unfinished_exam_is_flagged_until_one_finishes(scene):
    scene.listen(state="exam", exam="exam-1")
    scene.hear(made_up.result(exam="exam-1"))
    assert scene.rows() == [("p017", 0, "Exam running")]
    scene.presence.set_availability("bed-4", online=False)
    assert scene.rows() == [("p017", 1, "Exam incomplete")]
    scene.hear(summary(verdict="inconclusive", reasons=reasons("interrupted")))
    scene.hear(summary("exam-2", verdict="inconclusive", reasons=reasons("interrupted", "stopped")))
    scene.hear(summary("exam-3", verdict="typical", subject="p018"))
    assert scene.calls() == [("Exam incomplete", "open")]
    scene.hear(made_up.result("atypical", exam="exam-4"), summary("exam-5", verdict="typical"))
    assert scene.calls() == [("Exam incomplete, with atypical speech", "open")]


def test_an_acknowledgement_covers_reminders_and_nothing_that_has_changed(scene):
    (seen,) = scene.hear(made_up.alert())
    scene.hear(made_up.alert(reminder=1))
    assert scene.concerns.acknowledge("bed-4", seen.id)
    scene.hear(made_up.alert(reminder=2))
    assert scene.calls() == []
    assert "Acknowledgement not yet delivered" in scene.flags()
    scene.hear(made_up.alert(urgent=True))
    assert not scene.concerns.acknowledge("bed-4", seen.id)
    assert scene.calls() == [("Sudden change", "open")]
    assert "Acknowledgement not yet delivered" not in scene.flags()


def test_an_acknowledgement_of_version_1_holds_until_the_next_reminder(scene):
    (alert,) = scene.hear(made_up.alert())
    scene.store.documents.save("handled_alert", "p017", True, key=alert.id)
    scene.restart()
    assert scene.calls() == []
    scene.hear(made_up.alert(reminder=1))
    assert scene.calls() == [("Sudden change", "open")]


def test_what_staff_did_expires_with_the_messages(scene):
    for days in (1, 9):
        action = Action(
            time=ago(days=days), verb="mute", subject=f"p{days}", address="", is_done=True
        )
        scene.concerns.handlings.note("bed-4", action)
        scene.store.documents.save("handled_alert", f"p{days}", True, key=f"alert-{days}")
    scene.hear(made_up.alert(id="alert-1"))
    scene.restart(keep_days=7)
    scene.concerns.handlings.expire([each.matter for each in scene.concerns.all()])
    assert [action.subject for action in scene.concerns.handlings.actions("bed-4")] == ["p1"]
    assert scene.store.documents.names("handled_alert") == [("p1", "alert-1")]


@pytest.mark.parametrize("said", [{"notices": reasons("new_microphone")}, {"run": None}])
def test_a_suspended_comparison_outlasts_its_acknowledged_alert(scene, said):
    scene.report(**said)
    scene.hear(made_up.alert(kind="suspended", state="acknowledged"))
    assert scene.flags() == ["Comparison suspended"]
    scene.report(run=said.get("run", "run-1"))
    scene.hear(made_up.result(comparison=Comparison(state="suspended", baseline="b")))
    assert scene.flags() == ["Comparison suspended"]
    scene.hear(made_up.compared(0, 4.5))
    assert scene.flags() == []


def test_what_limits_home_monitoring_is_flagged(scene):
    scene.report(notices=reasons("only_other_voices", "of_a_later_release", "rebuilding_baseline"))
    assert scene.flags() == [
        "Only other voices heard",
        "Monitoring limited",
        "Rebuilding the baseline",
    ]
