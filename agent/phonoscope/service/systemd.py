"""Tells systemd how the agent is, by the protocol of sd_notify(3). Without systemd, nothing."""

import os
import socket
import time
from contextlib import suppress

_FEED_S = 1.0


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.setblocking(False)
            connection.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


class Watchdog:
    def __init__(self) -> None:
        self._due = 0.0

    def feed(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _FEED_S
            notify("WATCHDOG=1")
