"""A take is one recorded attempt at a step, and stays in memory. The operator's controls start
and end it."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal
from typing import Protocol as Interface

import numpy as np

from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats
from phonoscope.exam.protocol import SET_UP, Protocol, Step
from phonoscope.messages import Phase
from phonoscope.messages.result import Reason
from phonoscope.pipeline.recordings import unmixed_blocks
from phonoscope.pipeline.tasks import whole_take

Interruption = Literal["discard", "back", "skip", "stop"]
Command = Interruption | Literal["start", "finish", "yes", "no"]

Show = Callable[[Phase, float | None], None]
"""Takes the phase, and the microphone's level in dB."""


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


@dataclass(frozen=True, slots=True)
class Take:
    samples: Floats
    source: str
    time: datetime = field(default_factory=lambda: datetime.now(UTC))
    microphone: str | None = None
    lost_s: float = 0.0
    fault: str | None = None
    """What was wrong with the microphone, at any time in the take."""
    began_early: bool = False
    """Someone was already speaking at the beep."""
    before: Sequence[Floats] = ()
    """What was heard between the prompt and the beep, such as an examiner's demonstration."""


class TakeSource(Interface):
    can_retry: bool

    def take(self, step: Step, retry: Reason | None, show: Show) -> Take | Interruption:
        """`retry` is what was wrong with the take before."""

    def confirm(self, show: Show) -> bool:
        """False if an operator is there, and does not vouch that the patient alone spoke."""


class FileTakes:
    """One recording for each step in turn. A step left without one had no response, and a
    question was not asked."""

    can_retry = False

    def __init__(
        self, paths: Sequence[Path], protocol: Protocol, *, rate: int, examiner: Path | None = None
    ) -> None:
        """`examiner` is the recording for the set-up."""
        ids = [step.id for step in protocol.steps]
        if len(paths) > len(ids):
            raise PhonoscopeError(
                f"{len(paths)} recordings for {len(ids)} steps; give one for each of "
                f"{', '.join(ids)}, in that order"
            )
        # Read now, so that a mistyped name cannot leave half an exam on the patient's record.
        self._samples = {
            step: whole_take(unmixed_blocks(path, rate), rate, str(path))
            for step, path in zip([SET_UP.id, *ids], [examiner, *paths], strict=False)
            if path
        }

    def take(self, step: Step, retry: Reason | None, show: Show) -> Take | Interruption:
        if step.answers and step.id not in self._samples:
            return "skip"
        return Take(self._samples.get(step.id, np.zeros(0, np.float32)), source="file")

    def confirm(self, show: Show) -> bool:
        return True
