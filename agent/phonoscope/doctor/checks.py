"""Checks of the disk, swap, the clock, the running agent and the models."""

import os
import shutil
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Literal

import msgspec

from phonoscope import samples
from phonoscope.audio.swap import is_locked, lock_memory, may_lock
from phonoscope.config import StoreConfig
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import clock_trusted
from phonoscope.device.local import agent_pid, ask_agent
from phonoscope.device.state import state_directory
from phonoscope.pipeline.analyzer import Analyzer

Status = Literal["ok", "warning", "failed", "skipped"]

SWAPS = Path("/proc/swaps")
# These are chosen by hand, for the reasons given.
_LEAST_FREE_MB = 20  # room for the database's journal, its reserve and some reports
_TIMINGS = 3  # the fewest whose median ignores one slow run
_COMFORTABLE_HEADROOM = 3  # times real time: a margin for a hot or busy board


class Check(msgspec.Struct, frozen=True, tag_field="type", tag="check"):
    name: str
    status: Status
    text: str
    """What was found, and how to mend it if it is wrong."""
    values: dict[str, float] = {}
    """What was measured, for programs."""


def check_disk(config: StoreConfig) -> Check:
    """Leaves nothing behind, and does not make the state directory."""
    wanted = state_directory(config).absolute()
    try:
        folder = next(path for path in (wanted, *wanted.parents) if path.exists())
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())
        free_mb = shutil.disk_usage(folder).free // 10**6
    except OSError as error:
        fix = "free some space, or set store.state_dir to a folder that can be written"
        if isinstance(error, PermissionError):
            fix = "for the installed service, run this with sudo; otherwise set store.state_dir"
        return Check("disk", "failed", f"{wanted} cannot be written ({error.strerror}); {fix}")
    text, values = f"{free_mb} MB are free for {wanted}", {"free_mb": float(free_mb)}
    if free_mb < _LEAST_FREE_MB:
        return Check("disk", "failed", f"only {text}; free some space", values)
    if folder == wanted and folder.stat().st_mode & 0o077:
        return Check("disk", "warning", f"other users can list {wanted}; `chmod 700` it", values)
    if free_mb < config.max_mb:
        fix = f"the store may grow to {config.max_mb} MB; free some space, or lower store.max_mb"
        return Check("disk", "warning", f"{text}, and {fix}", values)
    return Check("disk", "ok", text, values)


def check_swap(config: StoreConfig) -> Check:
    """Judges the running agent, whose limits are not this command's, or else this command."""
    try:
        areas = [line.split()[0] for line in SWAPS.read_text().splitlines()[1:]]
    except OSError:
        return Check("swap", "skipped", "this system does not say whether it has any")
    if not areas:
        return Check("swap", "ok", "there is none, so audio cannot reach the disk through it")
    try:
        agent = agent_pid(state_directory(config))
    except OSError as error:
        return Check("swap", "skipped", f"the agent cannot be asked ({error.strerror})")
    who = "a command started as this one was" if agent is None else "the running agent"
    if lock_memory() if agent is None else is_locked(agent) or may_lock(agent):
        return Check(
            "swap", "ok", f"{who} locks its memory when it listens, so no audio goes there"
        )
    fix = (
        "install the service again with deploy/install.sh, start the container with "
        "deploy/container.sh, raise `ulimit -l` to unlimited, or turn swap off"
    )
    text = f"{who} may not lock its memory, so audio could be written to {', '.join(areas)}; {fix}"
    return Check("swap", "warning", text)


def check_clock() -> Check:
    now = f"it is {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
    match clock_trusted():
        case True:
            return Check("clock", "ok", f"{now}, by a time server")
        case False:
            fix = "connect the network, and run `sudo timedatectl set-ntp true`"
            return Check("clock", "warning", f"{now}, but no time server has said so; {fix}")
    return Check("clock", "skipped", f"{now}; this system does not say whether that was checked")


def check_agent(config: StoreConfig) -> Check:
    try:
        response = ask_agent(state_directory(config), "status")
    except PhonoscopeError as error:
        return Check("agent", "failed", f"{error}; restart it")
    except OSError as error:
        return Check("agent", "skipped", f"it cannot be asked ({error.strerror})")
    if not (response and (health := response.health)):
        return Check("agent", "skipped", "none is running on this state directory")
    state = f"waiting ({health.note})" if health.state == "waiting" else health.state
    found = [f"its state is {state}", f"{health.outbox} messages wait for the broker"]
    text = "; ".join([*found, *(fault.text for fault in health.faults)])
    return Check("agent", "warning" if health.faults else "ok", text)


def check_samples(analyzer: Analyzer) -> Check:
    clear, slurred = (
        analyzer.analyze_file(path, text=samples.TEXT).screening.verdict
        for path in (samples.CLEAR, samples.SLURRED)
    )
    text = (
        f"{analyzer.bundle.id} matches its checksums; it calls the clear synthetic sample {clear}, "
        f"and the slurred one {slurred}"
    )
    if (clear, slurred) == ("typical", "atypical"):
        return Check("models", "ok", text)
    settings = analyzer.config
    if settings.models or settings.norms or settings.language:
        fix = "that may be right for your own models, norms or language, as the samples are English"
        return Check("models", "warning", f"{text}; {fix}")
    return Check("models", "failed", f"{text}, which is wrong; install Phonoscope again")


def check_speed(analyzer: Analyzer) -> Check:
    """By the wall clock, since what else runs on the device counts too."""
    taken = []
    for _ in range(_TIMINGS):
        start = time.perf_counter()
        duration_s = analyzer.analyze_file(samples.CLEAR).duration_s
        taken.append(time.perf_counter() - start)
    return judge_speed(duration_s, sorted(taken)[_TIMINGS // 2])


def judge_speed(duration_s: float, taken_s: float) -> Check:
    headroom = duration_s / taken_s
    text = (
        f"{duration_s:.0f} s of speech took {taken_s:.2f} s on one core, explanation included: "
        f"a headroom of {headroom:.1f} times real time"
    )
    status: Status = "ok"
    if headroom < _COMFORTABLE_HEADROOM:
        status = "failed" if headroom < 1 else "warning"
        text += (
            "; continuous speech may overflow, so stop other programs, check the cooling and the "
            "power supply, or use a faster board"
        )
    return Check("speed", status, text, {"headroom": round(headroom, 1)})
