"""Time and memory at the usual size of a job, and at ten times that."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from importlib import import_module

import numpy as np
from msgspec.structs import replace

from benchmarks import clock, live
from benchmarks.inputs import RATE, Inputs
from phonoscope.store import Store

Job = Callable[[Inputs, int], tuple[float, float]]
"""From a size to the CPU seconds and the peak megabytes."""

_ROW_S = 0.5  # about a word, so that 50,000 of them take minutes
_IDLE_S = 20


def _interview(inputs: Inputs, minutes: int) -> tuple[float, float]:
    turns = zip(inputs.speaker(0), inputs.speaker(1), strict=False)
    talk = np.concatenate([samples for both in turns for samples, _ in both])
    path = inputs.save("interview", np.resize(talk, 360 * RATE), times=minutes // 6)
    cost = clock.run([*clock.PHONOSCOPE, "analyze", path, "--by", "voice", "--json"])
    path.unlink()
    return cost.cpu_s, cost.peak_mb


def _manifest(inputs: Inputs, rows: int) -> tuple[float, float]:
    """Each row is a different stretch of one recording."""
    name, path = inputs.lasting(600).name, inputs.folder / f"rows{rows}.csv"
    starts = np.linspace(0, 600 - _ROW_S, rows, endpoint=False)
    lines = (f"{name},s{n // 10},{at:.3f},{at + _ROW_S:.3f}" for n, at in enumerate(starts))
    path.write_text("\n".join(["path,speaker,start,end", *lines]))
    table = path.with_name(f"table{rows}.csv")
    cost = clock.run([*clock.PHONOSCOPE, "analyze", "--manifest", path, "--csv", table])
    return cost.cpu_s, cost.peak_mb


def _idle(inputs: Inputs, results: int) -> tuple[float, float]:
    """The agent's own process, for a minute."""
    result, now = import_module("support.made_up").result(), datetime.now(UTC)
    with live.quiet_room(inputs.folder / f"idle{results}") as room:
        with Store(room.folder / "state") as store, store.transaction():
            for ago in range(results, 0, -1):
                when = now - timedelta(minutes=ago)
                made = replace(result, id=str(uuid.uuid4()), time=when, sequence=results - ago + 1)
                store.adopt(made, undelivered=False)
        with live.agent(room.folder, room.env) as (process, _):
            cost_s = live.idle_s(process.pid, inputs.scaled(_IDLE_S))[0]
            return 60 * cost_s, live.peak_mb(process.pid)[0]


def measure(inputs: Inputs) -> None:
    jobs: list[tuple[str, Job, int, str]] = [
        ("An interview, `--by voice`", _interview, 60, "minutes"),
        ("A manifest, to a table", _manifest, 5000, "rows"),
        ("A minute of an idle agent", _idle, 3000, "stored results"),
    ]
    clock.header("Job", "Size", "CPU time", "Times the usual", "Peak memory")
    for name, job, usual, unit in jobs:
        times = []
        for size in (inputs.scaled(usual), 10 * inputs.scaled(usual)):
            cpu_s, peak_mb = job(inputs, size)
            times.append(cpu_s)
            growth = f"{cpu_s / times[0]:.1f}"
            clock.row(name, f"{size:,} {unit}", f"{cpu_s:.3g} s", growth, clock.memory(peak_mb))
