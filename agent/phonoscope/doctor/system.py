"""The disk, the clock and the running agent."""

import os
import shutil
import tempfile
from datetime import datetime

from phonoscope.config.delivery import StoreConfig
from phonoscope.delivery.clock import clock_trusted
from phonoscope.delivery.local import ask_agent
from phonoscope.delivery.state import state_directory
from phonoscope.doctor.check import Check
from phonoscope.errors import PhonoscopeError

_LEAST_FREE_MB = 20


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
    state = "waiting for `phonoscope enrol`" if health.state == "waiting" else health.state
    found = [f"its state is {state}", f"{health.outbox} messages wait for the broker"]
    text = "; ".join([*found, *(fault.text for fault in health.faults)])
    return Check("agent", "warning" if health.faults else "ok", text)
