import json
import os
import subprocess
import sys

from support.broker import broker
from support.data import REPOSITORY


def test_a_short_fault_run_loses_nothing(broker):
    command = [sys.executable, REPOSITORY / "benchmarks/faults.py", "--kills=5", "--restarts=2"]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY / "tests")}
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    counts = json.loads(run.stdout)
    assert (counts["kills"], counts["broker_restarts"]) == (5, 2)
    assert counts["stored"] >= counts["shown"] >= 7
    assert counts["held_on_a_full_disk"] != 0
