"""The outcome of a guided exam."""

from phonoscope.result import Envelope, Reason, Record, Task, Verdict


class StepOutcome(Record, kw_only=True):
    step: str
    task: Task
    required: bool
    usable: bool
    verdict: Verdict
    result: str | None
    """The id of the take that counted."""


class ExamSummary(Envelope, kw_only=True, tag="exam_summary"):
    exam: str
    protocol: str
    verdict: Verdict
    urgent: bool
    reasons: tuple[Reason, ...]
    results: tuple[str, ...]
    steps: tuple[StepOutcome, ...] = ()
    limits: tuple[str, ...] = ()
    """What this exam cannot tell, to be shown wherever its verdict is."""
