"""Who takes part in the staged exams, and what each of them says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal, NamedTuple

import numpy as np

from phonoscope.core.arrays import Floats
from phonoscope.core.phonology import IS_VOWEL
from phonoscope.exam import Step, load_protocol
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.text.lexicon import pronounce_text
from phonoscope_training.augment.rooms import reverberate, simulate_room
from phonoscope_training.corpora.alignments import HOP, given_intervals, to_frames
from phonoscope_training.corpora.corpus import Recording, by_speaker
from phonoscope_training.corpora.roles import Roles
from phonoscope_training.evaluation.testbed import Condition, Testbed, with_noise
from phonoscope_training.models.voiceprint.train import held_back, voices_to_learn
from phonoscope_training.simulate.families import simulate
from phonoscope_training.simulate.held_out import HARDLY_SLOW, SLOW, slur
from phonoscope_training.workspace import RATE, Workspace, seeded

Pace = Literal["slow", "hardly slow"]

_EXAMS, _TUNING_EXAMS = 40, 100
_LEAST_SYLLABLES = 4
_TALK_S = 10
_TUNING_ROOMS = 8
_FAMILIES: dict[Pace, tuple[str, ...]] = {
    "slow": ("spastic", "flaccid", "ataxic"),
    "hardly slow": ("hypokinetic", "unilateral"),
}


class Line(NamedTuple):
    """A recording, or its first words."""

    recording: Recording
    text: str
    samples: Floats


class Person(NamedTuple):
    """All from one chapter. A longer sentence stands for the word list."""

    sentence: Line
    words: Line
    further: tuple[Line, ...]
    talk: Floats


@dataclass(frozen=True, slots=True)
class Cast:
    people: Sequence[Person]
    slur: Callable[[Line, Pace, float], Floats]
    """It takes a severity, where 1 is moderate."""
    conditions: dict[str, Condition]


def _seconds(recording: Recording) -> float:
    return float(recording.row.get("seconds") or 0)


def _syllables(text: str | None) -> int:
    return Step(id="line", task="reading", instruction="Say", text=text).syllables


def _first_words(analyzer: Analyzer, line: Line, most_syllables: int) -> Line:
    """Cut at a word's end, as the BiLSTM finds it."""
    found = analyzer.extractor.gather([line.samples], pronounce_text(line.text)).words
    counts = accumulate(IS_VOWEL[list(each.word.pronunciations[0])].sum() for each in found)
    kept = [each for each, count in zip(found, counts, strict=True) if count <= most_syllables]
    while kept and not kept[-1].sounds:
        kept.pop()
    if len(kept) in (0, len(found)):
        return line
    samples = line.samples[: round(kept[-1].sounds[-1].end_s * RATE)]
    # A recording begins with its room's own quiet, which ends the cut more naturally than zeros.
    quiet = line.samples[: round(kept[0].sounds[0].start_s * RATE) // 2 if kept[0].sounds else 0]
    text = " ".join(each.word.spelling for each in kept)
    return Line(line.recording, text, np.concatenate([samples, quiet]))


def choose_people(
    recordings: Sequence[Recording], analyzer: Analyzer, work: Workspace, exams: int
) -> list[Person]:
    """Each speaker's shortest sentences, which are nearest in length to the stroke exam's.

    Their further sentences are no longer than its own. A text such as "The end" gets no verdict
    from anyone, and no protocol would use it.
    """

    def line(recording: Recording) -> Line:
        return Line(recording, recording.text or "", work.audio(recording.path))

    lengths = [step.syllables for step in load_protocol("stroke").reserve]
    speakers, people = by_speaker(recordings).values(), []
    for own in speakers:
        count = max(1, exams // len(speakers))
        ordered = sorted((r for r in own if _syllables(r.text) >= _LEAST_SYLLABLES), key=_seconds)
        for number, first in enumerate(ordered[:count]):
            chapter = first.path.stem.rpartition("-")[0]
            mates = [r for r in ordered[count:] if r.path.stem.startswith(f"{chapter}-")]
            if not mates:
                continue
            words, *rest = mates
            # Each exam has its own where the chapter allows, and the talk is from the other end.
            spare = np.roll(np.arange(len(rest)), -number * len(lengths)).tolist()
            further = tuple(
                _first_words(analyzer, line(rest[index]), most)
                for index, most in zip(spare, lengths, strict=False)
            )
            talk = [rest[index] for index in spare[len(lengths) :][::-1]] or ordered[-1:]
            talked = np.concatenate([work.audio(each.path) for each in talk[:4]])
            people.append(Person(line(first), line(words), further, talked[: _TALK_S * RATE]))
    return people


def cast_for_testing(analyzer: Analyzer, bed: Testbed) -> Cast:
    def slurred(line: Line, pace: Pace, severity: float) -> Floats:
        rng = seeded("exams", line.recording.path.name)
        return slur(line.samples, rng, severity, pace=SLOW if pace == "slow" else HARDLY_SLOW)

    people = choose_people(bed.corpus("librispeech"), analyzer, bed.work, _EXAMS)
    conditions = {
        name: each for name, each in bed.conditions().items() if name in ("clean", "room")
    }
    return Cast(people, slurred, conditions)


def cast_for_tuning(analyzer: Analyzer, roles: Roles, work: Workspace) -> Cast:
    """Speakers whom the BiLSTM or the speaker encoder never heard, the training simulations,
    simulated rooms and the training noise."""

    def slurred(line: Line, pace: Pace, severity: float) -> Floats:
        recording, families = line.recording, _FAMILIES[pace]
        # One for a whole chapter, since a patient keeps their kind of disorder.
        family = families[seeded(recording.path.stem.rpartition("-")[0]).integers(len(families))]
        labels = to_frames(given_intervals(recording) or (), len(line.samples) // HOP)
        return simulate(
            line.samples, labels, family, severity, seeded("exams", recording.path.name)
        )[0]

    def in_room(recording: Recording, samples: Floats) -> Floats:
        room = rooms[seeded("room", recording.path.name).integers(len(rooms))]
        return with_noise(recording, reverberate(samples, room), noise, 15)

    unheard = set(held_back(voices_to_learn(roles)))
    recordings = [*roles.calibration, *(r for r in roles.healthy if r.speaker in unheard)]
    read = [each for each in recordings if each.corpus == "librispeech"]
    rooms = [simulate_room(seeded("exams", number)) for number in range(_TUNING_ROOMS)]
    noise = [work.audio(path) for path in roles.noise]
    conditions: dict[str, Condition] = {"clean": lambda _, samples: samples}
    people = choose_people(read, analyzer, work, _TUNING_EXAMS)
    return Cast(people, slurred, conditions | ({"room": in_room} if noise else {}))
