"""Trains the BiLSTM in rounds, each on freshly augmented speech."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from phonoscope.arrays import Floats, Ints
from phonoscope.features.dynamics import with_deltas
from phonoscope.inference.layout import FEATURE_LOGITS
from phonoscope.phonology import SILENCE, SPE
from phonoscope_training.augment import channel
from phonoscope_training.augment.scene import Scene, Stage
from phonoscope_training.corpora.roles import Roles
from phonoscope_training.phonology import tapes
from phonoscope_training.phonology.labels import first_labels
from phonoscope_training.phonology.learner import BATCH, Learner
from phonoscope_training.phonology.network import SIZES
from phonoscope_training.phonology.tapes import Tape
from phonoscope_training.progress import say, track
from phonoscope_training.workspace import RATE, Workspace, seeded

_ROUND_STEPS = 2000
_CHECKPOINT_STEPS = 250
_PEAK_RATE = 3e-3
_REALIGNED_FROM_ROUND = 2


@dataclass(frozen=True)
class Plan:
    size: str = "compact"
    steps: int = 20000
    seed: int = 0


def learning_rate(step: int, steps: int) -> float:
    """A short warm-up, a plateau, and a straight fall to nothing over the last 60%."""
    return _PEAK_RATE * min((step + 1) / min(200, steps / 10), 1, (steps - step) / (0.6 * steps))


def _clean_tape(labels: dict[Path, Ints], work: Workspace) -> Tape:
    items = track(list(labels.items()), "BiLSTM: features")
    return tapes.join(tapes.record(Scene(work.audio(path)), own) for path, own in items)


def _degraded_tape(
    labels: dict[Path, Ints], stage: Stage, work: Workspace, rng: np.random.Generator
) -> Tape:
    """Seven in ten of the utterances in new scenes, with noise alone between some of them."""
    parts = []
    for path, own in track(list(labels.items()), "BiLSTM: rooms and noise"):
        if rng.random() < 0.7:
            speech = channel.respeed(work.audio(path), rng.uniform(0.88, 1.12))
            parts.append(tapes.record(stage.place(speech, rng), own))
        if rng.random() < 0.1:
            noise = stage.without_speech(4 * RATE, rng)
            parts.append(tapes.record(noise, np.array([SILENCE]), phone_weight=0.5))
    return tapes.join(parts)


def frame_accuracy(outputs: Floats, labels: Ints) -> float:
    return float(np.mean((outputs[:, FEATURE_LOGITS] > 0) == (SPE[labels] > 0)))


def train(roles: Roles, plan: Plan, work: Workspace) -> Learner:
    labels = work.once("labels", lambda: first_labels(roles.healthy, work))
    dev_labels = first_labels([each for each in roles.calibration if each.split == "dev"], work)
    dev = _clean_tape(dev_labels, work)
    clean = work.once("tape-clean", lambda: _clean_tape(labels, work))
    scale = with_deltas(clean.cepstra[:500_000]).std(axis=0)
    learner = Learner(SIZES[plan.size], scale, plan.seed)
    checkpoint, step = f"bilstm-{plan.size}", 0
    if work.has(checkpoint):
        step, state = cast(tuple[int, list[Any]], work.load(checkpoint))
        learner.restore(state)
    noise = [work.audio(path) for path in roles.noise]

    def degraded(number: int) -> Tape:
        rng = seeded(plan.seed, "tape", number)
        return _degraded_tape(labels, Stage(noise, rng), work, rng)

    while step < plan.steps:
        number = step // _ROUND_STEPS
        if number >= _REALIGNED_FROM_ROUND:
            return learner
        scenes = [work.once(f"tape-{n}", partial(degraded, n)) for n in range(number + 1)]
        sources: Sequence[Tape] = [clean, *scenes]
        shares = [0.4, *[0.6 / len(scenes)] * len(scenes)]
        stop = min(plan.steps, (number + 1) * _ROUND_STEPS)
        for current in track(range(step, stop), f"BiLSTM: steps {step} to {stop} of {plan.steps}"):
            batch = tapes.draw_batch(sources, shares, BATCH, seeded(plan.seed, "batch", current))
            learner.learn(*batch, learning_rate(current, plan.steps))
            step = current + 1
            if step % _CHECKPOINT_STEPS == 0 or step == stop:
                work.save(checkpoint, (step, learner.state()))
        outputs = learner.outputs(with_deltas(dev.cepstra))
        accuracy = frame_accuracy(outputs, dev.targets[:, tapes.PHONE].astype(np.intp))
        say(f"BiLSTM: {accuracy:.2%} of the dev speakers' frames right after {step} steps")
    return learner
