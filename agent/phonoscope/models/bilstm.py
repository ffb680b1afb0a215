"""The BiLSTM: cepstra in, phonological posteriors and estimates of the room out."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np

from phonoscope.core.arrays import Floats
from phonoscope.core.phonology import FEATURES, PHONES
from phonoscope.features.dynamics import centre, with_deltas
from phonoscope.models.bundle import BiLstmSpec
from phonoscope.models.litert import Model
from phonoscope.models.posteriors import Posteriors

# The columns of its output.
FEATURE_LOGITS = slice(0, len(FEATURES))
PHONE_LOGITS = slice(FEATURE_LOGITS.stop, FEATURE_LOGITS.stop + len(PHONES))
NON_SPEECH_LOGIT = PHONE_LOGITS.stop
"""High where no one is speaking, whatever else can be heard."""
CLARITY = NON_SPEECH_LOGIT + 1
"""The room's C50: sound that arrives within 50 ms against sound that arrives later."""
SNR = CLARITY + 1
BACKGROUND = SNR + 1
"""How far other talkers are below the speech. A bundle of format 1 has no columns from here on."""
BANDWIDTH = BACKGROUND + 1
OUTPUTS = BANDWIDTH + 1

SCENE_OFFSET = np.array([20, 20, 20, 5500], np.float32)
SCENE_SCALE = np.array([10, 10, 10, 2000], np.float32)
"""The columns from CLARITY on hold (value - offset) / scale, in decibels or hertz."""


_LEAST_OVERLAP = 24  # frames; a BiLSTM is unsure near the ends of what it sees


def run_windows(inputs: Floats, window: int, model: Callable[[Floats], Floats]) -> Floats:
    """(frames, n) to (frames, m), where `model` maps (batch, window, n) to (batch, window, m)."""
    frames = len(inputs)
    if frames <= window:
        # A recording may stop in mid-vowel, and that sound held for seconds would be no speech.
        level = inputs[:, 0]
        ends_quietly = 2 * level[-1] <= level.min() + level.max()
        filler = inputs[[-1 if ends_quietly else int(level.argmin())]]
        padded = np.concatenate([inputs, np.repeat(filler, window - frames, axis=0)])
        return model(padded[None])[0, :frames]
    count = -(-(frames - _LEAST_OVERLAP) // (window - _LEAST_OVERLAP))
    starts = [index * (frames - window) // (count - 1) for index in range(count)]
    outputs = model(np.stack([inputs[start : start + window] for start in starts]))
    seams = [0, *((one + window + other) // 2 for one, other in pairwise(starts)), frames]
    return np.concatenate(
        [
            output[first - start : stop - start]
            for output, start, (first, stop) in zip(outputs, starts, pairwise(seams), strict=True)
        ]
    )


def _sigmoid(logits: Floats) -> Floats:
    return np.asarray(np.tanh(logits * np.float32(0.5)) * np.float32(0.5) + np.float32(0.5))


def to_posteriors(outputs: Floats) -> Posteriors:
    """From the network's (frames, OUTPUTS)."""
    phones = np.exp(np.clip(outputs[:, PHONE_LOGITS], -60, 60))
    phones /= (phones @ np.ones(phones.shape[1], np.float32))[:, None]
    scene = outputs[:, CLARITY:]
    known = scene.shape[1]
    clarity, snr, *others = (scene * SCENE_SCALE[:known] + SCENE_OFFSET[:known]).T
    background, bandwidth = others or (None, None)
    return Posteriors(
        features=_sigmoid(outputs[:, FEATURE_LOGITS]),
        phones=phones,
        non_speech=_sigmoid(outputs[:, NON_SPEECH_LOGIT]),
        clarity_db=clarity,
        snr_db=snr,
        background_db=background,
        bandwidth_hz=bandwidth,
    )


class BiLstm:
    def __init__(self, path: Path, spec: BiLstmSpec) -> None:
        self._model = Model(path)
        self._spec = spec
        self._scale = np.array(spec.scale, np.float32)

    def __call__(self, cepstra: Floats) -> Posteriors:
        """`cepstra` is one utterance's (frames, coefficients), with at least one frame."""
        return to_posteriors(self._outputs(cepstra))

    def features(self, cepstra: Floats) -> Floats:
        """The 15 features' posteriors alone."""
        return _sigmoid(self._outputs(cepstra)[:, FEATURE_LOGITS])

    def _outputs(self, cepstra: Floats) -> Floats:
        spec = self._spec
        centred = centre(cepstra, spec.front_end.filters, from_peak=spec.level_from_peak)
        inputs = with_deltas(centred)
        inputs /= self._scale
        return run_windows(inputs, self._model.shape[1], self._model.run)
