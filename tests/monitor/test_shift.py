"""A nurse's shift, in Chromium."""

import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import msgspec
import pytest
from playwright.sync_api import expect

from phonoscope.device import mute
from phonoscope.monitor import subscriber
from phonoscope.monitor.access import PASSWORD_VARIABLE
from phonoscope.store import Store
from support import made_up
from support.broker import free_port, wait_for
from support.browser import press
from support.data import CLEAR
from support.monitors import Puppet, ago

expect.set_options(timeout=90_000)

PASSWORD = "a long pass phrase"
WITH_A_SLOW_CLOCK = """
import runpy, time, time_machine
time_machine.travel(time.time() - 7 * 60).start()
runpy.run_module("phonoscope", run_name="__main__")
"""
PATIENT_EXAM = """\
version: 1
name: brief
steps:
  - {id: sentence, task: reading, instruction: Please say, text: The sky is blue., wait_s: 30}
"""
COUNT_TONES = """
window.tones = [];
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (at) {
  tones.push(this.frequency.value);
  start.call(this, at);
};
"""


@pytest.fixture
def bed(secure_broker, room, tmp_path):
    """A real agent, seven minutes slow, behind TLS and the shipped access rules."""
    (tmp_path / "brief.yaml").write_text(PATIENT_EXAM)
    settings = {
        "device_id": "bed-4",
        "subject": "Anna",
        "store": {"state_dir": str(tmp_path / "device")},
        "mqtt": secure_broker.config("bed-4", profile=True),
        "exam": {"protocol": "brief.yaml", "spoken_prompts": False},
    }
    (tmp_path / "agent.yaml").write_bytes(msgspec.json.encode(settings))
    room.hiss(600)
    command = [sys.executable, "-c", WITH_A_SLOW_CLOCK, "run", "--config", tmp_path / "agent.yaml"]
    with ExitStack() as stack:

        def start():
            agent.process = stack.enter_context(subprocess.Popen(command))
            stack.callback(agent.process.kill)

        agent = SimpleNamespace(start=start, state_dir=tmp_path / "device")
        start()
        yield agent


def row(page, subject):
    return page.locator("#devices tr", has_text=subject)


def test_the_ward_says_only_what_a_real_agent_has_confirmed(
    bed, secure_broker, room, start_monitor, page, monkeypatch, complaints
):
    monitor = start_monitor(secure_broker.config("monitor"))
    ward, device = page, page.context.new_page()
    ward.goto(monitor.url)
    expect(ward.locator("#devices .flags")).to_have_text("Nobody enrolled Clock 7 min slow")
    device.goto(f"{monitor.url}device?id=bed-4")
    room.play(CLEAR)
    expect(device.locator("#hearing .speaker")).to_be_visible()
    expect(row(ward, "Anna").locator(".typical")).to_be_visible()
    expect(row(ward, "Anna")).to_contain_text("under 1 min ago")

    # Carl's alert stands beside no verdict of Anna's.
    with Store(bed.state_dir) as store:
        store.add(made_up.alert(subject="Carl", urgent=True, time=ago(minutes=7)))
    expect(row(ward, "Carl")).to_contain_text(re.compile("Urgent.*under 1 min.*No verdict", re.S))

    # A stalled agent does not mute late, and gets the acknowledgement once it is back.
    bed.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as briefly:
        briefly.setattr(subscriber, "ANSWER_S", 1)
        press(device, "Mute")
        expect(device.locator(".notice")).to_contain_text("Not muted")
    expect(device.locator("#state")).to_contain_text("Offline or silent")
    press(device, "Acknowledge")
    expect(device.locator("#alerts")).to_contain_text("has not been told yet")
    bed.process.send_signal(signal.SIGCONT)
    with Store(bed.state_dir) as store:
        wait_for(lambda: [alert.state for alert in store.episodes()] == ["acknowledged"])
    assert mute.muted(bed.state_dir) is None
    press(device, "Mark as resolved")
    expect(device.locator("#history")).to_contain_text("Mute (failed)")

    press(device, "Mute")
    expect(device.locator("#state")).to_contain_text("Muted")
    assert room.listeners() == 0
    press(device, "Unmute")
    expect(device.locator("#state")).to_contain_text("Was typical")
    expect(device.locator("#state")).not_to_contain_text("Muted")

    # The handover goes by the ward's clock, and a corrected form joins no other person's exam.
    form = {"exam": "x", "device": "bed-4", "protocol": "", "last_known_well": "1m"}
    begun = monitor.fetch("/start_exam", form | {"subject": "Dora"}).headers["Location"]
    corrected = monitor.fetch("/start_exam", form | {"subject": "Cora"}).headers["Location"]
    assert begun.startswith("/exam?") and corrected.startswith("/device?")
    press(device, "Stop exam")
    (summary,) = wait_for(lambda: list(monitor.store.messages(type="exam_summary")))
    assert re.search("(1 minute|2 minutes) before", summary.handover)
    expect(device.locator("#running-exam")).to_be_empty()

    # The agent dies in an exam, and the broker dies before it has saved that.
    staff = secure_broker.subscriber()
    assert staff.request("bed-4", "exam", subject="Ben")["error"] is None
    state = ward.locator("#devices .flags")
    expect(state).to_contain_text("Exam running")
    secure_broker.process.send_signal(signal.SIGUSR1)
    wait_for((secure_broker.folder / "mosquitto.db").exists)
    bed.process.kill()
    expect(state).to_contain_text(re.compile("Offline for.*Exam incomplete", re.S))
    secure_broker.stop(crash=True)
    expect(ward).to_have_title(re.compile("^Not current"))
    secure_broker.start()
    assert secure_broker.subscriber().wait("availability") == ["online"]
    expect(ward).to_have_title(re.compile("^Ward"))
    ward.reload()
    expect(state).to_contain_text(re.compile("Offline or silent.*Exam incomplete", re.S))
    assert ward.locator(".typical").count() == 0

    bed.start()
    expect(row(ward, "Ben").locator(".called")).to_contain_text("Exam incomplete")
    expect(state).not_to_contain_text("Offline")


def test_a_wall_display_sounds_says_when_it_is_blind_and_outlasts_a_restart(
    broker, start_monitor, page, monkeypatch, complaints
):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monitor, device = start_monitor(broker.config(), port=free_port()), Puppet(broker)
    page.add_init_script(COUNT_TONES)
    page.clock.install()
    page.goto(f"{monitor.url}subjects")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")
    press(page, "Sound is off")
    expect(page.locator("#sound")).to_have_text("Sound is on")

    def hears(pitch):
        wait_for(lambda: page.clock.run_for(1000) or pitch in page.evaluate("tones"))

    monitor.close()
    hears(330)
    expect(page.locator("#lost")).to_contain_text("Not current")
    expect(page).to_have_title(re.compile("^Not current"))
    assert 1175 not in page.evaluate("tones")
    device.send(made_up.alert(urgent=True))
    start_monitor(broker.config(), port=monitor.port)
    hears(1175)
    expect(page).to_have_title("(1) Urgent · Subjects · Phonoscope")
    expect(page.locator("#lost")).to_be_empty()


def test_a_live_update_keeps_the_focus_but_never_on_an_alert_that_has_changed(
    broker, start_monitor, page, complaints
):
    monitor = start_monitor(broker.config()).connected()
    device = Puppet(broker)
    (seen,) = device.send(made_up.alert())
    monitor.wait_for("Sudden change")
    page.goto(f"{monitor.url}device?id=bed-4")
    acknowledge = page.get_by_role("button", name="Acknowledge")
    acknowledge.focus()
    device.send(made_up.alert(reminder=1))
    expect(page.locator("#alerts")).to_contain_text("Reminders so far: 1")
    expect(acknowledge).to_be_focused()
    device.send(made_up.alert(urgent=True))
    expect(page.locator("#alerts")).to_contain_text("Urgent")
    expect(page.locator("#alerts")).to_be_focused()

    # As if the page had not yet been refreshed.
    page.locator("[name=alert]").evaluate("(field, id) => field.value = id", seen.id)
    page.locator("#alerts form").evaluate("form => form.submit()")
    expect(page.locator(".notice")).to_contain_text("Not acknowledged: the alert has changed")
    assert "acknowledge" not in dict(device.asked)
    device.send(made_up.alert(urgent=True, state="acknowledged"))
    expect(page.locator("#alerts")).to_contain_text("Acknowledged elsewhere")
    assert page.locator(".notice").count() == 0


def test_what_a_colleague_has_done_leaves_no_false_notice_or_name(broker, start_monitor, page):
    monitor, device = start_monitor(broker.config()).connected(), Puppet(broker)
    (summary,) = device.send(made_up.exam()[-1])
    monitor.wait_for("p017")
    page.goto(f"{monitor.url}device?id=bed-4")
    page.get_by_label("Last known well").fill("at tea")
    press(page, "Start exam")
    expect(page.locator(".notice")).to_contain_text("The exam did not begin")
    device.report(state="exam", exam="exam-2")
    expect(page.locator("#running-exam")).to_contain_text("An exam is running")
    assert page.locator(".notice").count() == 0

    page.goto(f"{monitor.url}report?id={summary.id}")
    monitor.fetch("/move_visit", {"id": summary.id, "subject": "Ben"})
    expect(page.locator("h1")).to_contain_text("Ben")


def test_a_display_whose_subject_is_erased_goes_back_to_the_ward(start_monitor, page):
    monitor = start_monitor()
    monitor.store.receive([made_up.result()])
    page.goto(f"{monitor.url}subject?id=p017")
    monitor.store.erase("p017")
    page.wait_for_url(monitor.url)
