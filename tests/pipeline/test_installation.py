"""The package as users install it: outside the checkout, and with the runtime alone."""

import json
import subprocess
import sys

from support.data import REPOSITORY


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_install_from_git_works_with_its_models_and_no_training_framework(tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, program = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/phonoscope"
    run(pip, "install", "--quiet", "--no-compile", f"git+{REPOSITORY.as_uri()}")
    installed = {
        package["name"].lower() for package in json.loads(run(pip, "list", "--format=json"))
    }
    assert not installed & {
        "tensorflow",
        "tensorflow-cpu",
        "tensorflow_cpu",
        "torch",
        "keras",
        "scipy",
    }

    shown = run(program, "demo", "--json", "--report", "report.html", cwd=tmp_path)
    verdicts = [json.loads(line)["screening"]["verdict"] for line in shown.splitlines()]
    assert verdicts == ["typical", "atypical"]
    assert "biomarkers" in run(program, "--help")
    refused = subprocess.run([program, "train", "."], cwd=tmp_path, capture_output=True, text=True)
    assert (refused.returncode, "[train]" in refused.stderr) == (1, True)
