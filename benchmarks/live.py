"""The running agent with a real Mosquitto: its idle cost, its delay and its memory."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import clock
from benchmarks.endings import up_to_its_end
from benchmarks.inputs import RATE, Inputs, quiet
from phonoscope.core.arrays import Doubles, Floats
from phonoscope.pipeline.analyzer import Analyzer

_IDLE_S = 40
_SENTENCES = 7
_MOST_IDLE_SHARE, _MOST_DELAY_S = 0.1, 1.0


def _family(pid: int) -> list[Path]:
    """The agent, and the process in which it keeps PortAudio."""
    children = (path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [Path(f"/proc/{each}") for each in (pid, *(child for own in children for child in own))]


def _cpu_s(pid: int) -> Doubles:
    """Of the agent, of the main thread of PortAudio's process, and of that one's other threads."""
    agent, *drivers = _family(pid)
    threads = [
        agent.glob("task/*"),
        [each / "task" / each.name for each in drivers],
        [task for each in drivers for task in each.glob("task/*") if task.name != each.name],
    ]
    spent = [[int((one / "schedstat").read_text().split()[0]) for one in some] for some in threads]
    return np.array([sum(nanoseconds) / 1e9 for nanoseconds in spent])


def idle_s(pid: int, seconds: float) -> Doubles:
    """`_cpu_s` for each second of a quiet room."""
    time.sleep(10)  # until the noise floor is known
    before = _cpu_s(pid)
    time.sleep(seconds)
    return (_cpu_s(pid) - before) / seconds


def peak_mb(pid: int) -> list[float]:
    return [_megabytes(each, "status", "VmHWM") for each in _family(pid)]


def _megabytes(process: Path, file: str, field: str) -> float:
    lines = (process / file).read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 1024


@contextmanager
def agent(folder: Path, env: dict[str, str], *more: str | Path) -> Iterator[tuple[Any, Any]]:
    """The process, and a subscriber to its results."""
    with import_module("support.broker").Broker(folder / "broker") as broker:
        subscriber = broker.subscriber("phonoscope/+/result", "phonoscope/+/health")
        command = [
            *clock.PHONOSCOPE,
            "run",
            "--broker",
            broker.url,
            "--state-dir",
            folder / "state",
        ]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(
            [*command, *more], env=os.environ | env, stdout=quiet, stderr=quiet
        )
        try:
            subscriber.wait("health")
            yield process, subscriber
        finally:
            process.terminate()
            process.wait()


@contextmanager
def quiet_room(folder: Path) -> Iterator[Any]:
    folder.mkdir()
    room = import_module("support.microphones").Room(folder)
    try:
        room.plug_in()
        room.hiss(300)
        yield room
    finally:
        room.unplug()


def _delay_s(analyzer: Analyzer, sentence: Floats, room: Any, subscriber: Any) -> float:
    room.play(up_to_its_end(analyzer, sentence), wait=True)
    ended, count = time.monotonic(), len(subscriber.payloads("result"))
    with suppress(TimeoutError):  # what follows a cut may be too short for a result of its own
        import_module("support.broker").wait_for(lambda: subscriber.payloads("result")[count:], 5)
    delay_s = time.monotonic() - ended
    time.sleep(2)
    return delay_s


def listening(analyzer: Analyzer, inputs: Inputs, phonet_s: float) -> None:
    from phonoscope_training.simulate.held_out import SLOW, slow

    sentences = [each for each in inputs.utterances if 5 < len(each) / RATE < 8]
    spoken = [*sentences[: inputs.scaled(_SENTENCES)], slow(sentences[0], SLOW)]
    with quiet_room(inputs.folder / "live") as room, agent(room.folder, room.env) as started:
        process, subscriber = started
        costs_s = idle_s(process.pid, inputs.scaled(_IDLE_S))
        *delays, slow_s = (_delay_s(analyzer, each, room, subscriber) for each in spoken)
        peaks = peak_mb(process.pid)
        shared_once = sum(_megabytes(each, "smaps_rollup", "Pss") for each in _family(process.pid))

    def cost(seconds: float) -> str:
        return f"{1000 * seconds:.2f} ms a second, {seconds / phonet_s:.2f} of Phonet's cost"

    total_s, delay_s = float(costs_s.sum()), statistics.median(delays)
    clock.header("The agent on a microphone, with MQTT", "", "Target")
    is_light = total_s <= _MOST_IDLE_SHARE * phonet_s
    clock.row("CPU in a quiet room", cost(total_s), clock.against(_MOST_IDLE_SHARE, is_light))
    names = ("the agent", "PortAudio's process", "PulseAudio's client thread within it")
    for name, seconds in zip(names, costs_s, strict=True):
        clock.row(f"... {name}", cost(seconds), "")
    clock.row("The same room replayed from a file", cost(_replayed_quiet_s(inputs)), "")
    fits = clock.against(clock.MOST_MB, peaks[0] < clock.MOST_MB, " MB")
    clock.row("Peak resident memory: the agent, and PortAudio's process", _listed(peaks), fits)
    clock.row("Both together, with shared pages apportioned (PSS)", f"{shared_once:.0f} MB", "")
    clock.row(
        f"From the end of speech to the subscriber, median of {len(delays)} sentences",
        f"{delay_s:.2f} s ({min(delays):.2f} to {max(delays):.2f})",
        clock.against(_MOST_DELAY_S, delay_s <= _MOST_DELAY_S, " s"),
    )
    clock.row("The same for a sentence slowed to half its pace", f"{slow_s:.2f} s", "")


def _replayed_quiet_s(inputs: Inputs) -> float:
    """The difference between two lengths leaves start-up out."""
    command = (*clock.PHONOSCOPE, "run", "--state-dir", inputs.folder / "quiet", "--input")
    short, long = (
        clock.run([*command, inputs.save(f"quiet{times}", quiet(60 * RATE), times=times)]).cpu_s
        for times in (1, 61)
    )
    return (long - short) / 3600


def _listed(megabytes: list[float]) -> str:
    return ", ".join(f"{value:.0f} MB" for value in megabytes)


def endurance(inputs: Inputs, hours: int) -> None:
    """Replays ten minutes of speech and twenty of a quiet room, over and over."""
    cycle = np.concatenate([np.resize(inputs.speech, 600 * RATE), quiet(1200 * RATE)])
    day = inputs.save("day", cycle, times=2 * hours)
    resident, peak = [], 0.0
    with agent(inputs.folder / "endurance", {}, "--input", day) as (process, subscriber):
        status = partial(_megabytes, Path(f"/proc/{process.pid}"), "status")
        while process.poll() is None:
            resident.append(status("VmRSS"))
            peak = max(peak, status("VmHWM"))
            time.sleep(0.2)
        results = len(subscriber.payloads("result"))
    quarters = [float(np.median(part)) for part in np.array_split(resident, 4)]
    clock.header(f"`run --input` with MQTT: {hours} hours, {results} results", "")
    clock.row("Peak resident memory", clock.memory(peak))
    clock.row("Median in each quarter", _listed(quarters))
