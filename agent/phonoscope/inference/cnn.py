"""The CNN: one second of speech in, the log-odds of `patient` out."""

from pathlib import Path

import numpy as np
import soxr

from phonoscope.arrays import Floats, Mask
from phonoscope.features.mfcc import mfcc
from phonoscope.inference.bundle import CnnSpec
from phonoscope.inference.litert import Model


def window_cepstra(clips: Floats, spec: CnnSpec) -> Floats:
    """Clips of one second, (clips, samples) at any rate, to (clips, 13, 44)."""
    rate = clips.shape[1]
    if rate != spec.front_end.rate:
        clips = np.stack([soxr.resample(clip, rate, spec.front_end.rate) for clip in clips])
    cepstra = mfcc(clips, spec.front_end).cepstra
    if spec.centre_window:
        cepstra -= cepstra.mean(axis=1, keepdims=True)
    return cepstra.transpose(0, 2, 1)


def standardise(cepstra: Floats, spec: CnnSpec) -> Floats:
    """(clips, 13, 44) in the training data's standard deviations, so that 0 is its mean."""
    mean, scale = (np.array(values, np.float32)[:, None] for values in (spec.mean, spec.scale))
    return np.ascontiguousarray((cepstra - mean) / scale)


class Cnn:
    def __init__(self, path: Path, spec: CnnSpec) -> None:
        self._model = Model(path)
        self.spec = spec

    def windows(self, clips: Floats) -> Floats:
        return standardise(window_cepstra(clips, self.spec), self.spec)

    def logits(self, windows: Floats) -> Floats:
        """(windows, 13, 44) to (windows,)."""
        return self._log_odds(self._model.run(self._model.quantize(windows)[..., None]))

    def masked_logits(self, window: Floats, masks: Mask) -> Floats:
        """One logit for each of `masks`, (masks, 13, 11). Hidden cells get the training mean."""
        # Quantizing once, and masking the integers, costs far less than the other way round.
        shown = self._model.quantize(window)
        hidden = self._model.quantize(np.zeros_like(window))
        frames = np.repeat(masks, window.shape[1] // masks.shape[2], axis=2).view(np.int8)
        return self._log_odds(self._model.run((hidden + frames * (shown - hidden))[..., None]))

    @staticmethod
    def _log_odds(outputs: Floats) -> Floats:
        return outputs[:, 1] - outputs[:, 0]
