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
from phonoscope.text.language import language_code

_CLEAR_TO_SLURRED_SCORE = (0.1, 0.4)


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


def judge(
    evidence: Evidence, norms: Norms, rules: Rules, *, task: Task, language: str | None
) -> Judgement:
    if not evidence.profile.frames:
        screening = Screening(verdict="inconclusive", reasons=(usability.NO_SPEECH,))
        return Judgement(screening, evidence, None)

    without_norms: list[Reason] = []
    if language and language_code(language) != language_code(norms.language):
        without_norms.append(usability.no_norms_for_language(language, norms.language))
    if task == "word":
        without_norms.append(usability.no_norms_for_task(task))
    obstacles = usability.recording_faults(evidence, rules.limits)
    if evidence.is_prompted and not read_the_prompt(evidence, norms, rules):
        obstacles.append(usability.TEXT_MISMATCH)
        evidence = evidence.as_free_speech()
    elif task != "word":
        obstacles += usability.shortage(evidence, rules.limits)

    measures = None if without_norms else compare(evidence, norms)
    if obstacles or measures is None:
        screening = Screening(verdict="inconclusive", reasons=(*obstacles, *without_norms))
    else:
        fusion = rules.prompted if evidence.is_prompted else rules.free
        screening = screen(measures, fusion, sample_seconds(evidence))
    cnn = probability(evidence.cnn.logits / evidence.cnn.windows) if evidence.cnn.windows else None
    return Judgement(replace(screening, cnn=cnn), evidence, measures)
