"""The messages that are stored and published, as JSON: results, exam summaries and alerts."""

from datetime import datetime
from typing import Literal

import msgspec

from phonoscope.messages.result import (
    Envelope,
    Reason,
    Record,
    Result,
    Shift,
    Subsystem,
    Task,
    Verdict,
)

AlertKind = Literal[
    "sudden_change", "unknown_voice", "drift", "not_heard", "suspended", "exam", "test"
]

ObservationOutcome = Literal["heard", "another_answer", "no_answer", "unsure", "not_asked"]
Phase = Literal["prompting", "ready", "waiting", "recording", "analysing", "confirming", "finished"]


class Alert(Envelope, kw_only=True, tag="alert"):
    kind: AlertKind
    episode: str
    """Shared by an alert, its reminders and its acknowledgement. The newest of them holds."""
    state: Literal["open", "acknowledged"] = "open"
    urgent: bool
    reasons: tuple[Reason, ...]
    results: tuple[str, ...] = ()
    shifts: tuple[Shift, ...] = ()
    last_typical: datetime | None = None
    reminder: int = 0


class StepOutcome(Record, frozen=True, kw_only=True):
    step: str
    task: Task
    required: bool
    usable: bool
    verdict: Verdict
    result: str | None
    """The id of the take that counted."""


class Observation(Record, frozen=True, kw_only=True):
    """What the device heard of a question's answer, or of a repeated sentence. It is no score."""

    step: str
    question: str
    outcome: ObservationOutcome
    text: str
    """It never holds the words of another answer."""


class ExamSummary(Envelope, frozen=True, kw_only=True, tag="exam_summary"):
    exam: str
    protocol: str
    verdict: Verdict
    urgent: bool
    reasons: tuple[Reason, ...]
    results: tuple[str, ...]
    steps: tuple[StepOutcome, ...] = ()
    limits: tuple[str, ...] = ()
    """What this exam cannot tell, to be shown wherever its verdict is."""
    subsystems: tuple[Subsystem, ...] = ()
    observations: tuple[Observation, ...] = ()
    last_known_well: datetime | None = None
    handover: str | None = None
    """To be read aloud, in about 15 s."""
    moves: int = 0
    """How often the exam was moved to another subject. The copy with the most holds."""


class Progress(Record, frozen=True, kw_only=True):
    """Where a running exam is, for whoever shows its prompts. It is never stored."""

    exam: str
    protocol: str
    step: int
    """From 1. It is 0 while the examiner's voice is being learned."""
    steps: int
    instruction: str
    text: str | None = None
    """The words to say, to be shown large."""
    phase: Phase = "prompting"
    level_db: float | None = None
    """The microphone's peak level. It clips at 0."""
    notice: str | None = None
    """Why the step is being taken again."""


Message = Result | ExamSummary | Alert


def exam_of(message: Message) -> str | None:
    """The exam that a take, a summary or an alert belongs to."""
    if isinstance(message, Alert):
        return message.episode if message.kind == "exam" else None
    return message.exam


encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder[Message](Message).decode
