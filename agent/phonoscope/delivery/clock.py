"""Whether the time can be believed. A Pi has no clock chip, and wakes in the past."""

import ctypes
import sys
from functools import cache
from pathlib import Path

_TIME_ERROR = 5
_TIMEX_BYTES = 512


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _is_synchronised() -> bool:
    """What timedatectl asks the kernel. With a zeroed structure, adjtimex only reads."""
    state = _libc().adjtimex(ctypes.create_string_buffer(_TIMEX_BYTES))
    if state < 0:  # a hardened service may not make the call
        return Path("/run/systemd/timesync/synchronized").exists()
    return bool(state != _TIME_ERROR)


def clock_trusted() -> bool | None:
    """True once a time server has set the clock. None where the system does not say."""
    return _is_synchronised() if sys.platform == "linux" else None
