"""A measured figure, with its 95% interval over speakers, overall and by sex and age."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

import msgspec
import numpy as np
from scipy.stats import binomtest

from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.workspace import seeded

T = TypeVar("T")
Unit = Literal["share", "number"]
_RESAMPLES = 1000
_OLDER = 60


@dataclass(frozen=True, slots=True)
class Case(Generic[T]):
    """One outcome, and the recording that says whose it is."""

    recording: Recording
    outcome: T

    @property
    def speaker(self) -> tuple[str, str]:
        return self.recording.corpus, self.recording.speaker


class Estimate(msgspec.Struct, frozen=True):
    value: float
    low: float
    high: float
    speakers: int


class Target(msgspec.Struct, frozen=True):
    least: float | None = None
    most: float | None = None

    def is_met(self, value: float) -> bool:
        return (self.least is None or value >= self.least) and (
            self.most is None or value <= self.most
        )


class Figure(msgspec.Struct, frozen=True):
    name: str
    unit: Unit
    target: Target | None
    groups: dict[str, Estimate]
    """By `all` and, where the manifest tells, `women`, `men`, `under 60` and `60 and over`."""


def groups_of(recording: Recording) -> list[str]:
    sex, age = (recording.row.get("sex") or "").upper()[:1], recording.row.get("age") or ""
    groups = ["all", *{"F": ["women"], "M": ["men"]}.get(sex, [])]
    if age.replace(".", "", 1).isdecimal():
        groups.append("60 and over" if float(age) >= _OLDER else "under 60")
    return groups


def bootstrap(cases: Sequence[Case[T]], statistic: Callable[[list[T]], float]) -> Estimate | None:
    """Resamples speakers, since one person's recordings are not independent."""
    outcomes = defaultdict(list)
    for case in cases:
        outcomes[case.speaker].append(case.outcome)
    speakers = list(outcomes.values())
    value = statistic([case.outcome for case in cases])
    if np.isnan(value):
        return None
    draws = seeded("bootstrap").integers(len(speakers), size=(_RESAMPLES, len(speakers)))
    values = [statistic([each for index in row for each in speakers[index]]) for row in draws]
    low, high = np.nanquantile(values, [0.025, 0.975]).tolist()
    return Estimate(round(value, 4), round(low, 4), round(high, 4), len(speakers))


def _share(cases: Sequence[Case[bool]]) -> Estimate | None:
    """Wilson's interval where a bootstrap would be too narrow: one case each, or all alike."""
    speakers, hits = len({case.speaker for case in cases}), sum(case.outcome for case in cases)
    if speakers < len(cases) and 0 < hits < len(cases):
        return bootstrap(cases, lambda outcomes: sum(outcomes) / len(outcomes))
    low, high = binomtest(hits * speakers // len(cases), speakers).proportion_ci(method="wilson")
    return Estimate(
        round(hits / len(cases), 4), round(float(low), 4), round(float(high), 4), speakers
    )


def _by_group(
    cases: Sequence[Case[T]], estimate: Callable[[Sequence[Case[T]]], Estimate | None]
) -> dict[str, Estimate]:
    members = defaultdict(list)
    for case in cases:
        for group in groups_of(case.recording):
            members[group].append(case)
    return {group: found for group, own in members.items() if (found := estimate(own))}


def share(name: str, cases: Sequence[Case[bool]], target: Target | None = None) -> Figure:
    return Figure(name, "share", target, _by_group(cases, _share))


def figure(
    name: str,
    cases: Sequence[Case[T]],
    statistic: Callable[[list[T]], float],
    target: Target | None = None,
    unit: Unit = "number",
) -> Figure:
    return Figure(name, unit, target, _by_group(cases, lambda own: bootstrap(own, statistic)))


def auc(outcomes: list[tuple[bool, float]]) -> float:
    """For (is a patient, score). NaN without both groups."""
    patients, controls = ([s for sick, s in outcomes if sick == group] for group in (True, False))
    if not patients or not controls:
        return float("nan")
    return float(np.mean(np.sign(np.subtract.outer(patients, controls))) / 2 + 0.5)


def f_score(outcomes: list[tuple[bool, float]]) -> float:
    """For (is a patient, logit): the F1 of `patient`, decided at a logit of 0."""
    hits = sum(sick and logit > 0 for sick, logit in outcomes)
    claims = sum(sick for sick, _ in outcomes) + sum(logit > 0 for _, logit in outcomes)
    return 2 * hits / claims if any(sick for sick, _ in outcomes) else float("nan")
