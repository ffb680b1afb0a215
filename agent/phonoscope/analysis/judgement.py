"""From evidence to a verdict, or to the reasons why there can be none."""

import math
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from phonoscope.analysis import usability
from phonoscope.analysis.evidence import Evidence
from phonoscope.analysis.measures import Measure, compare, sample_seconds
from phonoscope.analysis.verdict import screen
from phonoscope.norms import Norms
from phonoscope.result import Reason, Screening, Task
from phonoscope.rules import Rules
from phonoscope.text.language import ENGLISH, is_other_than_english, language_code

_CLEAR_TO_SLURRED_SCORE = (0.1, 0.4)
_ACCENT_SIGNS = {"weak_consonants", "imprecise_articulation", "slow_speech"}
_ACCENT_ALLOWED = Reason(
    code="accent_allowed",
    text="English is not the speaker's first language, so consonants, precision and timing "
    "counted for less. A disorder is more easily missed.",
)
_ACCENT_POSSIBLE = Reason(
    code="accent_possible",
    text="A strong accent or hesitant reading can also do this. If English is not the speaker's "
    "first language, screen again with --first-language.",
)


@dataclass(frozen=True, slots=True)
class Judgement:
    screening: Screening
    evidence: Evidence
    """Without the prompt, if that was not what was read."""
    measures: dict[str, Measure] | None
    """None where no norms apply."""


def probability(logit: float) -> float:
    return round(0.5 + 0.5 * math.tanh(logit / 2), 4)


def read_the_prompt(evidence: Evidence, norms: Norms, rules: Rules) -> bool:
    """Slurring lowers the match too, so the worse the speech itself, the lower the bar."""
    match, limits = evidence.reading.match, rules.limits
    if not limits.slurred_match <= match < limits.clear_match:
        return match >= limits.clear_match
    free = evidence.as_free_speech()
    score = screen(compare(free, norms), rules.free, sample_seconds(free)).score or 0
    bar = np.interp(score, _CLEAR_TO_SLURRED_SCORE, (limits.clear_match, limits.slurred_match))
    return bool(match >= bar)


def _accent_notes(screening: Screening, *, accented: bool, is_known: bool) -> tuple[Reason, ...]:
    if accented:
        return (_ACCENT_ALLOWED,)
    could_be_accent = {reason.code for reason in screening.reasons} <= _ACCENT_SIGNS
    return (_ACCENT_POSSIBLE,) if could_be_accent and not is_known else ()


def judge(
    evidence: Evidence,
    norms: Norms,
    rules: Rules,
    *,
    task: Task,
    language: str | None,
    first_language: str | None = None,
) -> Judgement:
    if not evidence.profile.frames:
        silent = Screening(verdict="inconclusive", reasons=(usability.NO_SPEECH,))
        return Judgement(silent, evidence, None)

    without_norms: list[Reason] = []
    if language and language_code(language) != language_code(norms.language):
        without_norms.append(usability.no_norms_for_language(language, norms.language))
    if task == "word":
        without_norms.append(usability.no_norms_for_task(task))
    obstacles = usability.recording_faults(evidence, rules.limits)
    is_unmatched = evidence.is_prompted and not read_the_prompt(evidence, norms, rules)
    if is_unmatched:
        evidence = evidence.as_free_speech()
    shortage = [] if task == "word" else usability.shortage(evidence, rules.limits)

    measures = None if without_norms else compare(evidence, norms)
    screening: Screening | None = None
    if measures and not obstacles and not shortage:
        in_english = language_code(norms.language) == ENGLISH
        accented = in_english and is_other_than_english(first_language)
        fusion = rules.fusion(prompted=evidence.is_prompted, accented=accented)
        screening = screen(measures, fusion, sample_seconds(evidence))
        is_known = bool(first_language) or not in_english
        notes = _accent_notes(screening, accented=accented, is_known=is_known)
        unverified = (usability.TEXT_UNVERIFIED,) if is_unmatched else ()
        screening = replace(screening, reasons=(*screening.reasons, *notes, *unverified))
    # Severe slurring matches no text, and must not be thrown out for that.
    if screening is None or (is_unmatched and screening.verdict != "atypical"):
        obstacles += [usability.TEXT_MISMATCH] if is_unmatched else shortage
        screening = Screening(verdict="inconclusive", reasons=(*obstacles, *without_norms))
    cnn = probability(evidence.cnn.logits / evidence.cnn.windows) if evidence.cnn.windows else None
    return Judgement(replace(screening, cnn=cnn), evidence, measures)
