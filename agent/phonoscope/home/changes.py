"""When a difference from the baseline counts as a change. Limits are in `Change.score`'s units."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import quantiles

from phonoscope.device.clock import DAY_S, HOUR_S
from phonoscope.home.baseline import Baseline, BaselineStats, Sample

# These three were tuned by `evaluate --only home --tuning`.
SUDDEN = 3.0
MARKED = 3.5
LEANING = 1.2
"""In the verdict's points, where speech begins to lean towards a disorder."""

# These were chosen, not fitted. `evaluate --only home` measures the alerts that they give.
USUAL = 1.5
CHANGED = 2.5
RECENT_SAMPLES = 6
RECENT_DAYS = 5

# The highest at which `evaluate --only home --variation` finds 95% of both kinds of slowing.
DRIFT = 3.0  # of five days together, and on two days running

# These were chosen too, and no home has been measured.
_SILENCE_S = (12 * HOUR_S, DAY_S, 3 * DAY_S)
"""The shortest limit, the one until the person's habits are known, and the longest."""
_SILENCE_MARGIN = 1.5


@dataclass(frozen=True, slots=True)
class Finding:
    level: tuple[BaselineStats, ...]
    results: tuple[str, ...]
    turned: bool = False


def speech_of(samples: Sequence[Sample]) -> list[BaselineStats]:
    return [sample.speech for sample in samples]


def pooled(samples: Sequence[Sample]) -> Finding:
    level, results = sum(speech_of(samples), BaselineStats()), (each.result for each in samples)
    return Finding((level,), tuple(results), any(each.turned for each in samples))


def score(
    baseline: Baseline, speech: Sequence[BaselineStats], since: Sequence[BaselineStats]
) -> float:
    """Speech must differ from `since` too, which is what was already known of it."""
    return min(baseline.change(speech).score, baseline.change(speech, since=since).score)


def sudden_change(
    baseline: Baseline, recent: Sequence[Sample], since: Sequence[BaselineStats]
) -> Finding | None:
    """A run up to the newest sample, which starts and ends changed, and is far off as a whole."""
    turned = [sample for sample in recent if sample.turned]
    if recent[-1].turned and len(turned) > 1:
        return pooled(turned)
    changed = [score(baseline, [sample.speech], since) >= CHANGED for sample in recent]
    runs = (pooled(recent[start:]) for start in range(len(recent) - 1) if changed[start])
    found = (run for run in runs if score(baseline, run.level, since) >= SUDDEN)
    return next(found, None) if changed[-1] else None


def drift_score(
    baseline: Baseline, days: Sequence[BaselineStats], since: Sequence[BaselineStats]
) -> float:
    """How far off the last days are together, today and yesterday, if most of them are singly."""
    if len(days) <= RECENT_DAYS:
        return 0.0
    latest, before = days[-RECENT_DAYS:], days[-RECENT_DAYS - 1 : -1]
    if sum(score(baseline, [day], since) >= USUAL for day in latest) <= RECENT_DAYS // 2:
        return 0.0
    return min(score(baseline, span, since) for span in (latest, before))


def drift(
    baseline: Baseline, days: Sequence[Sample], since: Sequence[BaselineStats]
) -> Finding | None:
    if drift_score(baseline, speech_of(days), since) < DRIFT:
        return None
    latest = days[-RECENT_DAYS:]
    return Finding(tuple(speech_of(latest)), tuple(day.result for day in latest))


def longest_usual_silence_s(daily_longest_s: Sequence[float]) -> float:
    shortest, at_first, longest = _SILENCE_S
    known = [seconds for seconds in daily_longest_s if seconds]
    if len(known) < RECENT_DAYS:
        return at_first
    return min(max(_SILENCE_MARGIN * quantiles(known, n=4)[-1], shortest), longest)
