"""Timers for calls and for whole processes."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
    "1",
)
MOST_MB = 100
PHONOSCOPE = (sys.executable, "-m", "phonoscope")

# A child inherits its parent's peak memory, so it is started from a parent that has next to none.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
cost = time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
os.write(int(sys.argv[1]), " ".join(map(str, cost)).encode())
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Resident, of the largest process."""
    first_line_s: float


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    began = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - began) / repeats


def run(command: Sequence[str | Path], given: str = "") -> Cost:
    reading, writing = os.pipe()
    began = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-S", "-c", _LAUNCHER, str(writing), *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | ONE_THREAD,
        pass_fds=[writing],
    ) as process:
        assert process.stdin and process.stdout
        os.close(writing)
        process.stdin.write(given.encode())
        process.stdin.close()
        process.stdout.readline()
        first_line_s = time.perf_counter() - began
        while process.stdout.read(1 << 20):
            pass
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, list(map(str, command)))
    with os.fdopen(reading) as answer:
        wall_s, cpu_s, peak_mb = map(float, answer.read().split())
    return Cost(wall_s, cpu_s, peak_mb, first_line_s)


def against(target: float, is_met: bool, unit: str = "") -> str:
    return f"{target:g}{unit}: {'met' if is_met else '**missed**'}"


def memory(peak_mb: float) -> str:
    return f"{peak_mb:.0f} MB" if peak_mb < MOST_MB else f"**{peak_mb:.0f} MB**"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
