import numpy as np
import pytest
import soundfile

from phonoscope.audio.files import read
from phonoscope.cli import enrolment
from phonoscope.config import HomeConfig
from phonoscope.device.local import ask_agent
from phonoscope.home.records import load_enrolments
from phonoscope.messages import topics
from phonoscope.store import Store
from support.agent import json_lines, phonoscope, running_agent, settings
from support.broker import broker, wait_for
from support.data import CLEAR, SLURRED
from support.messages import a_result, an_alert
from support.microphones import no_devices, room
from support.voices import join

NAME = "Wilhelmina Quartz"


def enrol(state, *more):
    inputs = ("--input", CLEAR, CLEAR, CLEAR)
    return phonoscope("enrol", "--subject", "p-0417", "--state-dir", state, *inputs, *more)


def test_nobody_is_enrolled_without_consent(tmp_path):
    done = enrol(tmp_path / "state")
    assert done.returncode and "--consent NAME" in done.stderr
    assert not (tmp_path / "state").exists()


def test_from_enrolment_through_an_urgent_alert_to_erasure(tmp_path, broker):
    state, subscriber = tmp_path / "state", broker.subscriber()
    known = ("--device-id", topics.host_device_id(), "--broker", broker.url)
    (trial,) = json_lines(enrol(state, "--consent", NAME, *known, "--json").stdout)
    assert subscriber.wait("alert")[0]["kind"] == trial["kind"] == "test"
    with Store(state) as store:
        assert load_enrolments(store, "p-0417")[0].consent.given_by == NAME
    (seen,) = json_lines(phonoscope("acknowledge", "--state-dir", state, "--json").stdout)
    assert (seen["episode"], seen["state"]) == (trial["episode"], "acknowledged")

    clear, slurred = (read(path, rate=16000) for path in (CLEAR, SLURRED))
    soundfile.write(tmp_path / "day.wav", join(clear, 2, slurred[: 16 * 16000], 90), 16000)
    ran = phonoscope("run", "--input", tmp_path / "day.wav", "--state-dir", state, "--json")
    first, *_, last = json_lines(ran.stdout)
    assert (first["subject"], first["comparison"]["state"]) == ("p-0417", "unchanged")
    assert (last["kind"], last["urgent"]) == ("sudden_change", True)

    erased = phonoscope("erase", "--subject", "p-0417", "--state-dir", state)
    assert "could not reach" in erased.stdout and "voiceprint: 1" in erased.stdout
    left = b"".join(path.read_bytes() for path in state.rglob("*") if path.is_file())
    assert not any(word in left for word in (b"p-0417", NAME.encode(), b"vector"))


def test_erase_works_on_a_monitor_s_store_and_refuses_an_unknown_id(tmp_path):
    with Store(tmp_path) as store:
        store.receive([a_result(device="bed-1", subject=subject) for subject in ("a", "b")])
        assert phonoscope("erase", "--subject", "a", "--state-dir", tmp_path).returncode == 0
        assert store.subjects() == ["b"]
    assert "holds nothing" in phonoscope("erase", "--subject", "B", "--state-dir", tmp_path).stderr


@pytest.mark.usefixtures("no_devices")
def test_acknowledge_reaches_a_running_agent(tmp_path, analyzer):
    with Store(tmp_path) as store, running_agent(settings(tmp_path), analyzer) as shown:
        store.add(an_alert(kind="exam", urgent=True))
        done = phonoscope("acknowledge", "e1", "--state-dir", tmp_path)
        assert "e1 (acknowledged)" in done.stdout
        assert wait_for(lambda: shown)[-1].state == "acknowledged"


def test_a_waiting_agent_listens_once_enrolled_by_microphone_and_stops_when_erased(
    tmp_path, analyzer, room, monkeypatch
):
    monkeypatch.setattr(enrolment, "WANTED_S", 8)
    monkeypatch.setattr("phonoscope.home.enrolling.LEAST_S", 8)
    config = settings(tmp_path, home=HomeConfig(require_enrolment=True))

    def state():
        return ask_agent(tmp_path, "status").health.state

    room.hiss()
    with running_agent(config, analyzer):
        assert state() == "waiting"
        room.play(np.tile(join(read(CLEAR, rate=16000), 2), 3))
        enrolment.enrol(config, "ada", [], consent=NAME, as_json=True)
        wait_for(lambda: state() == "listening")
        with Store(tmp_path) as store:
            assert load_enrolments(store, "ada")[0].microphone
        assert phonoscope("erase", "--subject", "ada", "--state-dir", tmp_path).returncode == 0
        wait_for(lambda: state() == "waiting")
