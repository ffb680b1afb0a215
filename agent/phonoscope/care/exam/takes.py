"""A take is one recorded attempt at a step. It stays in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol as Interface

import numpy as np

from phonoscope.arrays import Floats
from phonoscope.audio.files import read_blocks
from phonoscope.care.exam.controls import Interruption
from phonoscope.care.exam.protocol import Protocol, Step
from phonoscope.errors import PhonoscopeError
from phonoscope.exam_summary import Phase
from phonoscope.result import Reason
from phonoscope.voice_tasks import whole_take

Show = Callable[[Phase, float | None], None]
"""Takes the phase, and the microphone's level in dB."""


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


class TakeSource(Interface):
    can_retry: bool

    def take(self, step: Step, retry: Reason | None, show: Show) -> Take | Interruption:
        """`retry` is what was wrong with the take before."""

    def confirm(self, show: Show) -> bool:
        """False if an operator is there, and does not vouch that the patient alone spoke."""


class FileTakes:
    """One recording for each step in turn. A step left without one had no response."""

    can_retry = False

    def __init__(self, paths: Sequence[Path], protocol: Protocol, *, rate: int) -> None:
        ids = [step.id for step in protocol.steps]
        if len(paths) > len(ids):
            raise PhonoscopeError(
                f"{len(paths)} recordings for {len(ids)} steps; give one for each of "
                f"{', '.join(ids)}, in that order"
            )
        # Read now, so that a mistyped name cannot leave half an exam on the patient's record.
        self._samples = {
            step: whole_take(read_blocks(path, rate=rate), rate, str(path))
            for step, path in zip(ids, paths, strict=False)
        }

    def take(self, step: Step, retry: Reason | None, show: Show) -> Take:
        return Take(self._samples.get(step.id, np.zeros(0, np.float32)), source="file")

    def confirm(self, show: Show) -> bool:
        return True
