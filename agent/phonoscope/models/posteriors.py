"""What the BiLSTM makes of each 10 ms frame."""

from dataclasses import dataclass, fields

import numpy as np

from phonoscope.core.arrays import Floats, Mask
from phonoscope.core.phonology import SILENCE

FRAME_S = 0.01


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
        columns = (getattr(self, field.name) for field in fields(self))
        return Posteriors(*(each if each is None else each[frames] for each in columns))

    @property
    def likeliest(self) -> Floats:
        """(frames,): the highest phone posterior."""
        return self.phones[np.arange(len(self.phones)), self.phones.argmax(axis=1)]  # max is slower

    @property
    def speech(self) -> Mask:
        return (self.phones[:, SILENCE] < 0.5) & (self.non_speech < 0.5)
