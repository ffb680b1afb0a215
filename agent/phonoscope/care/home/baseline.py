"""A person's own speech, and how far other speech of theirs lies from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phonoscope.analysis.evidence import Evidence
from phonoscope.analysis.measures import compare, sample_seconds
from phonoscope.arrays import Doubles
from phonoscope.norms import Norms
from phonoscope.result import Record, Shift

WATCHED = ("rate", "consonants", "precision")
"""Each falls with dysarthria."""

_DAY_TO_DAY = np.array([0.3, 0.3, 0.3])
"""One person's variance between sittings, as a share of that between people."""
_PRIOR_SAMPLES, _PRIOR_SITTINGS = 10, 4
_PATTERNS = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 1]], np.float64)
"""Slowing, imprecision, and both."""
_CORRELATION = np.array([[1, 0, 0], [0, 1, 0.2], [0, 0.2, 1]])
_PATTERN_SD = np.sqrt(np.einsum("pi,ij,pj->p", _PATTERNS, _CORRELATION, _PATTERNS))

_Triple = tuple[float, float, float]
_ZEROS = (0.0, 0.0, 0.0)


def _triple(values: Doubles) -> _Triple:
    first, second, third = values.tolist()
    return first, second, third


class Tally(Record, kw_only=True):
    """Samples of speech, summed, each weighted by its seconds. Triples follow WATCHED."""

    samples: int = 0
    seconds: float = 0.0
    expected: _Triple = _ZEROS
    """What healthy speech gives in the same noise and echo."""
    excess: _Triple = _ZEROS
    """The measure, less that."""
    squares: _Triple = _ZEROS
    clarity_db: float = 0.0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            samples=self.samples + other.samples,
            seconds=self.seconds + other.seconds,
            expected=_triple(np.add(self.expected, other.expected)),
            excess=_triple(np.add(self.excess, other.excess)),
            squares=_triple(np.add(self.squares, other.squares)),
            clarity_db=self.clarity_db + other.clarity_db,
        )

    @property
    def mean(self) -> Doubles:
        return np.array(self.excess) / self.seconds

    @property
    def mean_clarity_db(self) -> float:
        return self.clarity_db / self.seconds


def tally(evidence: Evidence, norms: Norms) -> Tally:
    measures, seconds = compare(evidence, norms), sample_seconds(evidence)
    expected = np.array([measures[name].mean for name in WATCHED])
    excess = np.array([measures[name].value for name in WATCHED]) - expected
    return Tally(
        samples=1,
        seconds=seconds,
        expected=_triple(seconds * expected),
        excess=_triple(seconds * excess),
        squares=_triple(seconds * excess**2),
        clarity_db=seconds * evidence.quality.clarity_db / evidence.quality.frames,
    )


@dataclass(frozen=True, slots=True)
class Change:
    score: float
    """Standard deviations of the person's own variation, towards disorder."""
    shifts: tuple[Shift, ...]


class Baseline:
    """Made of sittings: the enrolment, and days of everyday speech."""

    def __init__(self, sittings: Sequence[Tally], norms: Norms) -> None:
        self.sittings = sittings
        # The person's own variation counts as it becomes known, but only to widen the limits.
        usual_within = np.array([norms.free[name].within for name in WATCHED])
        scatter = sum(np.array(s.squares) - s.seconds * s.mean**2 for s in sittings)
        freedom = sum(sitting.samples - 1 for sitting in sittings)
        self._within = _widened(usual_within, scatter, freedom, _PRIOR_SAMPLES)

        usual_between = _DAY_TO_DAY * [norms.free[name].between for name in WATCHED]
        spread = np.var([sitting.mean for sitting in sittings], axis=0) * len(sittings)
        self._between = _widened(usual_between, spread, len(sittings) - 1, _PRIOR_SITTINGS)

    def _variance(self, sittings: Sequence[Tally]) -> Doubles:
        each = [self._between + self._within / sitting.seconds for sitting in sittings]
        return np.asarray(np.mean(each, axis=0) / len(sittings))

    def change(self, sittings: Sequence[Tally], *, since: Sequence[Tally] = ()) -> Change:
        """From the baseline, or from the speech in `since`."""
        before = since or self.sittings
        now, then = (np.mean([each.mean for each in side], axis=0) for side in (sittings, before))
        sd = np.sqrt(self._variance(sittings) + self._variance(before))
        total = sum(sittings, Tally())
        expected = np.array(total.expected) / total.seconds
        shifts = map(_shift, WATCHED, expected + now, expected + then, sd)
        return Change(float(np.max(_PATTERNS @ ((then - now) / sd) / _PATTERN_SD)), tuple(shifts))

    def room_distance_db(self, sample: Tally) -> float:
        """From the nearest of the acoustics that the baseline was heard in."""
        return min(abs(sample.mean_clarity_db - each.mean_clarity_db) for each in self.sittings)


def _widened(usual: Doubles, scatter: Doubles | float, freedom: int, prior: int) -> Doubles:
    return np.maximum(usual, (scatter + prior * usual) / (freedom + prior))


def _shift(measure: str, value: float, baseline: float, sd: float) -> Shift:
    z = (baseline - value) / sd
    if measure == "rate":  # a logarithm, until it is shown
        value, baseline, sd = math.exp(value), math.exp(baseline), math.exp(baseline) * sd
    value, baseline, sd = (round(float(number), 3) for number in (value, baseline, sd))
    return Shift(measure=measure, value=value, baseline=baseline, sd=sd, z=round(float(z), 2))
