"""Leads one person through a protocol."""

import dataclasses
import secrets
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import clock_trusted
from phonoscope.exam.findings import UNCONFIRMED, StepRecord, conclude, is_undecided
from phonoscope.exam.handover import LastKnownWell, handover, refuse_future
from phonoscope.exam.language import hear_answer, hear_repetition, not_asked
from phonoscope.exam.protocol import SET_UP, Protocol, Step
from phonoscope.exam.scoring import NO_RESPONSE, Attempt, Scorer
from phonoscope.exam.takes import Interruption, Take, TakeSource
from phonoscope.exam.together import TO_CLEAR, TO_STOP, pooled_screening, voice_doubt
from phonoscope.messages import Alert, ExamSummary, Message, Phase, Progress
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Result
from phonoscope.messages.takes import as_concluded
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.verdict.subsystems import summarise_subsystems

_WHOSE_VOICE = "It cannot prove whose voice it heard. It holds only if the patient alone spoke."
_NOT_SET_UP = "The examiner's voice was not learned in the set-up."
_SAY_MORE = Reason(
    code=ReasonCode.TOO_LITTLE_SPEECH,
    text="Too little of the examiner's voice was heard. Keep talking for ten seconds.",
)


def fresh_subject() -> str:
    """The id of a patient who was given none."""
    return f"exam-{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(4)}"


def run_exam(
    protocol: Protocol,
    takes: TakeSource,
    analyzer: Analyzer,
    *,
    emit: Callable[[Message], object],
    subject: str | None = None,
    exam_id: str | None = None,
    set_up_examiner: bool = False,
    last_known_well: LastKnownWell | None = None,
    on_progress: Callable[[Progress], object] = lambda progress: None,
) -> ExamSummary:
    """`emit` gets each result, then the summary, then an alert if that needs one.

    A `typical` result waits for the summary, since a later step may put it in doubt.
    However the exam ends, an error included, it emits a summary of what was done.
    """
    if last_known_well:
        refuse_future(last_known_well, datetime.now(UTC), clock_trusted())
    exam = _Exam(
        protocol,
        takes,
        analyzer,
        emit,
        on_progress,
        subject or fresh_subject(),
        exam_id or str(uuid.uuid4()),
    )
    if set_up_examiner:
        exam.set_up()
    try:
        exam.take_steps()
    finally:
        summary = exam.close(last_known_well)
    return summary


class _Exam:
    """All that is known of one patient. It is dropped with their exam."""

    def __init__(
        self,
        protocol: Protocol,
        takes: TakeSource,
        analyzer: Analyzer,
        emit: Callable[[Message], object],
        on_progress: Callable[[Progress], object],
        subject: str,
        exam_id: str,
    ) -> None:
        self._protocol, self._takes, self._analyzer = protocol, takes, analyzer
        self._emit, self._on_progress = emit, on_progress
        self._subject, self._id = subject, exam_id
        self._scorer = Scorer(analyzer)
        self._records = [StepRecord(step) for step in protocol.steps]
        self._answers = {step.id: not_asked(step) for step in protocol.steps if step.answers}
        self._results: list[str] = []
        self._waiting: list[Result] = []
        self._limits = [*protocol.limits, _WHOSE_VOICE]
        self._index = 0

    def set_up(self) -> None:
        """Learns the examiner's voice, in two tries at most. Nothing of them is emitted."""
        retries = [None, _SAY_MORE] if self._takes.can_retry else [None]
        while retries:
            show = partial(self._show, notice=retries[0], is_set_up=True)
            take = self._takes.take(SET_UP, retries[0], show)
            if take in ("skip", "stop"):
                break
            if isinstance(take, Take):
                if self._scorer.voices.set_up(take.samples):
                    return
                del retries[0]
        if not self._takes.can_retry:
            raise PhonoscopeError(
                "the examiner's recording holds too little speech; give ten seconds of their voice"
            )
        self._limits.append(_NOT_SET_UP)

    def take_steps(self) -> None:
        while self._index < len(self._records) or self._call_on_reserve():
            record = self._records[self._index]
            interruption = (
                self._ask(record.step) if record.step.answers else self._take_step(record)
            )
            is_deaf = bool(record.attempts) and record.attempts[-1].has(
                ReasonCode.MICROPHONE_FAILED
            )
            if interruption == "stop" or (is_deaf and not interruption):
                return
            if interruption == "back":
                self._discard(record)
                self._index = max(self._index - 1, 0)
                self._discard(self._records[self._index])
            elif interruption != "discard":
                self._index += 1

    @property
    def _scored(self) -> list[StepRecord]:
        return [record for record in self._records if not record.step.answers]

    def _call_on_reserve(self) -> bool:
        """Adds the protocol's next step in reserve, if the exam is undecided."""
        left = self._protocol.reserve[len(self._records) - len(self._protocol.steps) :]
        if not (left and self._takes.can_retry):
            return False
        records = self._scored
        pooled = pooled_screening(records, self._analyzer.screener, TO_STOP)
        doubt = voice_doubt(records, self._scorer.voices, pooled)
        if not is_undecided(records, doubt, pooled, list(self._answers.values())):
            return False
        self._records.append(StepRecord(left[0], is_reserve=True))
        return True

    @staticmethod
    def _discard(record: StepRecord) -> None:
        record.discarded += record.attempts
        record.attempts.clear()

    def _ask(self, question: Step) -> Interruption | None:
        self._answers[question.id] = not_asked(question)
        if any(record.step.required and record.is_unanswered for record in self._records):
            return None  # the alert must not wait
        take = self._takes.take(question, None, self._show)
        if not isinstance(take, Take):
            return take
        self._show("analysing", None)
        is_dated = take.source == "microphone" and clock_trusted() is not False
        today = take.time.astimezone() if is_dated else None
        self._answers[question.id] = hear_answer(
            question, take, self._scorer, self._analyzer, today
        )
        return None

    def _take_step(self, record: StepRecord) -> Interruption | None:
        while (retry := self._reason_to_retry(record)) or not record.attempts:
            show = partial(self._show, notice=retry)
            take = self._takes.take(record.step, retry, show)
            if not isinstance(take, Take):
                return take
            show("analysing", None)
            attempt = self._scorer.score(record.step, take)
            result = replace(attempt.result, exam=self._id, subject=self._subject)
            record.attempts.append(dataclasses.replace(attempt, result=result))
            self._publish(result)
        return None

    def _publish(self, result: Result) -> None:
        """In the order of the takes, but that a finding never waits."""
        self._results.append(result.id)
        screening = result.screening
        if screening.verdict == "typical" or (self._waiting and not screening.is_outside_norms):
            self._waiting.append(result)
        else:
            self._emit(result)

    def _reason_to_retry(self, record: StepRecord) -> Reason | None:
        if len(record.attempts) != 1 or not self._takes.can_retry:
            return None
        take = record.attempts[0]
        # One silence has been confirmed already, and the alert must not wait for more.
        if any(other.is_unanswered for other in self._records[: self._index]) and (
            take.has(NO_RESPONSE.code) or take.repetition_sign
        ):
            return None
        faults = (each for each in take.faults if each.code != ReasonCode.NO_NORMS_FOR_LANGUAGE)
        return next(faults, take.repetition_sign)

    def _show(
        self,
        phase: Phase,
        level_db: float | None,
        notice: Reason | None = None,
        *,
        is_set_up: bool = False,
    ) -> None:
        index = min(self._index, len(self._records) - 1)
        step = SET_UP if is_set_up else self._records[index].step
        progress = Progress(
            exam=self._id,
            protocol=self._protocol.name,
            step=0 if is_set_up else index + 1,
            steps=len(self._records),
            instruction=step.instruction,
            text=step.text,
            phase=phase,
            level_db=level_db,
            notice=notice.text if notice else None,
        )
        self._on_progress(progress)

    def close(self, well: LastKnownWell | None) -> ExamSummary:
        records, answers = self._scored, list(self._answers.values())
        pooled = pooled_screening(records, self._analyzer.screener, TO_CLEAR)
        doubt = voice_doubt(records, self._scorer.voices, pooled)
        findings = conclude(records, doubt, pooled, answers)
        if findings.verdict == "typical" and not self._takes.confirm(self._show):
            findings = conclude(records, UNCONFIRMED, pooled, answers)
        summary = ExamSummary(
            bundle=self._analyzer.bundle.id,
            norms=self._analyzer.norms.id,
            subject=self._subject,
            exam=self._id,
            protocol=self._protocol.name,
            verdict=findings.verdict,
            urgent=findings.urgent,
            reasons=findings.reasons,
            results=tuple(self._results),
            steps=findings.steps,
            limits=tuple(self._limits),
            last_known_well=well.time if well else None,
        )
        last = [
            (r.step, as_concluded(r.attempts[-1].result, summary)) for r in records if r.attempts
        ]
        repeated = [
            hear_repetition(step, take)
            for step, take in last
            if step.task == "reading" and step.is_spoken
        ]
        # In a typical exam, a sentence outside the norms has been outweighed by the others.
        telling = [
            take
            for _, take in last
            if not (summary.verdict == "typical" and Attempt(take).is_finding)
        ]
        summary = replace(
            summary,
            subsystems=summarise_subsystems(telling),
            observations=(*repeated, *answers),
            handover=handover(summary, repeated, answers, well, clock_trusted()),
        )
        for result in self._waiting:
            self._emit(as_concluded(result, summary))
        self._emit(summary)
        if needs_alert(summary):
            self._emit(exam_alert(summary))
        self._show("finished", None)
        return summary


def needs_alert(summary: ExamSummary) -> bool:
    has_missed = any(reason.code == ReasonCode.ANSWERS_MISSED for reason in summary.reasons)
    return summary.urgent or summary.verdict == "atypical" or has_missed


def exam_alert(summary: ExamSummary) -> Alert:
    return Alert(
        bundle=summary.bundle,
        norms=summary.norms,
        subject=summary.subject,
        kind="exam",
        episode=summary.exam,
        urgent=summary.urgent,
        reasons=summary.reasons,
        results=summary.results,
    )
