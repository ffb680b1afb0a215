"""The speaker encoder while it learns: to name each voice, and to pair two clips of one."""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from scipy import ndimage

from phonoscope.core.arrays import Floats
from phonoscope.features.mfcc import cosine_basis
from phonoscope.features.voice_frames import STEP_FRAMES
from phonoscope.models import speaker_encoder as encoder
from phonoscope_training.models.bilstm.optimiser import Optimiser
from phonoscope_training.models.voiceprint.material import CLIP_STEPS, NOBODY, Material

_BATCH, _CROP_STEPS = 128, 40
_FRAME_UNITS, _UNITS, _DIMENSIONS = 128, 192, 96  # 12 million multiplications a second of audio
_RATE, _MARGIN = 0.007, 0.2
_NAMING_SCALE, _PAIRING_SCALE = 20.0, 12.0
_MOST_COLOUR, _WITHOUT_PITCH = 0.7, 0.1
_COLOURS = cosine_basis(encoder.FRONT_END).T[1:13] * np.sqrt(20 / np.arange(1, 13))[:, None]
"""Ripples of the spectrum. Most speakers have one microphone, which must not pass for a voice."""


class _Batch(NamedTuple):
    """Rows 2i and 2i + 1 are one voice's."""

    bands: Any
    periods: Any
    spoken: Any
    spoken_is_known: Any
    voices: Any
    background: Any


def _straddled(rows: Any) -> Any:
    pairs = tf.reshape(
        tf.pad(rows, [[0, 0], [1, 1], [0, 0]]), (rows.shape[0], -1, 2 * rows.shape[-1])
    )
    return tf.concat([pairs[:, :-1], pairs[:, 1:]], -1)


def _around(rows: Any, distance: int) -> Any:
    padded = tf.pad(rows, [[0, 0], [distance, distance], [0, 0]])
    return tf.concat([padded[:, : -2 * distance], rows, padded[:, 2 * distance :]], -1)


class Learner:
    def __init__(self, material: Material, seed: int) -> None:
        keras.utils.set_random_seed(seed)
        self.study(material)

        # Whitened, or the level and the tilt would drown the spectrum's fine detail.
        some = slice(None, None, 1 + len(material.voices) // 700)
        bands = encoder.network_bands(np.exp(material.log_bands[some].astype(np.float32)))
        bands = bands[np.repeat(material.spoken[some], STEP_FRAMES, axis=1)]
        basis = cosine_basis(encoder.FRONT_END)
        basis /= (bands @ basis).std(axis=0)
        self._whitening = basis, -bands.mean(axis=0) @ basis

        shapes = {
            "frames": (4 * len(basis), _FRAME_UNITS),
            "steps": (4 * _FRAME_UNITS + material.periods.shape[-1], _UNITS),
            **dict.fromkeys(encoder.CONTEXT, (3 * _UNITS, _UNITS)),
            "wide": (_UNITS, 2 * _UNITS),
            "heads": (2 * _UNITS, encoder.VECTOR.start + _DIMENSIONS),
        }
        self._layers = {name: keras.layers.Dense(shapes[name][1], name=name) for name in shapes}
        for name, layer in self._layers.items():
            layer.build((None, shapes[name][0]))
        centres = keras.random.normal((_DIMENSIONS, material.voices.max() + 1), stddev=0.1)
        self._centres = keras.Variable(centres, name="heads_of_voices")
        self._variables = [v for layer in self._layers.values() for v in layer.trainable_variables]
        self._variables.append(self._centres)
        self._moments = tf.Variable(tf.zeros((2, _DIMENSIONS)))
        self._optimiser = Optimiser(self._variables)
        self._descend = tf.function(self._step, autograph=False)

    def study(self, material: Material) -> None:
        """Other clips of the same voices."""
        self._material = material
        self._order = np.argsort(material.voices, kind="stable")
        self._counts = np.bincount(material.voices - NOBODY)

    def _learned(self) -> list[Any]:
        return [*self._variables, self._moments, *self._optimiser.state]

    def state(self) -> list[Any]:
        return [variable.numpy() for variable in self._learned()]

    def restore(self, state: list[Any]) -> None:
        for variable, value in zip(self._learned(), state, strict=True):
            variable.assign(value)

    def _batch(self, rng: np.random.Generator) -> _Batch:
        material = self._material
        places = rng.integers(len(self._order), size=_BATCH // 2)
        group = material.voices[self._order[places]] - NOBODY
        count, first = self._counts[group], (np.cumsum(self._counts) - self._counts)[group]
        partners = first + (places - first + rng.integers(1, count)) % count
        clips = self._order[np.column_stack([places, partners]).ravel()]
        start = int(rng.integers(CLIP_STEPS - _CROP_STEPS + 1))
        steps = slice(start, start + _CROP_STEPS)

        logs = material.log_bands[clips, STEP_FRAMES * steps.start : STEP_FRAMES * steps.stop]
        strength = rng.uniform(0, _MOST_COLOUR, (_BATCH, 1, 1))
        colour = (rng.normal(0, strength, (_BATCH, 1, len(_COLOURS))) @ _COLOURS).astype(np.float32)
        has_pitch = rng.random((_BATCH, 1, 1)) > _WITHOUT_PITCH
        below = encoder.NO_BACKGROUND_DB - material.background_db[clips]
        # In a long pause, the talk behind is speech like any other.
        is_known = ndimage.maximum_filter1d(material.spoken[clips], 21) | (below <= 0)[:, None]
        return _Batch(
            encoder.network_bands(np.exp(logs + colour)),
            (material.periods[clips, steps] * has_pitch).astype(np.float32),
            material.spoken[clips, steps].astype(np.float32),
            is_known[:, steps].astype(np.float32),
            material.voices[clips].astype(np.int32),
            below / np.float32(encoder.BACKGROUND_SCALE_DB),
        )

    def outputs(self, bands: Any, periods: Any) -> Any:
        """`SpeakerEncoder.outputs` for a batch, before its vectors are standardised."""

        def dense(name: str, inputs: Any) -> Any:  # bfloat16 takes a quarter less time
            kernel, bias = (tf.cast(each, tf.bfloat16) for each in self._layers[name].weights)
            return tf.nn.bias_add(tf.matmul(inputs, kernel), bias)

        cepstra = tf.cast(tf.matmul(bands, self._whitening[0]) + self._whitening[1], tf.bfloat16)
        periods = tf.cast(encoder.PERIODICITY_GAIN * periods, tf.bfloat16)
        hidden = tf.nn.relu(dense("frames", _straddled(cepstra)))
        hidden = tf.nn.relu(dense("steps", tf.concat([_straddled(hidden), periods], -1)))
        for name, distance in encoder.CONTEXT.items():
            hidden += tf.nn.relu(dense(name, _around(hidden, distance)))
        return tf.cast(dense("heads", tf.nn.relu(dense("wide", hidden))), tf.float32)

    def _loss(self, batch: _Batch, margin: Any) -> Any:
        outputs = self.outputs(batch.bands, batch.periods)
        speech = outputs[..., encoder.SPEECH_LOGIT]
        weights = tf.stop_gradient(tf.sigmoid(speech))[..., None]
        pooled = tf.reduce_sum(outputs * weights, 1) / (tf.reduce_sum(weights, 1) + 1)
        mean, variance = tf.nn.moments(pooled[:, encoder.VECTOR], [0])
        self._moments.assign(0.9 * self._moments + 0.1 * tf.stack([mean, variance]))
        standard = (pooled[:, encoder.VECTOR] - mean) * tf.math.rsqrt(variance + 1e-6)
        vectors = tf.math.l2_normalize(standard, -1)

        named = tf.one_hot(batch.voices, self._centres.shape[1])
        cosines = vectors @ tf.math.l2_normalize(self._centres, 0) - margin * named
        naming = tf.nn.softmax_cross_entropy_with_logits(named, _NAMING_SCALE * cosines)
        pairs = _PAIRING_SCALE * tf.matmul(vectors, vectors, transpose_b=True)
        pairing = tf.nn.sparse_softmax_cross_entropy_with_logits(
            tf.range(_BATCH) ^ 1, pairs - 1e4 * tf.eye(_BATCH)
        )
        background = tf.square(pooled[:, encoder.BACKGROUND] - batch.background)
        is_voice = tf.cast(batch.voices != NOBODY, tf.float32)
        detection = tf.nn.sigmoid_cross_entropy_with_logits(batch.spoken, speech)
        of_voices = tf.reduce_mean(is_voice * (0.5 * naming + pairing + background))
        return of_voices + 2 * tf.reduce_mean(batch.spoken_is_known * detection)

    def _step(self, batch: _Batch, rate: Any, margin: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = self._loss(batch, margin)
        self._optimiser.apply(tape.gradient(loss, self._variables), rate)
        return loss

    def learn(self, progress: float, rng: np.random.Generator) -> float:
        """One step, when a share of `progress` of them is done. Gives the loss."""
        rate = _RATE * min(progress / 0.03 + 0.01, 1, (1 - progress) / 0.7)
        margin = _MARGIN * min(4 * progress, 1.0)
        return float(self._descend(self._batch(rng), tf.constant(rate), tf.constant(margin)))

    def layers(self) -> dict[str, tuple[Floats, Floats]]:
        """As the agent runs them, with the vectors' standardisation folded into the heads."""
        layers = {name: tuple(layer.get_weights()) for name, layer in self._layers.items()}
        (kernel, bias), (mean, variance) = layers["heads"], self._moments.numpy()
        kernel[:, encoder.VECTOR] /= np.sqrt(variance)
        bias[encoder.VECTOR] = (bias[encoder.VECTOR] - mean) / np.sqrt(variance)
        return {"cepstra": self._whitening, **layers}
