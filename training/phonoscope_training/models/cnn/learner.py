"""Fits one CNN, and exports it in full int8."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from msgspec.structs import replace

from phonoscope.core.arrays import Doubles, Floats
from phonoscope.models.bundle import CNN, CnnSpec
from phonoscope.models.cnn import Cnn, standardise
from phonoscope.verdict.explanation import GRID
from phonoscope_training.models.cnn.examples import Examples
from phonoscope_training.models.cnn.folding import fold
from phonoscope_training.models.cnn.interactions import outputs_and_penalty
from phonoscope_training.models.cnn.network import build
from phonoscope_training.models.quantize import convert
from phonoscope_training.progress import track

EXPORT_BATCH = 8  # divides LIME's masks, and wastes little on a short utterance


@dataclass(frozen=True, slots=True)
class Fitted:
    spec: CnnSpec
    weights: list[Floats]


def measure_inputs(spec: CnnSpec, examples: Examples) -> CnnSpec:
    """`spec` with the mean and scale of `examples`."""
    some = examples.cepstra[:: max(1, len(examples) // 5000)].astype(np.float64)
    mean, scale = some.mean(axis=(0, 2)).round(4), some.std(axis=(0, 2)).round(4)
    return replace(spec, mean=tuple(mean.tolist()), scale=tuple(scale.tolist()))


def _chances(examples: Examples) -> Doubles:
    """Both groups are drawn equally, and within a group a talkative speaker does not dominate."""
    chances = np.zeros(len(examples))
    for group in np.unique(examples.patient):
        inside = examples.patient == group
        _, index, counts = np.unique(
            examples.speaker[inside], return_inverse=True, return_counts=True
        )
        chances[inside] = counts[index] ** -0.5 / np.sum(counts**0.5)
    return chances / float(chances.sum())


def fit(
    sources: Sequence[Examples],
    start: Fitted | CnnSpec,
    *,
    steps: int,
    rng: np.random.Generator,
    peak_rate: float = 2e-3,
    batch: int = 96,
    masked_share: float = 0.25,
    explainability: float = 0.0,
    description: str = "CNN",
) -> Fitted:
    """Each batch is drawn equally from `sources`. A spec in place of a model starts afresh.

    `masked_share` of the examples lose half their cells, so that LIME's masks are nothing strange.
    `explainability` is the weight of the penalty in `interactions`.
    """
    keras.utils.set_random_seed(int(rng.integers(2**31)))
    model, spec = build(), start.spec if isinstance(start, Fitted) else start
    if isinstance(start, Fitted):
        model.set_weights(start.weights)
    warm_up = steps // 20
    schedule = keras.optimizers.schedules.CosineDecay(
        peak_rate / 10, steps - warm_up, warmup_target=peak_rate, warmup_steps=warm_up
    )
    optimiser = keras.optimizers.AdamW(schedule, weight_decay=0.05)
    optimiser.build(model.trainable_variables)
    # Smoothing keeps the logits in a range that int8 resolves well.
    cross_entropy = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.05)

    def step(inputs: Any, patient: Any) -> None:
        with tf.GradientTape() as tape:
            if explainability:
                outputs, penalty = outputs_and_penalty(model, inputs)
            else:
                outputs, penalty = model(inputs, training=True), 0.0
            loss = cross_entropy(tf.one_hot(patient, 2), outputs) + explainability * penalty
        optimiser.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)

    descend = tf.function(step, autograph=False)
    each = batch // len(sources)
    draws = [rng.choice(len(source), (steps, each), p=_chances(source)) for source in sources]
    for index in track(range(steps), description):
        chosen = [(source, rows[index]) for source, rows in zip(sources, draws, strict=True)]
        cepstra = np.concatenate([source.cepstra[rows] for source, rows in chosen])
        patient = np.concatenate([source.patient[rows] for source, rows in chosen])
        hidden = rng.random((len(patient), *GRID)) < 0.5
        hidden &= rng.random((len(patient), 1, 1)) < masked_share
        inputs = standardise(cepstra, spec) * np.repeat(
            ~hidden, cepstra.shape[2] // GRID[1], axis=2
        )
        descend(inputs[..., None], patient.astype(np.int32))
    return Fitted(spec, model.get_weights())


def float_logits(fitted: Fitted, examples: Examples) -> Floats:
    inputs = standardise(examples.cepstra, fitted.spec)[..., None]
    model = build()
    model.set_weights(fitted.weights)
    outputs = model.predict(inputs, batch_size=512, verbose=0)
    return np.asarray(outputs[:, 1] - outputs[:, 0])


def export(fitted: Fitted, examples: Examples) -> bytes:
    """`examples` set the ranges of the activations."""
    rows = np.linspace(0, len(examples) - 1, 40 * EXPORT_BATCH).astype(int)
    inputs = standardise(examples.cepstra[rows], fitted.spec)
    batches = inputs.reshape(-1, EXPORT_BATCH, *inputs.shape[1:], 1)
    return convert(fold(fitted.weights, EXPORT_BATCH), examples=batches)


def quantized_logits(model: bytes, spec: CnnSpec, examples: Examples) -> Floats:
    """Through the agent's own code."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / CNN
        path.write_bytes(model)
        return Cnn(path, spec).logits(standardise(examples.cepstra, spec))


def speaker_means(examples: Examples, logits: Floats) -> dict[str, float]:
    speakers = np.unique(examples.speaker)
    return {str(name): float(logits[examples.speaker == name].mean()) for name in speakers}
