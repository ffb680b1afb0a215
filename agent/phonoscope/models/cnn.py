"""The CNN: which seconds of an utterance it sees, and the log-odds of `patient` for each."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import NDArray

from phonoscope.core.arrays import Floats, Ints, Mask
from phonoscope.features.mfcc import mfcc
from phonoscope.models.bundle import CnnSpec
from phonoscope.models.litert import Model
from phonoscope.models.posteriors import FRAME_S

_BATCH_CLIPS = 6  # bounds memory
WINDOW_FRAMES = round(1 / FRAME_S)
_LEAST_SPEECH_FRAMES = 70
# The front half gives 3 x 11 positions. Each sees one column of a mask's cells, and the next.
_ROWS, _COLUMNS, _CELL_FRAMES = 3, 11, 4
_EVERY_PAIR = np.array([np.resize(two, _COLUMNS) for two in ((0, 0), (0, 1), (1, 0), (1, 1))], bool)
"""Four ways to invert columns, in which any two neighbours meet in every combination."""


def speech_windows(speech: Mask) -> list[int]:
    """The first frames of seconds that start on speech, are mostly speech, and do not overlap."""
    total = np.concatenate([[0], np.cumsum(speech)])
    ahead = total[WINDOW_FRAMES:] - total[:-WINDOW_FRAMES]
    candidates = np.flatnonzero((ahead >= _LEAST_SPEECH_FRAMES) & speech[: len(ahead)])
    starts: list[int] = []
    index = 0
    while index < len(candidates):
        starts.append(int(candidates[index]))
        index = int(np.searchsorted(candidates, starts[-1] + WINDOW_FRAMES))
    return starts or [int(np.argmax(ahead)) if len(ahead) else 0]


def cut_seconds(samples: Floats, starts: list[int], rate: int) -> Floats:
    """(windows, rate), padded with zeros where the audio ends."""
    clips = np.zeros((len(starts), rate), np.float32)
    for clip, start in zip(clips, starts, strict=True):
        piece = samples[start * rate // WINDOW_FRAMES :][:rate]
        clip[: len(piece)] = piece
    return clips


def window_cepstra(clips: Floats, spec: CnnSpec) -> Floats:
    """Clips of one second, (clips, samples) at any rate, to (clips, 13, 44)."""
    rate = clips.shape[1]
    if rate != spec.front_end.rate:
        clips = np.stack([soxr.resample(clip, rate, spec.front_end.rate) for clip in clips])
    batches = np.array_split(clips, len(clips) // _BATCH_CLIPS + 1)
    cepstra = np.concatenate([mfcc(batch, spec.front_end).cepstra for batch in batches])
    if spec.centre_window:
        cepstra -= cepstra.mean(axis=1, keepdims=True)
    return cepstra.transpose(0, 2, 1)


def standardise(cepstra: Floats, spec: CnnSpec) -> Floats:
    """(clips, 13, 44) in the training data's standard deviations, so that 0 is its mean."""
    mean, scale = (np.array(values, np.float32)[:, None] for values in (spec.mean, spec.scale))
    return np.ascontiguousarray((cepstra - mean) / scale)


Bytes = NDArray[np.int8]


def _by_frame(masks: Mask) -> Bytes:
    """(masks, 13, 44): every bit set where a frame is shown."""
    return -np.repeat(masks, _CELL_FRAMES, axis=2).view(np.int8)


def _patches(values: Bytes) -> Bytes:
    """(..., 13, 44) as the front half takes it: (..., 12, 44, 4), with 0 past the end."""
    patches = np.zeros((*values[..., 1:, :].shape, 4), np.int8)
    for place, rows in ((0, values[..., :-1, :]), (2, values[..., 1:, :])):
        patches[..., place], patches[..., :-1, place + 1] = rows, rows[..., 1:]
    return patches


class _Sharing(NamedTuple):
    masks: Bytes
    """The few that the front half must see, as patches."""
    positions: Ints
    """For each of the many, which of the front half's outputs make up its own."""


@lru_cache(maxsize=1)
def _sharing(packed: bytes, shape: tuple[int, ...]) -> _Sharing | None:
    """Masks in a row that differ only by inverted columns need four runs of the front half.

    None if that saves nothing. The masks come as bytes, since they are the same for every window.
    """
    masks = np.frombuffer(packed, bool).reshape(shape)
    inverted = masks[:, 0]
    upright = masks ^ inverted[:, None]
    is_new = np.concatenate([[True], (upright[1:] != upright[:-1]).any(axis=(1, 2))])
    if len(_EVERY_PAIR) * is_new.sum() >= len(masks):
        return None
    few = (upright[is_new, None] ^ _EVERY_PAIR[:, None]).reshape(-1, *shape[1:])
    following = np.roll(inverted, -1, axis=1)  # the last column has none, so any will do
    is_odd = np.arange(_COLUMNS) % 2
    way = np.where(is_odd, 2 * following + inverted, 2 * inverted + following)
    source = len(_EVERY_PAIR) * (np.cumsum(is_new) - 1)[:, None] + way
    within = np.arange(_ROWS * _COLUMNS).reshape(_ROWS, _COLUMNS)
    return _Sharing(_patches(_by_frame(few)), source[:, None] * within.size + within)


class Cnn:
    def __init__(self, path: Path, spec: CnnSpec, halves: Sequence[Path] = ()) -> None:
        self._model = Model(path)
        self._halves = [Model(half) for half in halves]
        self.spec = spec

    def windows(self, clips: Floats) -> Floats:
        return standardise(window_cepstra(clips, self.spec), self.spec)

    def logits(self, windows: Floats) -> Floats:
        """(windows, 13, 44) to (windows,)."""
        return self._log_odds(self._model.run(self._model.quantize(windows)[..., None]))

    def masked_logits(self, window: Floats, masks: Mask) -> Floats:
        """One logit for each of `masks`, (masks, 13, 11). Hidden cells get the training mean."""
        # Quantizing once, and masking the integers, costs far less than the other way round.
        hidden = self._model.quantize(np.zeros(1, np.float32))[0]
        shown = self._model.quantize(window) ^ hidden
        sharing = _sharing(masks.tobytes(), masks.shape) if self._halves else None
        if sharing is None:
            return self._log_odds(self._model.run(((_by_frame(masks) & shown) ^ hidden)[..., None]))
        front, back = self._halves
        outputs = front.run_quantized((sharing.masks & _patches(shown)) ^ hidden)
        by_position = outputs.reshape(-1, outputs.shape[-1])
        return self._log_odds(back.run(by_position.take(sharing.positions, axis=0)))

    @staticmethod
    def _log_odds(outputs: Floats) -> Floats:
        return outputs[:, 1] - outputs[:, 0]
