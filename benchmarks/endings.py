"""Whose speech the live agent ends after a short pause, and whose sentences that cuts in two."""

import numpy as np

from benchmarks import clock
from benchmarks.inputs import RATE, Inputs, quiet
from phonoscope.audio.files import read
from phonoscope.core.arrays import Floats
from phonoscope.features.segments import LONGEST_PAUSE_S, Segment
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.endpointing import is_fluent

_HELD_OUT_FOLDS = ("fold3", "fold4")
_LEAD_S, _SHORT_WAIT_S = 6, 0.9


def up_to_its_end(analyzer: Analyzer, speech: Floats) -> Floats:
    """Without the silence after the last word."""
    ends_s = [each.speech_span_s[1] for each in analyzer.extractor.utterances([speech])]
    return speech[: int(ends_s[-1] * RATE)] if ends_s else speech


def _outcome(analyzer: Analyzer, speech: Floats) -> tuple[bool, bool]:
    """Whether it is over after a short pause, and whether the short pause cuts it."""
    extractor, spoken = analyzer.extractor, up_to_its_end(analyzer, speech)
    sound = np.pad(spoken, (_LEAD_S * RATE, round(2 * LONGEST_PAUSE_S * RATE)))
    sound += quiet(len(sound))
    soon, later = np.split(sound, [len(spoken) + round((_LEAD_S + _SHORT_WAIT_S) * RATE)])
    patient, prompt = extractor.segmenter(), extractor.segmenter()
    answers = [False]

    def ends_early(segment: Segment) -> bool:
        answers.append(is_fluent(analyzer, segment))
        return answers[-1]

    prompt.ends_early = ends_early
    segments = prompt.push(soon)
    is_over = answers[-1] and not prompt.is_open
    whole, parts = (
        sum(extractor.hear(each, voice=False) is not None for each in some)
        for some in (patient.push(sound), segments + prompt.push(later))
    )
    return is_over, parts > whole


def measure(analyzer: Analyzer, inputs: Inputs) -> None:
    from phonoscope_training.simulate.held_out import HARDLY_SLOW, slow, slur

    rng = np.random.default_rng(0)
    healthy = [each for each in inputs.utterances if len(each) > 5 * RATE][: inputs.scaled(60)]
    patients = [
        row
        for row in inputs.italian("reading")
        if row.get("group") == "patient" and row.get("split") in _HELD_OUT_FOLDS
    ][: inputs.scaled(60)]
    groups = {
        "Healthy sentences": healthy,
        "The same at 0.75 of the pace (simulated)": (slow(each, 0.75, rng) for each in healthy),
        "At half the pace (simulated)": (slow(each, 0.5, rng) for each in healthy),
        "Slurred and slow (simulated)": (slur(each, rng) for each in healthy),
        "Slurred and hardly slow (simulated)": (slur(s, rng, pace=HARDLY_SLOW) for s in healthy),
        "Readings by Italian patients": (read(row.path, rate=RATE) for row in patients),
    }
    clock.header("Speech", "Recordings", "Over after the short pause", "Cut by it")
    for name, recordings in groups.items():
        outcomes = [_outcome(analyzer, each) for each in recordings]
        clock.row(name, len(outcomes), *np.sum(outcomes, axis=0))
