"""Whole exams, staged from read sentences, with and without an examiner's voice in them.

There is no retry and no operator, so only the sound decides.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from phonoscope.core.arrays import Floats
from phonoscope.messages import ExamSummary
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Task
from phonoscope.messages.takes import VOICE_DOUBTS
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.voices import HeardVoice
from phonoscope.text.lexicon import Word
from phonoscope_training.corpora.roles import assign_roles, find_manifests
from phonoscope_training.evaluation.exam_cast import (
    Cast,
    Pace,
    Person,
    cast_for_testing,
    cast_for_tuning,
)
from phonoscope_training.evaluation.exam_scenes import FROM_FILES, HEALTHY, hold, scenes
from phonoscope_training.evaluation.figures import Case, Figure, Target, figure, share
from phonoscope_training.evaluation.testbed import Testbed
from phonoscope_training.progress import track
from phonoscope_training.workspace import Workspace, seeded

_SECOND_VOICE = (*VOICE_DOUBTS, ReasonCode.EXTRA_SPEECH)


class _Remembering(Analyzer):
    """A patient's scenes share most of their takes, and the models hear each once."""

    def __init__(self, analyzer: Analyzer) -> None:
        vars(self).update(vars(analyzer))
        self._heard: dict[object, list[HeardVoice]] = {}

    def voices(
        self, blocks: Iterable[Floats], words: Sequence[Word], task: Task, language: str | None
    ) -> list[HeardVoice]:
        blocks = list(blocks)
        sound = hashlib.sha256(b"".join(block.tobytes() for block in blocks)).digest()
        key = (sound, task, language, *(word.spelling for word in words))
        if key not in self._heard:
            self._heard[key] = super().voices(blocks, words, task, language)
        return self._heard[key]


def _companies(people: Sequence[Person], analyzer: Analyzer) -> Iterator[tuple[Person, ...]]:
    """Each as the patient, with another speaker of either sex, and with the one most like them."""
    voices = [analyzer.voices([each.talk], (), "free", None)[0].embedding for each in people]
    rng, speakers = seeded("examiners"), [each.sentence.recording.speaker for each in people]
    for patient, speaker, voice in zip(people, speakers, voices, strict=True):
        if others := [number for number, other in enumerate(speakers) if other != speaker]:
            likeness = [
                analyzer.speaker_encoder.similarity(voice, voices[number], "same_recording")
                for number in others
            ]
            alike = others[likeness.index(max(likeness))]
            yield patient, people[others[rng.integers(len(others))]], people[alike]


def _figures(name: str, where: str, cases: Sequence[Case[ExamSummary]]) -> Iterator[Figure]:
    title = f"{name.capitalize()} ({where}, {len(cases)} exams)"

    def counted(
        what: str, has: Callable[[ExamSummary], bool], target: Target | None = None
    ) -> Figure:
        outcomes = [Case(case.recording, has(case.outcome)) for case in cases]
        return share(f"{title}: {what}", outcomes, target)

    def giving(*codes: str) -> Callable[[ExamSummary], bool]:
        return lambda summary: any(reason.code in codes for reason in summary.reasons)

    target = Target(most=0) if name.startswith(("slurred", "silent")) else None
    if (name, where) == (HEALTHY, "clean"):
        target = Target(least=0.95)
    yield counted("typical", lambda summary: summary.verdict == "typical", target)
    if name != FROM_FILES and not name.startswith("silent"):
        yield counted("atypical", lambda summary: summary.verdict == "atypical")
    if name == HEALTHY:
        yield counted("borderline", giving(ReasonCode.BORDERLINE))
        yield counted("cannot rule out", giving(ReasonCode.CANNOT_RULE_OUT))
        yield figure(
            f"{title}: further sentences, on average",
            cases,
            lambda summaries: sum(len(each.steps) - 2 for each in summaries) / len(summaries),
        )
    if name.endswith(", alone"):
        yield counted("speaker in doubt", giving(*_SECOND_VOICE))


def staged_exams(analyzer: Analyzer, cast: Cast) -> Iterator[tuple[str, str, Case[ExamSummary]]]:
    """Each with its scene's name and its condition's."""
    companies = list(_companies(cast.people, analyzer))
    for number, (patient, examiner, alike) in enumerate(track(companies, "Exams")):
        # Speech after a stroke need not be slow.
        pace: Pace = "hardly slow" if number % 2 else "slow"
        staged, remembering = scenes(patient, examiner, alike, pace, cast), _Remembering(analyzer)
        recording = patient.sentence.recording
        for where, condition in cast.conditions.items():
            for name, scene in staged.items():
                summary = hold(remembering, scene, partial(condition, recording))
                yield name, where, Case(recording, summary)


def _measure(analyzer: Analyzer, cast: Cast) -> Iterator[Figure]:
    cases = defaultdict(list)
    for name, where, case in staged_exams(analyzer, cast):
        cases[name, where].append(case)
    for (name, where), own in cases.items():
        yield from _figures(name, where, own)


def exam_figures(analyzer: Analyzer, bed: Testbed) -> Iterator[Figure]:
    return _measure(analyzer, cast_for_testing(analyzer, bed))


def tuning_figures(analyzer: Analyzer, data: Path, work: Workspace) -> list[Figure]:
    cast = cast_for_tuning(analyzer, assign_roles(find_manifests([data])), work)
    return list(_measure(analyzer, cast))
