"""A microphone that reports its own faults, and resumes by itself."""

import os
import pickle
import queue
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Self

import numpy as np

from phonoscope.audio import driver
from phonoscope.audio.devices import BLOCK_S, CANNOT_START, Captured, Fault
from phonoscope.audio.mono import Mono
from phonoscope.audio.swap import lock_memory
from phonoscope.config import AudioConfig
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats

# Chosen by hand: a fault is reported within seconds, and a busy device's hiccup is not one.
STALLED_S = 3.25
SILENT_S = 3.0
_MOST_JOINED = 6  # waiting blocks that are read at once, which bounds memory
_MOST_DRIFT_TURNS = 1  # in a block, where the faintest hiss has hundreds
_STARTING_S = 15.0  # a Pi under load may take seconds to start Python and PortAudio
_RESTART_S = 1.0

_STALLED = Fault("stalled", "the microphone has stopped delivering sound; check its cable")
_SILENT = Fault(
    "silent",
    "the microphone delivers only zeros or an offset, so it is muted or dead; check its switch, "
    "its cable and its capture level in `alsamixer`",
)


@dataclass(frozen=True, slots=True)
class Block:
    samples: Floats
    """Mono, (samples,), about 0.25 s unless several were joined."""
    time: datetime
    """When its first sample was captured, however long it then waited."""
    monotonic_s: float
    """The same moment on `time.monotonic`."""
    lost_s: float
    """Audio missing just before it, through an overflow or a fault."""


@dataclass(frozen=True, slots=True)
class Status:
    is_open: bool
    name: str | None
    """Of the device that last delivered sound."""
    fault: Fault | None
    lost_s: float
    """In all, since this object was made."""


def _frames(captured: Captured, channel: int | None) -> Floats:
    """(samples, channels)"""
    frames = np.frombuffer(captured.data, np.float32).reshape(-1, captured.channels)
    return frames[:, channel - 1 : channel] if channel else frames


def _has_sound(channel: Floats) -> bool:
    """False for zeros, and for an offset alone, which is steady or drifts slowly."""
    before, after = channel[:-1], channel[1:]
    rising = (after > before)[after != before]
    return int(np.count_nonzero(np.diff(rising))) > _MOST_DRIFT_TURNS


class Microphone:
    """For one thread, though any may read `status`. It can be opened again after `close`."""

    def __init__(self, config: AudioConfig, *, rate: int = 16_000) -> None:
        self._config, self.rate = config, rate
        self._recording: _Recording | None = None
        self._mono = Mono(rate, rate=rate)
        self._expected_s: float | None = None
        self._wanted_from_s = 0.0
        self._lost_s = 0.0
        self._has_twin = False

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def open(self) -> None:
        """Returns on the first sound or fault. Only a missing PortAudio is raised."""
        if self._recording:
            return
        self._expected_s = None
        lock_memory()
        self._recording = _Recording(self._config, self.rate, has_twin=self._has_twin)
        self._recording.answered.wait(_STARTING_S)
        if (fault := self.status.fault) and fault.code == "no_portaudio":
            self.close()
            raise PhonoscopeError(fault.text)

    def close(self) -> None:
        """Releases the device, and forgets what was not read."""
        recording, self._recording = self._recording, None
        if recording:
            recording.stop()
            self._has_twin = recording.has_twin

    @property
    def status(self) -> Status:
        if not (recording := self._recording):
            return Status(False, None, None, self._lost_s)
        recording.end_if_stalled()
        return Status(True, recording.name, recording.fault, self._lost_s)

    def discard(self) -> None:
        """Skips what has been captured so far, such as the device's own spoken prompt."""
        self._wanted_from_s = time.monotonic()
        self._expected_s = None

    def read(self, timeout: float, *, joined: bool = False) -> Block | None:
        """None if no sound came in time. Zeros are delivered too, while `status` reports them.

        `joined` is for a reader in no hurry. Until it reads without, blocks come `DOZE_BLOCKS` at
        a time, and as one.
        """
        deadline = time.monotonic() + timeout
        if not (recording := self._recording):
            time.sleep(timeout)
            return None
        recording.doze(joined)
        while True:
            try:
                captured = recording.blocks.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                recording.end_if_stalled()
                return None
            if block := self._convert(recording.joined(captured) if joined else captured):
                return block

    def _convert(self, captured: Captured) -> Block | None:
        frames = _frames(captured, self._config.channel)
        start_s, lost_s = captured.start_s, 0.0
        if self._expected_s is None:
            early = max(0, round((self._wanted_from_s - start_s) * captured.rate))
            if early >= len(frames):
                return None
            frames, start_s = frames[early:], start_s + early / captured.rate
        elif captured.after_gap:
            lost_s = max(start_s - self._expected_s, 0.01) + self._mono.held_s
        if captured.after_gap or self._expected_s is None:
            self._mono = Mono(captured.rate, rate=self.rate)
        self._expected_s = start_s + len(frames) / captured.rate
        self._lost_s += lost_s
        start_s -= self._mono.held_s
        try:
            samples = self._mono.push(frames)
        except PhonoscopeError:  # samples that are not finite must not end the agent
            samples = self._mono.push(np.zeros_like(frames))
        if not len(samples):
            return None
        # From its age, so that a clock that was set in the meantime dates it rightly.
        when = datetime.now(UTC) - timedelta(seconds=time.monotonic() - start_s)
        return Block(samples, when, start_s, lost_s)


class _Recording:
    """Keeps a driver process running, and queues what it captures."""

    def __init__(self, config: AudioConfig, rate: int, *, has_twin: bool) -> None:
        self.blocks: queue.Queue[Captured] = queue.Queue(round(config.backlog_s / BLOCK_S))
        self.name: str | None = None
        self.fault: Fault | None = None
        self.answered = threading.Event()
        self.has_twin = has_twin
        """Whether another of its model has been seen, which must not take its place."""
        self._config, self._rate = config, rate
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline_s = time.monotonic() + _STARTING_S
        self._flat_s = 0.0
        self._dozing = False
        self._thread = threading.Thread(target=self._supervise, name="microphone", daemon=True)
        self._thread.start()

    def joined(self, first: Captured) -> Captured:
        """With the blocks that already wait behind it, up to any gap."""
        parts, waiting = [first.data], self.blocks.queue
        while waiting and not waiting[0].after_gap and len(parts) < _MOST_JOINED:
            parts.append(self.blocks.get().data)
        return first._replace(data=b"".join(parts))

    def doze(self, dozing: bool) -> None:
        with self._lock, suppress(OSError):  # the driver may just have ended
            if dozing != self._dozing and self._process and self._process.stdin:
                self._dozing = dozing
                os.write(self._process.stdin.fileno(), bytes([dozing]))

    def stop(self) -> None:
        self._stopped.set()
        self._kill()
        self._thread.join(STALLED_S)

    def end_if_stalled(self) -> None:
        if time.monotonic() > self._deadline_s:
            self.fault = _STALLED
            self._kill()

    def _kill(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()

    def _supervise(self) -> None:
        while True:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                self._follow_driver()
            if self.fault in (None, _SILENT):
                self.fault = _STALLED if self.name else Fault("refused", CANNOT_START)
            self._deadline_s = float("inf")
            self.answered.set()
            if self._stopped.wait(_RESTART_S):
                return

    def _follow_driver(self) -> None:
        name, channel = self._config.microphone or "", self._config.channel or 0
        with self._lock:
            if self._stopped.is_set():
                return
            self._deadline_s, self._dozing = time.monotonic() + _STARTING_S, False
            self._process = process = subprocess.Popen(
                driver.command("record", name, self._rate, channel, int(self.has_twin)),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C is for the agent
            )
        with process:
            assert process.stdout
            try:
                while not self._stopped.is_set():
                    self._accept(pickle.load(process.stdout))
            finally:
                with self._lock:
                    process.kill()
                    self._process = None

    def _accept(self, messages: list[Captured | Fault]) -> None:
        """A fault can only come last."""
        if blocks := [message for message in messages if isinstance(message, Captured)]:
            self._queue(blocks)
        if messages and isinstance(fault := messages[-1], Fault):
            self.fault = fault
            self._deadline_s = time.monotonic() + _STARTING_S
            self.answered.set()

    def _is_flat(self, block: Captured) -> bool:
        return not any(map(_has_sound, _frames(block, self._config.channel).T))

    def _queue(self, blocks: list[Captured]) -> None:
        flat = len(list(takewhile(self._is_flat, reversed(blocks))))
        self._flat_s = flat * BLOCK_S + (self._flat_s if flat == len(blocks) else 0.0)
        self.has_twin |= blocks[-1].has_twin
        self.name, self.fault = blocks[-1].name, _SILENT if self._flat_s >= SILENT_S else None
        self._deadline_s = float("inf")  # a full queue is the reader's delay, and no stall
        self.answered.set()
        for block in blocks:
            # While this waits, the device overflows, and the driver marks the gap.
            while not self._stopped.is_set():
                with suppress(queue.Full):
                    self.blocks.put(block, timeout=BLOCK_S)
                    break
        self._deadline_s = time.monotonic() + STALLED_S
