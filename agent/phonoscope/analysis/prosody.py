"""Pitch and loudness variation in connected speech."""

from dataclasses import dataclass

from phonoscope.analysis.segments import Segment
from phonoscope.analysis.sums import Sums
from phonoscope.arrays import Mask
from phonoscope.posteriors import Posteriors
from phonoscope.result import Voice


@dataclass(frozen=True, slots=True)
class ProsodySums(Sums):
    def voice(self) -> Voice | None:
        return None


def measure_prosody(segment: Segment, posteriors: Posteriors, speech: Mask) -> ProsodySums:
    return ProsodySums()
