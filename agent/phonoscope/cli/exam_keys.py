"""The operator's keys."""

import os
import select
import signal
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from phonoscope.care.exam.controls import Command, Controls

HELP = "Space start · Enter finish · D discard · B back · S skip · Q stop"
_KEYS: dict[bytes, Command] = {
    b" ": "start",
    b"\n": "finish",
    b"d": "discard",
    b"b": "back",
    b"s": "skip",
    b"q": "stop",
    b"y": "yes",
    b"n": "no",
}


def _follow(keyboard: int, controls: Controls, done: Event) -> None:
    while not done.is_set():
        if select.select([keyboard], [], [], 0.1)[0]:
            # Read whole, since an arrow key's code ends in the letter B or D.
            typed = os.read(keyboard, 64)
            if not typed:
                controls.press("stop")
                return
            if command := _KEYS.get(typed.lower()):
                controls.press(command)


@contextmanager
def operator_keys(controls: Controls) -> Iterator[None]:
    keyboard, done = sys.stdin.fileno(), Event()
    settings = termios.tcgetattr(keyboard)
    tty.setcbreak(keyboard)
    reader = Thread(target=_follow, args=(keyboard, controls, done), daemon=True)
    reader.start()
    try:
        yield
    finally:
        done.set()
        reader.join()
        if os.isatty(keyboard):  # not once the terminal has been closed
            termios.tcsetattr(keyboard, termios.TCSAFLUSH, settings)


@contextmanager
def stopping_on_signals(controls: Controls) -> Iterator[None]:
    """Ctrl-C, a shutdown or a closed terminal ends the exam with a summary."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = [signal.signal(number, lambda *_: controls.press("stop")) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, earlier, strict=True):
            signal.signal(number, handler)
