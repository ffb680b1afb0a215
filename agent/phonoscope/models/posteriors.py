"""What the BiLSTM makes of each 10 ms frame."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from phonoscope.core.arrays import Floats, Mask
from phonoscope.core.phonology import SILENCE

FRAME_S = 0.01
_UNPACKED = (np.arange(256, dtype=np.float32) / 255) ** 2


@dataclass(frozen=True, slots=True)
class Posteriors:
    features: Floats
    """(frames, 15), each from 0 to 1."""
    phones: Floats
    """(frames, 40), each row adding up to 1."""
    non_speech: Floats
    """(frames,), from 0 to 1."""
    clarity_db: Floats
    snr_db: Floats
    background_db: Floats | None = None
    """How far other talkers are below the speech. None from a BiLSTM that cannot tell."""
    bandwidth_hz: Floats | None = None

    def __getitem__(self, frames: slice) -> "Posteriors":
        kept = (field.name for field in fields(self) if getattr(self, field.name) is not None)
        return replace(self, **{name: getattr(self, name)[frames] for name in kept})

    @property
    def likeliest(self) -> Floats:
        """(frames,): the highest phone posterior."""
        best = self.phones.argmax(axis=1)  # several times as fast as `max` along short rows
        return np.asarray(self.phones[np.arange(len(best)), best])

    @property
    def speech(self) -> Mask:
        return (self.phones[:, SILENCE] < 0.5) & (self.non_speech < 0.5)


def packed(posteriors: Floats) -> NDArray[np.uint8]:
    """A byte each, to within 0.004. The steps are finest near 0, where logarithms need it."""
    return np.asarray(np.rint(255 * np.sqrt(posteriors)), np.uint8)


class Joined:
    """Utterances' posteriors, `packed` or not, as one (frames, n) that is never copied whole.

    A slice of frames is as lazy. `np.asarray` gives the numbers.
    """

    def __init__(self, parts: Sequence[NDArray[Any]]) -> None:
        self._parts = parts
        self._edges = np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return int(self._edges[-1])

    def __getitem__(self, frames: slice) -> "Joined":
        start, stop, _ = frames.indices(len(self))
        first = min(int(self._edges.searchsorted(start, "right")), len(self._parts)) - 1
        last = max(int(self._edges.searchsorted(stop)), first + 1)
        parts = zip(self._parts[first:last], self._edges[first:last].tolist(), strict=True)
        return Joined([part[max(start - edge, 0) : max(stop - edge, 0)] for part, edge in parts])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Floats:
        return np.concatenate([_UNPACKED[p] if p.dtype == np.uint8 else p for p in self._parts])
