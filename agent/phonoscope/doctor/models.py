"""Runs the bundled samples through the pipeline, on this device."""

import time

from phonoscope import samples
from phonoscope.analyzer import Analyzer
from phonoscope.doctor.check import Check, Status

_TIMINGS = 3
_COMFORTABLE_HEADROOM = 3


def check_samples(analyzer: Analyzer) -> Check:
    clear, slurred = (
        analyzer.analyze_file(path, text=samples.TEXT).screening.verdict
        for path in (samples.CLEAR, samples.SLURRED)
    )
    text = (
        f"{analyzer.bundle.id} matches its checksums; it calls the clear synthetic sample {clear}, "
        f"and the slurred one {slurred}"
    )
    if (clear, slurred) == ("typical", "atypical"):
        return Check("models", "ok", text)
    settings = analyzer.config
    if settings.models or settings.norms or settings.language:
        fix = "that may be right for your own models, norms or language, as the samples are English"
        return Check("models", "warning", f"{text}; {fix}")
    return Check("models", "failed", f"{text}, which is wrong; install Phonoscope again")


def check_speed(analyzer: Analyzer) -> Check:
    """By the wall clock, since what else runs on the device counts too."""
    taken = []
    for _ in range(_TIMINGS):
        start = time.perf_counter()
        duration_s = analyzer.analyze_file(samples.CLEAR).duration_s
        taken.append(time.perf_counter() - start)
    return judge_speed(duration_s, sorted(taken)[_TIMINGS // 2])


def judge_speed(duration_s: float, taken_s: float) -> Check:
    headroom = duration_s / taken_s
    text = (
        f"{duration_s:.0f} s of speech took {taken_s:.2f} s on one core, explanation included: "
        f"a headroom of {headroom:.1f} times real time"
    )
    status: Status = "ok"
    if headroom < _COMFORTABLE_HEADROOM:
        status = "failed" if headroom < 1 else "warning"
        text += (
            "; continuous speech may overflow, so stop other programs, check the cooling and the "
            "power supply, or use a faster board"
        )
    return Check("speed", status, text, {"headroom": round(headroom, 1)})
