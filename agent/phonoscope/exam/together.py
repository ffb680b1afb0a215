"""An exam's takes taken together: their speech as one sample, and their voices as one person's."""

import dataclasses
from collections.abc import Sequence
from itertools import combinations

from msgspec.structs import replace

from phonoscope.exam.findings import StepRecord, step_names
from phonoscope.exam.scoring import Attempt
from phonoscope.exam.voices import Voices
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.profile import RANGE_Z, Measure, compare
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Screening
from phonoscope.messages.takes import is_set_aside
from phonoscope.models.speaker_encoder import Embedding
from phonoscope.pipeline.pooling import RecordingPool
from phonoscope.pipeline.screener import Screener
from phonoscope.pipeline.tasks import CONNECTED_TASKS
from phonoscope.verdict.score import CANNOT_RULE_OUT, rules_out_moderate

TO_STOP, TO_CLEAR = 1.5, 0.5
"""Margins in standard errors, by which speech must pass to need no more, and to be `typical`.

Of 1,520 slurred sentences of the tuning speakers, 23 were `typical` alone: none by 1.5, and 4 by
0.5. Of 1,140 pools of two to four of them, 5 were `typical`, and none by 0.5."""

# Log-likelihood ratios that two takes are one person's, set on the tuning speakers. The less
# precise a take was, the surer that must be. A sentence needs less, since it is in the pool.
_TWO_PEOPLE = -3.5  # no lone speaker's takes were below
_SUSPICION_PER_Z, _LEAST_FOR_WORDS, _ALLOWED_A_SENTENCE = 2.0, 3.5, 1.5

_LIKE_EXAMINER = Reason(
    code=ReasonCode.VOICE_IN_DOUBT,
    text="The voice in the answers is much like the examiner's. Take the exam again, with only the "
    "patient speaking after each beep.",
)


def _passes_by(margin: float, evidence: Evidence, screener: Screener) -> bool:
    """Whether the speech would pass even if chance had flattered it by so many standard errors."""

    def lowered(measure: Measure) -> Measure:
        return dataclasses.replace(measure, value=measure.value - margin * measure.error)

    norms, rules = screener.norms, screener.rules
    return lowered(compare(evidence, norms)["rate"]).z >= -RANGE_Z and all(
        rules_out_moderate(
            lowered(compare(each, norms)["precision"]), rules.fusion(prompted=each.is_prompted)
        )
        for each in (evidence, evidence.as_free_speech())
    )


def pooled_screening(
    records: Sequence[StepRecord], screener: Screener, margin: float
) -> Screening | None:
    """Of all the connected speech, if there is any. It is `typical` only by `margin`."""
    takes = [
        attempt
        for record in records
        if record.step.task in CONNECTED_TASKS
        for attempt in record.counted
        if not is_set_aside(attempt.result)
    ]
    if not takes:
        return None
    screening = takes[0].result.screening
    if takes[1:]:
        pool = RecordingPool(screener)
        for take in takes:
            pool.add(take.evidence)
        screening = pool.result(source="").screening
    evidence = sum((take.evidence for take in takes), Evidence())
    if not all(take.evidence.is_prompted for take in takes):
        evidence = evidence.as_free_speech()
    if screening.verdict != "typical" or _passes_by(margin, evidence, screener):
        return screening
    return replace(screening, verdict="inconclusive", reasons=(CANNOT_RULE_OUT,))


def _least_similarity(take: Attempt) -> float | None:
    """To the exam's other sentences. None where a take speaks for itself."""
    is_typical = take.result.screening.verdict == "typical"
    suspicion = _SUSPICION_PER_Z * max(take.imprecision, 0)
    if take.result.task in CONNECTED_TASKS:
        return None if is_typical else suspicion - _ALLOWED_A_SENTENCE
    return 0.0 if is_typical else max(suspicion, _LEAST_FOR_WORDS)


def voice_doubt(
    records: Sequence[StepRecord], voices: Voices, pooled: Screening | None
) -> Reason | None:
    """An examiner who answers one prompt is given away by the patient's voice after another.

    So where some speech is clear, every take that is not must be shown to be in the same voice.
    """
    heard = [
        (record, take, take.voice) for record in records for take in record.counted if take.voice
    ]
    for (first, _, voice), (second, _, other_voice) in combinations(heard, 2):
        if voices.similarity(voice, other_voice) < _TWO_PEOPLE:
            text = (
                f"The voice seems to change within {step_names([first, second])}. Take the exam "
                "again, with only the patient speaking after each beep."
            )
            return Reason(code=ReasonCode.TWO_VOICES, text=text)
    screenings = (pooled, *(take.result.screening for _, take, _ in heard))
    if not any(each and each.verdict == "typical" for each in screenings):
        return None
    if voices.is_like_examiner(sum((voice for _, _, voice in heard), Embedding())):
        return _LIKE_EXAMINER
    sentences = [(take, voice) for _, take, voice in heard if take.result.task in CONNECTED_TASKS]
    for record, take, voice in heard:
        others = [theirs for other, theirs in sentences if other is not take]
        least = _least_similarity(take) if others else None
        if least is not None and voices.similarity(voice, sum(others, Embedding())) < least:
            text = (
                f"The voice in {step_names([record])} may not be the one that spoke clearly. Take "
                "the exam again, with only the patient speaking after each beep."
            )
            return Reason(code=ReasonCode.VOICE_IN_DOUBT, text=text)
    return None
