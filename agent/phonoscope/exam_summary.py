"""The outcome of a guided exam."""

from typing import Literal

from phonoscope.result import Envelope, Reason, Record, Task, Verdict

Phase = Literal["prompting", "ready", "waiting", "recording", "analysing", "confirming", "finished"]


class StepOutcome(Record, frozen=True, kw_only=True):
    step: str
    task: Task
    required: bool
    usable: bool
    verdict: Verdict
    result: str | None
    """The id of the take that counted."""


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


class Progress(Record, frozen=True, kw_only=True):
    """Where a running exam is, for whoever shows its prompts. It is never stored."""

    exam: str
    protocol: str
    step: int
    """From 1."""
    steps: int
    instruction: str
    text: str | None = None
    """The words to say, to be shown large."""
    phase: Phase = "prompting"
    level_db: float | None = None
    """The microphone's peak level. It clips at 0."""
    notice: str | None = None
    """Why the step is being taken again."""
