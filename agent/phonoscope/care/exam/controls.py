"""What an operator can tell a running exam."""

from collections import deque
from typing import Literal

Interruption = Literal["discard", "back", "skip", "stop"]
Command = Interruption | Literal["start", "finish", "yes", "no"]


class Controls:
    """`press` is safe in any thread, and in a signal handler."""

    def __init__(self) -> None:
        self._pressed: deque[Command] = deque(maxlen=8)
        self._is_stopped = False

    def press(self, command: Command) -> None:
        self._is_stopped |= command == "stop"
        self._pressed.append(command)

    def next(self) -> Command | None:
        """Once pressed, `stop` is the answer for good."""
        if self._is_stopped:
            return "stop"
        return self._pressed.popleft() if self._pressed else None
