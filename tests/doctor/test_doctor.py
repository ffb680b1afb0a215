import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest

from phonoscope.audio.files import read
from phonoscope.config import AudioConfig, Config, MqttConfig, StoreConfig
from phonoscope.device.mute import mute
from phonoscope.doctor import checks
from phonoscope.doctor.broker import check_broker
from phonoscope.doctor.checks import judge_speed
from phonoscope.doctor.sound import check_sound, judge_microphone, judge_room
from phonoscope.models.bundle import checksum
from support.broker import broker, secure_broker, wait_for
from support.data import CLEAR, REPOSITORY
from support.microphones import RATE, no_devices, room

PHONOSCOPE = [sys.executable, "-m", "phonoscope"]
NOISE = np.random.default_rng(0).standard_normal(8 * RATE).astype(np.float32)


def checks_in(output):
    return {check["name"]: check for check in map(json.loads, output.splitlines())}


def test_beside_a_running_agent_everything_is_checked_and_a_meter_is_shown(room, broker, tmp_path):
    options = ["--state-dir", tmp_path / "state", "--broker", broker.url, "--device-id", "bed-4"]
    subscriber = broker.subscriber()
    room.hiss()
    agent = subprocess.Popen([*PHONOSCOPE, "run", *options], stdout=subprocess.DEVNULL)
    screen, terminal = pty.openpty()
    try:
        subscriber.wait("availability")
        wait_for(room.listeners)
        command = [*PHONOSCOPE, "doctor", "--json", "--seconds=4", *options]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal)
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while part := os.read(screen, 4096):
                shown += part
        wait_for(room.listeners)  # the agent has the microphone back
        assert len(subscriber.payloads("availability")) == 1
    finally:
        os.close(screen)
        agent.terminate()
        agent.wait()
    checks = checks_in(done.stdout)
    for name in ("models", "broker", "agent", "speaker", "microphone", "room"):
        assert checks[name]["status"] == "ok", checks[name]
    assert {"disk", "clock"} < set(checks)
    assert checks["speed"]["values"]["headroom"] > 0
    assert checks["room"]["values"]["noise_dbfs"] == pytest.approx(-71, abs=2)
    assert b"[#####" in shown


def spoil_checksum(folder):
    (folder / "cnn.tflite").write_bytes((folder / "cnn.tflite").read_bytes()[:-1])


def remove_model(folder):
    (folder / "cnn.tflite").unlink()


def make_unloadable(folder):
    (folder / "cnn.tflite").write_bytes(b"not a model, but with the right checksum")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["checksums"]["cnn.tflite"] = checksum(folder / "cnn.tflite")
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(spoil_checksum, "checksum"), (remove_model, "No such file"), (make_unloadable, "cannot run")],
)
def test_a_bad_bundle_is_refused_by_name(no_devices, tmp_path, damage, cause):
    folder = shutil.copytree(REPOSITORY / "firmware_models", tmp_path / "bundle")
    damage(folder)
    for command in ("run", "doctor"):
        done = subprocess.run(
            [*PHONOSCOPE, command, "--models", folder], capture_output=True, text=True, timeout=120
        )
        said = done.stdout + done.stderr
        assert done.returncode == 1
        assert str(folder / "cnn.tflite") in said
        assert cause in said
        assert "Traceback" not in said
    assert "no microphone was found" in said  # one failure hides no other


def test_the_broker_is_diagnosed_by_cause(secure_broker, tmp_path):
    def check(device="bed-4", **changes):
        found = check_broker(
            Config(device_id=device, mqtt=secure_broker.config("bed-4", **changes))
        )
        assert "secret-of" not in found.text
        return f"{found.status}: {found.text}"

    (tmp_path / "wrong").write_text("secret-of-nobody")
    assert check().startswith("ok")
    assert "refused the login" in check(password_file=str(tmp_path / "wrong"))
    assert "not trusted" in check(ca_file=None)
    assert "denies phonoscope/other/" in check(device="other")
    assert check(protocol="3.1.1").startswith("warning")
    secure_broker.stop()
    assert check().startswith("failed")
    assert "check that it is running" in check()
    assert check_broker(Config(mqtt=MqttConfig())).status == "skipped"


def sound_checks(config):
    return {c.name: c for c in check_sound(config, None, listen_s=4, meter=lambda _: None)}


def test_a_muted_device_is_not_listened_to(no_devices, tmp_path):
    mute(tmp_path, "local")
    checks = sound_checks(Config(store=StoreConfig(state_dir=str(tmp_path))))
    assert "muted" in checks["microphone"].text
    assert checks["room"].status == "skipped"


def test_a_dead_microphone_fails_and_is_no_quiet_room(room):
    checks = sound_checks(Config(audio=AudioConfig(speaker="absent")))
    assert (checks["microphone"].status, checks["room"].status) == ("failed", "skipped")
    assert "only zeros" in checks["microphone"].text
    assert checks["speaker"].status == "warning"


@pytest.mark.parametrize(
    ("samples", "lost_s", "fix"),
    [(NOISE.clip(-1, 1), 0, "gain down"), (NOISE * 1e-5, 0, "gain up"), (NOISE / 99, 1, "cable")],
)
def test_a_poor_level_says_which_way_to_turn(samples, lost_s, fix):
    check = judge_microphone("USB", samples, lost_s)
    assert check.status == "warning"
    assert fix in check.text


def test_a_noisy_room_is_told_from_a_quiet_one(analyzer):
    speech = read(CLEAR, rate=RATE)[: len(NOISE)]
    quiet, noisy = (judge_room(speech + NOISE * speech.std() * k, analyzer) for k in (0.01, 1))
    assert quiet.status == "ok"
    assert quiet.values["snr_db"] > 25
    assert noisy.status == "warning"
    assert judge_room(NOISE / 20, analyzer).status == "warning"


def test_little_headroom_is_a_warning_and_none_a_failure():
    assert [judge_speed(15, s).status for s in (1, 10, 20)] == ["ok", "warning", "failed"]


def test_the_disk_check_finds_faults_and_leaves_nothing_behind(tmp_path):
    def check(folder, max_mb=1):
        return checks.check_disk(StoreConfig(state_dir=str(folder), max_mb=max_mb))

    assert check(tmp_path / "new").status == "ok"
    assert not list(tmp_path.iterdir())
    assert "lower store.max_mb" in check(tmp_path / "new", max_mb=10**12).text
    (tmp_path / "file").touch()
    assert check(tmp_path / "file").status == "failed"
    tmp_path.chmod(0o755)
    assert "chmod 700" in check(tmp_path).text


def test_an_unsynchronised_clock_says_how_to_set_it(monkeypatch):
    monkeypatch.setattr(checks, "clock_trusted", lambda: False)
    assert checks.check_clock().status == "warning"
    assert "timedatectl" in checks.check_clock().text
