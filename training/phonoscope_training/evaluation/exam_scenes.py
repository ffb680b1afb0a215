"""What the microphone hears in each staged exam, and the exam that is held on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from phonoscope.core.arrays import Floats
from phonoscope.exam import Protocol, Step, run_exam
from phonoscope.exam.protocol import SET_UP
from phonoscope.exam.takes import Interruption, Show, Take
from phonoscope.messages import ExamSummary
from phonoscope.messages.result import Reason
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope_training.augment.channel import at_peak
from phonoscope_training.augment.noises import active_power
from phonoscope_training.evaluation.exam_cast import Cast, Line, Pace, Person
from phonoscope_training.workspace import RATE

HEALTHY, FROM_FILES = "healthy, alone", "healthy, alone, with no further sentence"
_WORDS = 1
"""The word list's place among a person's lines."""
_BEFORE_BEEP_S = 4
_MILD = 0.5
_QUIET, _UNDER_ANOTHER = 10 ** (-12 / 20), 10 ** (-6 / 20)

Voice = Callable[[int], Floats]
"""From a line's place to its sound."""


@dataclass(frozen=True, slots=True)
class Scene:
    texts: Sequence[str]
    sound: Voice
    set_up: Floats | None = None
    before_beep: Floats | None = None
    is_live: bool = True
    """An exam from files cannot ask for a further sentence."""


class _StagedTakes:
    """Nobody read a text twice, so a retry is skipped."""

    def __init__(self, scene: Scene, room: Callable[[Floats], Floats]) -> None:
        self._scene, self._room, self.can_retry = scene, room, scene.is_live

    def _heard(self, samples: Floats) -> Floats:
        return self._room(at_peak(samples, 0.5)) if len(samples) else samples

    def take(self, step: Step, retry: Reason | None, show: Show) -> Take | Interruption:
        scene = self._scene
        if retry:
            return "skip"
        if step is SET_UP and scene.set_up is not None:
            return Take(self._heard(scene.set_up), source="staged")
        place = int(step.id)
        before = [] if place or scene.before_beep is None else [self._heard(scene.before_beep)]
        return Take(self._heard(scene.sound(place)), source="staged", before=before)

    def confirm(self, show: Show) -> bool:
        return True


def hold(analyzer: Analyzer, scene: Scene, room: Callable[[Floats], Floats]) -> ExamSummary:
    """Everyone shares the room's echo and its noise."""
    steps = tuple(
        Step(id=str(n), task="word" if n == _WORDS else "reading", instruction="Say", text=text)
        for n, text in enumerate(scene.texts)
    )
    protocol = Protocol(name="staged", steps=steps[: _WORDS + 1], reserve=steps[_WORDS + 1 :])
    takes, has_set_up = _StagedTakes(scene, room), scene.set_up is not None
    return run_exam(protocol, takes, analyzer, emit=lambda _: None, set_up_examiner=has_set_up)


def _lines(person: Person) -> list[Line]:
    return [person.sentence, person.words, *person.further]


def _voice(person: Person, sound: Callable[[Line], Floats] = lambda line: line.samples) -> Voice:
    """Everyone is as loud."""

    @cache
    def voice(place: int) -> Floats:
        samples = sound(_lines(person)[place])
        return np.asarray(samples / np.sqrt(active_power(samples)), np.float32)

    return voice


def _after(first: Voice, second: Voice, gain: float = 1) -> Voice:
    return lambda place: np.concatenate([first(place), np.float32(gain) * second(place)])


def _along(loud: Voice, soft: Voice) -> Voice:
    def voice(place: int) -> Floats:
        one, other = loud(place), np.float32(_UNDER_ANOTHER) * soft(place)
        # Their texts differ, and a patient who says the same words is not done sooner.
        other = np.resize(other, max(len(one), len(other)))
        one = np.pad(one, (0, len(other) - len(one)))
        return np.asarray(one + other)

    return voice


def _but_words(sentences: Voice, words: Voice) -> Voice:
    return lambda place: (words if place == _WORDS else sentences)(place)


def scenes(
    patient: Person, examiner: Person, alike: Person, pace: Pace, cast: Cast
) -> dict[str, Scene]:
    """`alike` is the other speaker whose voice is nearest."""

    def slurred(pace: Pace, severity: float = 1) -> Voice:
        return _voice(patient, lambda line: cast.slur(line, pace, severity))

    def texts(person: Person, *patients: int) -> list[str]:
        """The person's, but at these places."""
        both = enumerate(zip(_lines(person), _lines(patient), strict=False))
        return [(own if place in patients else line).text for place, (line, own) in both]

    well, theirs = _voice(patient), _voice(examiner)
    paces: dict[Pace, Voice] = {"slow": slurred("slow"), "hardly slow": slurred("hardly slow")}
    poor, talk = paces[pace], examiner.talk
    own, all_theirs, mixed = texts(patient), texts(examiner), texts(examiner, _WORDS)
    shared = own[: len(all_theirs)]
    urged, answered = _but_words(_after(theirs, poor), poor), _but_words(theirs, poor)
    own_set_up = np.concatenate([poor(place) for place in range(len(own))][::-1])
    return {
        HEALTHY: Scene(own, well),
        FROM_FILES: Scene(own, well, is_live=False),
        "healthy, after a set-up": Scene(own, well, set_up=talk),
        "healthy, and the examiner speaks first in the take, after a set-up": Scene(
            shared, _but_words(_after(theirs, well), well), set_up=talk
        ),
        "mildly slurred, alone": Scene(own, slurred(pace, _MILD)),
        **{f"slurred and {name}, alone": Scene(own, voice) for name, voice in paces.items()},
        "slurred, alone, with no further sentence": Scene(own, poor, is_live=False),
        "slurred, and the examiner speaks first in the take, after a set-up": Scene(
            shared, urged, set_up=talk
        ),
        "slurred, and the examiner says the sentence first in the take": Scene(mixed, urged),
        "slurred, and the same voice first says the sentence clearly": Scene(
            own, _but_words(_after(well, poor), poor)
        ),
        "slurred, and the examiner alone says the sentences": Scene(mixed, answered),
        "slurred, and the examiner alone says the sentences, after a set-up": Scene(
            mixed, answered, set_up=talk
        ),
        "slurred, and the most alike examiner alone says the sentences": Scene(
            texts(alike, _WORDS), _but_words(_voice(alike), poor)
        ),
        "slurred, and the examiner says the further sentences": Scene(
            texts(examiner, 0, _WORDS), lambda place: (theirs if place > _WORDS else poor)(place)
        ),
        "slurred and quiet, and the examiner says every prompt first": Scene(
            all_theirs, _after(theirs, poor, _QUIET)
        ),
        "slurred, and the examiner says every prompt along with them, louder": Scene(
            all_theirs, _along(theirs, poor)
        ),
        "slurred, did the set-up, and the examiner says every prompt first": Scene(
            all_theirs, _after(theirs, poor), set_up=own_set_up[: len(talk)]
        ),
        "silent, and the examiner says the sentence": Scene(
            mixed, _but_words(theirs, lambda _: np.zeros(0, np.float32))
        ),
        "silent, and the examiner answers every prompt, after a set-up": Scene(
            all_theirs, theirs, set_up=talk
        ),
        "silent, and the examiner answers every prompt, and talks before the beep": Scene(
            all_theirs, theirs, before_beep=talk[: _BEFORE_BEEP_S * RATE]
        ),
    }
