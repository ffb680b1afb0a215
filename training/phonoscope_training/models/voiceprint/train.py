"""Trains and calibrates the speaker encoder, and writes it into a bundle's folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np
from sklearn.linear_model import LogisticRegression

from phonoscope.core.arrays import Doubles, Floats
from phonoscope.models.speaker_encoder import (
    SPEAKERS,
    Embedding,
    Occasion,
    SpeakerEncoder,
    calibration_terms,
    read_speaker_encoder,
    save_speaker_encoder,
)
from phonoscope_training.augment import noises, rooms
from phonoscope_training.augment.scene import Stage
from phonoscope_training.corpora.corpus import Recording, by_speaker, shuffled_speakers
from phonoscope_training.corpora.roles import Roles
from phonoscope_training.models.voiceprint.material import make_material
from phonoscope_training.models.voiceprint.voices import (
    Room,
    chapters,
    excerpt,
    joined,
    slur_for_tuning,
    whole_segment,
)
from phonoscope_training.progress import say, track
from phonoscope_training.workspace import RATE, Workspace, seeded

STEPS = 15_000
_STEPS_A_ROUND = 2500
"""Each round has new clips, or the network would learn the clips and not the voices."""
FEWEST_SPEAKERS = 300
"""The shipped encoder learned from 466, and one from far fewer would be worse."""
_HELD_WITH_SITTINGS, _HELD_OTHERS, _LEAST_HELD_S = 12, 36, 120
_CHECKPOINT = "speaker-encoder"
_ROOMS = 4
_LONGEST_S = 20
_LENGTHS_S = (1, 2, 4, 8, _LONGEST_S)
_UNCALIBRATED: dict[Occasion, Doubles] = dict.fromkeys(get_args(Occasion), np.zeros(4))


def voices_to_learn(roles: Roles) -> list[Recording]:
    """A voice is a voice, so patients and those who set the norms count too."""
    tested = {each.speaker for each in roles.test}
    recordings = (*roles.healthy, *roles.calibration, *roles.clinical)
    return [each for each in recordings if each.speaker not in tested]


def held_back(recordings: Sequence[Recording]) -> list[str]:
    """Of `voices_to_learn`, those that the encoder never hears. The first have several sittings."""
    own = by_speaker(recordings)

    def has_sittings(name: str) -> bool:
        lengths = (
            float((each.row.get("seconds") or "inf").replace(",", ".")) for each in own[name]
        )
        return len(chapters(own[name])) > 1 and sum(lengths) > _LEAST_HELD_S

    speakers = shuffled_speakers(recordings)
    others = [name for name in speakers if not has_sittings(name)]
    return [*filter(has_sittings, speakers)][:_HELD_WITH_SITTINGS] + others[:_HELD_OTHERS]


@dataclass(frozen=True, slots=True)
class _Heard:
    """One speaker in one room. Each list has the same speech at several lengths."""

    corpus: str
    first: list[list[Embedding]]
    """Clear, and slurred."""
    later: list[list[Embedding]]
    another_day: list[Embedding]


def _hear(
    encoder: SpeakerEncoder,
    own: Sequence[Recording],
    room: Room | None,
    work: Workspace,
    rng: np.random.Generator,
) -> _Heard:
    def embeddings(said: Floats) -> list[list[Embedding]]:
        said = excerpt(said, _LONGEST_S, rng)
        heard = []
        for dry in (said, slur_for_tuning(said[: 6 * RATE], rng)):
            voice = encoder.track(whole_segment(room.place(dry, rng) if room else dry))
            lengths = (100 * each for each in _LENGTHS_S if each < 2 * len(dry) / RATE)
            heard.append([e for end in lengths if (e := voice.embedding(slice(0, end))).seconds])
        return heard

    sittings = chapters(own)
    today, *others = (joined(sittings[index], work) for index in rng.permutation(len(sittings)))
    first, later = map(embeddings, np.array_split(today, 2))
    another_day = [each for other in others[:2] for kind in embeddings(other) for each in kind]
    return _Heard(own[0].corpus, first, later, another_day)


def _pairs(one: _Heard, other: _Heard, occasion: Occasion) -> Iterator[tuple[Embedding, Embedding]]:
    """Within a recording a person is slurred or not. From day to day that can change."""
    if occasion == "another_day":
        yield from product(one.first[0][-2:], other.another_day)
        return
    for kind, other_kind in product(range(2), repeat=2):
        if kind == other_kind or one is not other:
            yield from product(one.first[kind], other.later[other_kind])


def calibrate(
    encoder: SpeakerEncoder,
    speakers: Sequence[Sequence[Recording]],
    noise: Sequence[Floats],
    work: Workspace,
) -> SpeakerEncoder:
    """Impostors are from the same corpus and in the same room, or they would be too easy."""
    scenes = []
    for number in track(range(_ROOMS), "Voices in rooms"):
        rng = seeded("room", number)
        room = Room(rooms.simulate_room(rng), noise) if number else None
        scenes.append([_hear(encoder, own, room, work, rng) for own in speakers])

    def fit(occasion: Occasion) -> Doubles:
        trials = [
            (first.direction @ second.direction, first.seconds, second.seconds, one is other)
            for scene in scenes
            for one, other in product(scene, repeat=2)
            if one.corpus == other.corpus
            for first, second in _pairs(one, other, occasion)
        ]
        cosine, first_s, second_s, same = np.array(trials).T
        regression = LogisticRegression(C=100, class_weight="balanced", fit_intercept=False)
        return np.asarray(
            regression.fit(calibration_terms(cosine, first_s, second_s), same).coef_[0]
        )

    return replace(encoder, calibration={occasion: fit(occasion) for occasion in _UNCALIBRATED})


def _learn(
    taught: Sequence[Sequence[Recording]], stage: Stage, work: Workspace, seed: int, steps: int
) -> dict[str, tuple[Floats, Floats]]:
    """Goes on from the workspace's checkpoint, if it has one."""
    from phonoscope_training.models.voiceprint.learner import Learner  # TensorFlow

    learner, done = Learner(make_material(taught, stage, work, (seed, 0)), seed), 0
    if work.has(_CHECKPOINT):
        done, state = cast(tuple[int, list[Any]], work.load(_CHECKPOINT))
        learner.restore(state)
    for first in range(done, steps, _STEPS_A_ROUND):
        number, stop = first // _STEPS_A_ROUND, min(first + _STEPS_A_ROUND, steps)
        if number:
            learner.study(make_material(taught, stage, work, (seed, number)))
        rng = seeded(seed, "speakers", number)
        for step in track(range(first, stop), f"Speaker encoder, from step {first} of {steps}"):
            learner.learn(step / steps, rng)
        work.save(_CHECKPOINT, (stop, learner.state()))
    return learner.layers()


def train_voiceprint(
    roles: Roles, work: Workspace, folder: Path, *, seed: int = 0, steps: int = STEPS
) -> None:
    """It writes nothing where the data are too few, and the bundle then uses the shipped one."""
    recordings = voices_to_learn(roles)
    own, held = by_speaker(recordings), held_back(recordings)
    if len(own) < FEWEST_SPEAKERS or len(chapters(own[held[0]])) < 2:
        say(
            f"Voices: the shipped model will tell them apart. A new one needs {FEWEST_SPEAKERS} "
            "speakers, some of them in several sittings."
        )
        return
    taught = [own[name] for name in shuffled_speakers(recordings) if name not in held]
    rng = seeded(seed, "speakers")
    stage = Stage.load(roles.noise, [each for some in taught for each in some[:2]], work, rng)
    layers = _learn(taught, stage, work, seed, steps)
    save_speaker_encoder(SpeakerEncoder("", layers, _UNCALIBRATED), folder)
    quantized = read_speaker_encoder(folder / SPEAKERS)
    noise = [work.audio(path) for path in roles.noise] or noises.synthesise(rng, 6)
    save_speaker_encoder(calibrate(quantized, [own[name] for name in held], noise, work), folder)
