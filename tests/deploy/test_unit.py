import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from phonoscope.config.loading import SYSTEM_FILE, load_config
from support.data import REPOSITORY

DEPLOY = REPOSITORY / "deploy"
UNIT = (DEPLOY / "phonoscope.service").read_text()
needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="no systemd-analyze")


def analyze(tmp_path, *arguments):
    """The program must exist for that, so the unit is pointed at this environment's."""
    unit = tmp_path / "phonoscope.service"
    unit.write_text(UNIT.replace("/opt/phonoscope/current/bin", str(Path(sys.executable).parent)))
    command = ["systemd-analyze", *arguments, unit]
    return subprocess.run(command, capture_output=True, text=True)


@needs_systemd
def test_systemd_accepts_every_line_of_the_unit(tmp_path):
    done = analyze(tmp_path, "verify")
    assert done.returncode == 0, done.stderr
    assert "phonoscope" not in done.stderr  # a misspelt key is only a warning


@needs_systemd
def test_the_unit_is_hardened(tmp_path):
    done = analyze(tmp_path, "security", "--offline=true", "--threshold=20")
    assert done.returncode == 0, done.stdout


def test_the_installed_settings_match_the_unit_and_wait_for_an_enrolment():
    config = load_config(DEPLOY / "config.yaml")
    assert config.home.require_enrolment
    assert f"\nStateDirectory={Path(config.store.state_dir).relative_to('/var/lib')}\n" in UNIT
    assert f" run --config {SYSTEM_FILE}\n" in UNIT


def test_the_examples_in_the_installed_settings_are_real_keys(tmp_path):
    lines = (DEPLOY / "config.yaml").read_text().splitlines()[2:]
    uncommented = [line.replace("# ", "", line.lstrip().startswith("#")) for line in lines]
    (tmp_path / "config.yaml").write_text("\n".join(uncommented))
    config = load_config(tmp_path / "config.yaml")
    assert (config.device_id, config.audio.microphone) == ("kitchen", "USB")
    assert config.mqtt.password_file == str(tmp_path / "mqtt-password")
