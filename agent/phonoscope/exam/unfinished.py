"""The summary of an exam that a clinician stopped, or that was killed. It is never `typical`."""

from collections.abc import Iterable

from msgspec.structs import replace

from phonoscope.device.clock import clock_trusted
from phonoscope.exam.conduct import exam_alert, needs_alert
from phonoscope.exam.handover import LastKnownWell, handover
from phonoscope.exam.protocol import Protocol
from phonoscope.messages import ExamSummary, Message
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Result
from phonoscope.store import Store, exam_markers
from phonoscope.store.exam_markers import Marker

_STOPPED = Reason(
    code=ReasonCode.STOPPED,
    text="The exam was stopped by whoever ran it, so it clears nobody.",
)
_SILENCE = Reason(
    code=ReasonCode.STOPPED,
    text="A prompt had got no response by then. If it was put to the patient, check on them now.",
)
_KILLED = Reason(
    code=ReasonCode.INTERRUPTED,
    text="The exam is incomplete, since the device stopped in the middle of it. Take it again.",
)
_UNANSWERED = Reason(
    code=ReasonCode.NO_RESPONSE,
    text="No speech followed its last two prompts. Check on the person now.",
)


def as_stopped(summary: ExamSummary, protocol: Protocol, well: LastKnownWell | None) -> ExamSummary:
    """Silence is no emergency with a clinician there. What was found in speech still stands."""
    codes = {reason.code for reason in summary.reasons}
    was_silent = ReasonCode.NO_RESPONSE in codes
    dropped = (ReasonCode.NO_RESPONSE, ReasonCode.WITHIN_NORMS)
    kept = [reason for reason in summary.reasons if reason.code not in dropped]
    summary = replace(
        summary,
        verdict="atypical" if summary.verdict == "atypical" else "inconclusive",
        urgent=summary.urgent and (ReasonCode.WRONG_WORDS in codes or not was_silent),
        reasons=(_STOPPED, *[_SILENCE] * was_silent, *kept),
    )
    questions = {step.id for step in protocol.steps if step.answers}
    repeated = [each for each in summary.observations if each.step not in questions]
    answers = [each for each in summary.observations if each.step in questions]
    return replace(summary, handover=handover(summary, repeated, answers, well, clock_trusted()))


def _as_killed(marker: Marker, takes: list[Result]) -> ExamSummary:
    findings = [t.screening for t in takes if t.screens_speech and t.screening.is_outside_norms]
    signs = dict.fromkeys(reason for finding in findings for reason in finding.reasons)
    is_silent = sum(take.screening.has_reason(ReasonCode.NO_RESPONSE) for take in takes[-2:]) == 2
    return ExamSummary(
        subject=marker.subject,
        time=takes[-1].time if takes else marker.time,
        clock_trusted=marker.clock_trusted,
        bundle=marker.bundle,
        norms=marker.norms,
        exam=marker.exam,
        protocol=marker.protocol,
        verdict="atypical" if any(f.verdict == "atypical" for f in findings) else "inconclusive",
        urgent=is_silent,
        reasons=(_KILLED, *[_UNANSWERED] * is_silent, *signs),
        results=tuple(take.id for take in takes),
        last_known_well=marker.last_known_well,
    )


def conclusions(store: Store, markers: Iterable[Marker]) -> list[Message]:
    """The summaries and alerts that these exams still lack. It removes the other markers."""
    lacking: list[Message] = []
    for marker in markers:
        stored, before = list(store.messages(exam=marker.exam)), len(lacking)
        summary = next((each for each in stored if isinstance(each, ExamSummary)), None)
        if summary is None:
            summary = _as_killed(marker, [each for each in stored if isinstance(each, Result)])
            lacking.append(summary)
        if needs_alert(summary) and not store.episode(summary.device, summary.exam):
            lacking.append(exam_alert(summary))
        if len(lacking) == before:
            exam_markers.remove(store, marker.exam)
    return lacking
