"""What the takes of an exam add up to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from phonoscope.exam.protocol import Step
from phonoscope.exam.scoring import NO_RESPONSE, Attempt
from phonoscope.messages import Observation, StepOutcome
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import TYPICAL_CAVEAT, Reason, Screening, Verdict
from phonoscope.messages.takes import VOICE_DOUBTS
from phonoscope.pipeline.tasks import CONNECTED_TASKS

_ACT = "Check on the person now, and get emergency help if this is new."
_TYPICAL = Reason(
    code=ReasonCode.WITHIN_NORMS,
    text="Every required step was usable, and the spoken words showed no sign of a disorder. "
    f"{TYPICAL_CAVEAT}",
)
_NO_NORMS = Reason(
    code=ReasonCode.NO_NORMS,
    text="No usable step has validated norms. Read the measures, and add a sentence or free "
    "speech for a verdict.",
)
_WRONG_WORDS = Reason(code=ReasonCode.WRONG_WORDS, text=f"The wrong words were said twice. {_ACT}")
_ANOTHER_ANSWERED = Reason(
    code=ReasonCode.VOICE_IN_DOUBT,
    text="Since a prompt got no response, the clear speech in another step may not be the "
    "patient's. Do not rely on it.",
)
_ANOTHER_WAS_CLEAR = Reason(
    code=ReasonCode.VOICE_IN_DOUBT,
    text="A take sounded slurred, so do not rely on the clear speech in another, which may "
    "not be the patient's. Take the exam again, and stay silent after each beep.",
)
_FINDING_DISCARDED = Reason(
    code=ReasonCode.DISCARDED,
    text="A take that the operator discarded was outside the healthy range. If it was the "
    "patient's, act on it. If not, take the exam again.",
)
_TYPICAL_TOGETHER = Reason(
    code=ReasonCode.WITHIN_NORMS,
    text=f"One take alone was not enough, and together they are typical. {TYPICAL_CAVEAT}",
)
_OUTWEIGHED = Reason(
    code=ReasonCode.RETRIED,
    text="This take alone was just outside the healthy range. With the further speech that was "
    "then asked for, it is within it.",
)
UNCONFIRMED = Reason(
    code=ReasonCode.VOICE_IN_DOUBT,
    text="The operator did not confirm that the patient alone spoke. Take the exam again.",
)


@dataclass(slots=True)
class StepRecord:
    step: Step
    attempts: list[Attempt] = field(default_factory=list)
    """Those that count, in order."""
    discarded: list[Attempt] = field(default_factory=list)
    """Those that the operator went back on."""
    is_reserve: bool = False

    @property
    def usable(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts and not self.attempts[-1].faults else None

    @property
    def counted(self) -> list[Attempt]:
        """The usable take, and any that was too little to go by alone."""
        return [each for each in self.attempts if each is self.usable or each.needs_more_speech]

    @property
    def needs_more_speech(self) -> bool:
        """Whether the exam's other connected speech can make up for its last take."""
        is_connected = self.step.task in CONNECTED_TASKS
        return is_connected and bool(self.attempts) and self.attempts[-1].needs_more_speech

    @property
    def verdict(self) -> Verdict:
        """Of the speech, so a vowel's verdict on the voice clears nobody."""
        take = self.usable
        return (
            take.result.screening.verdict if take and take.result.screens_speech else "inconclusive"
        )

    @property
    def is_unanswered(self) -> bool:
        heard = [
            attempt for attempt in self.attempts if not attempt.has(ReasonCode.MICROPHONE_FAILED)
        ]
        return bool(heard) and heard[-1].has(NO_RESPONSE.code)


@dataclass(frozen=True, slots=True)
class Findings:
    verdict: Verdict
    urgent: bool
    reasons: tuple[Reason, ...]
    steps: tuple[StepOutcome, ...]


def step_names(records: Sequence[StepRecord]) -> str:
    return ", ".join(dict.fromkeys(f"'{record.step.id}'" for record in records))


def _about(record: StepRecord, reason: Reason) -> Reason:
    return Reason(code=reason.code, text=f"Step '{record.step.id}': {reason.text}")


def _emergencies(records: Sequence[StepRecord]) -> list[Reason]:
    required = [record for record in records if record.step.required]
    reasons = []
    if silent := [record for record in required if record.is_unanswered]:
        text = f"No speech followed the prompt in {step_names(silent)}. {_ACT}"
        reasons.append(Reason(code=NO_RESPONSE.code, text=text))
    if sum(attempt.has_wrong_words for record in required for attempt in record.attempts) >= 2:
        reasons.append(_WRONG_WORDS)
    return reasons


def _gaps(records: Sequence[StepRecord], *, has_enough_speech: bool) -> list[Reason]:
    """An unusable step in reserve is made up for by the next, unless the examiner answered it."""
    required = [record for record in records if record.step.required]
    reasons = [
        _about(record, fault)
        for record in required
        if record.attempts and not (has_enough_speech and record.needs_more_speech)
        if not (record.is_reserve and record is not records[-1])
        or record.attempts[-1].has(ReasonCode.VOICE_IN_DOUBT)
        for fault in record.attempts[-1].faults
        if fault.code != NO_RESPONSE.code
    ]
    if missing := [record for record in required if not record.attempts]:
        text = f"The exam is incomplete, without {step_names(missing)}. Take it again, to the end."
        reasons.append(Reason(code=ReasonCode.INTERRUPTED, text=text))
    for record in records:
        if any(attempt.is_finding for attempt in record.discarded):
            reasons.append(_about(record, _FINDING_DISCARDED))
    return reasons


def _notes(records: Sequence[StepRecord]) -> list[Reason]:
    """What a reader of a usable step should still know."""
    reasons = (r for each in records for a in each.attempts for r in a.result.screening.reasons)
    notes = list(
        dict.fromkeys(reason for reason in reasons if reason.code == ReasonCode.UNKNOWN_LANGUAGE)
    )
    for record in records:
        own = record.usable.result.screening.reasons if record.usable else ()
        notes += [_about(record, each) for each in own if each.code == ReasonCode.HOARSE_VOICE]
        if record.usable and len(record.attempts) > 1:
            first = record.attempts[0]
            cause = (first.repetition_sign or first.faults[0]).text.partition(". ")[0].rstrip(".")
            text = f"It took a second try. The first time: {cause}."
            notes.append(_about(record, Reason(code=ReasonCode.RETRIED, text=text)))
        if any(attempt.left_out_examiner for attempt in record.counted):
            text = "The examiner spoke too, and was left out."
            notes.append(_about(record, Reason(code=ReasonCode.SEVERAL_VOICES, text=text)))
        if record.discarded:
            text = "The operator went back, and discarded an earlier result."
            notes.append(_about(record, Reason(code=ReasonCode.DISCARDED, text=text)))
    return notes


def _signs(screening: Screening) -> list[Reason]:
    reasons = screening.reasons if screening.is_outside_norms else ()
    return [reason for reason in reasons if reason.code != ReasonCode.UNKNOWN_LANGUAGE]


def _repetition_signs(records: Sequence[StepRecord]) -> list[Reason]:
    """The task asks for the person's best, so only a second take that is healthy undoes a sign."""
    signs = []
    for record in records:
        takes = [record.usable] if record.usable else record.attempts
        signs += [_about(record, sign) for take in takes if (sign := take.repetition_sign)]
    return signs


def _outweighed(records: Sequence[StepRecord]) -> StepRecord | None:
    """The one take outside the norms, if it is a borderline sentence and more speech followed."""
    found = [(r, r.usable) for r in records if r.usable and r.usable.is_finding]
    if len(found) != 1:
        return None
    record, take = found[0]
    more = [a.result.speech_s for r in records if r.is_reserve for a in r.counted if a is not take]
    is_slight = record.step.task in CONNECTED_TASKS and take.has(ReasonCode.BORDERLINE)
    return record if is_slight and len(more) > 1 and sum(more) > take.result.speech_s else None


def _missed(answers: Sequence[Observation]) -> list[Reason]:
    """Clear speech with wrong answers is not `typical`. One miss may be the device's."""
    missed = sum(each.outcome in ("another_answer", "no_answer") for each in answers)
    text = (
        f"{missed} questions got another answer, or none. Aphasia or confusion can do that, and so "
        "can mishearing by the device. Ask them yourself, and get emergency help if this is new."
    )
    return [Reason(code=ReasonCode.ANSWERS_MISSED, text=text)] if missed > 1 else []


def _doubt_of_clear_speech(records: Sequence[StepRecord]) -> Reason | None:
    """A person who cannot answer one prompt, or slurs it, is unlikely to be clear in another."""
    if any(record.step.required and record.is_unanswered for record in records):
        return _ANOTHER_ANSWERED
    slurred = (record for record in records if any(a.sounds_slurred for a in record.attempts))
    return next((_about(record, _ANOTHER_WAS_CLEAR) for record in slurred), None)


def is_undecided(
    records: Sequence[StepRecord],
    doubt: Reason | None,
    pooled: Screening | None,
    answers: Sequence[Observation],
) -> bool:
    """Whether more speech could settle the verdict. No alert waits for it."""
    # What is missing or spoilt in the protocol's own steps, no more speech can make up for.
    fixed = [record for record in records if not (record.is_reserve and record.attempts)]
    if _emergencies(records) or _missed(answers) or _gaps(fixed, has_enough_speech=True):
        return False
    if doubt and doubt.code == ReasonCode.TWO_VOICES:
        return False
    of_speech = [record for record in records if record.step.task != "ddk"]
    return conclude(of_speech, doubt, pooled).verdict == "inconclusive"


def conclude(
    records: Sequence[StepRecord],
    doubt: Reason | None,
    pooled: Screening | None,
    answers: Sequence[Observation] = (),
) -> Findings:
    """`doubt` is why the speech may not all be the patient's. It never takes a finding away.

    Nor does a clear take. `pooled` must be `typical` for the exam to be, and takes away no more
    than one borderline sentence.
    """
    verdicts = [record.verdict for record in records]
    together = pooled.verdict if pooled else "inconclusive"
    emergencies, gaps = (
        _emergencies(records),
        _gaps(records, has_enough_speech=together == "typical"),
    )
    is_clear = "typical" in (*verdicts, together)
    doubt = (_doubt_of_clear_speech(records) if is_clear else None) or doubt
    signs = [
        _about(record, reason)
        for record in records
        if record.usable and record.usable.is_finding
        for reason in _signs(record.usable.result.screening)
    ]
    if pooled and "atypical" not in verdicts and (together == "atypical" or not signs):
        signs = [
            Reason(code=r.code, text=f"All takes together: {r.text}") for r in _signs(pooled)
        ] or signs
    others = [*_repetition_signs(records), *_missed(answers), *([doubt] if doubt else []), *gaps]
    notes = _notes(records)
    if together == "typical" and not (emergencies or others) and (slight := _outweighed(records)):
        signs, notes = [], [_about(slight, _OUTWEIGHED), *notes]
    reasons = [*emergencies, *signs, *others]
    if pooled and together != "typical" and is_clear and not reasons:
        reasons = [reason for reason in pooled.reasons if reason not in notes]
    if any(reason.code in VOICE_DOUBTS for reason in reasons):
        verdicts = ["inconclusive" if verdict == "typical" else verdict for verdict in verdicts]
    verdict: Verdict = "atypical" if "atypical" in (*verdicts, together) else "inconclusive"
    if is_clear and not reasons:
        verdict, reasons = "typical", [_TYPICAL if "typical" in verdicts else _TYPICAL_TOGETHER]
    steps = tuple(
        StepOutcome(
            step=record.step.id,
            task=record.step.task,
            required=record.step.required,
            usable=bool(record.usable) or (together == "typical" and record.needs_more_speech),
            verdict=step_verdict,
            result=record.attempts[-1].result.id if record.attempts else None,
        )
        for record, step_verdict in zip(records, verdicts, strict=True)
    )
    return Findings(verdict, bool(emergencies), (*(reasons or [_NO_NORMS]), *notes), steps)
