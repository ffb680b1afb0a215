"""How many of a converged explanation's top five cells each sampling finds."""

from functools import partial

import numpy as np

from benchmarks import clock
from benchmarks.inputs import RATE, Inputs
from phonoscope.config import LimeConfig
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.verdict.explanation import CELLS, GRID, Predict, attribute, from_masks

_WINDOWS = 200
_CONVERGED = 20_000
_SAMPLINGS = {
    "The paper's random masks": LimeConfig(sampling="paper"),
    "Random masks, cut short": LimeConfig(sampling="paper", evaluations=480),
    "Reduced (the default)": LimeConfig(),
    "Reduced, with no shared patterns": LimeConfig(evaluations=400),
}


def _converged(predict: Predict, seed: int) -> set[tuple[int, int]]:
    """With masks of its own, so that it shares none of the paper sampling's luck."""
    masks = np.random.default_rng([_CONVERGED, seed]).random((_CONVERGED, CELLS)) < 0.5
    return set(from_masks(masks, predict(masks.reshape(-1, *GRID))).top_cells())


def measure(analyzer: Analyzer, inputs: Inputs) -> None:
    """On the window that the agent would explain, in each of 200 stretches of real speech."""
    extractor = analyzer.extractor
    stretches = np.array_split(inputs.speech, len(inputs.speech) // (2 * RATE))
    found = (extractor.gather([stretch]).evidence.cnn.top_window for stretch in stretches)
    windows = [window.inputs for window in found if window][: inputs.scaled(_WINDOWS)]
    predictors = [partial(extractor.cnn.masked_logits, window) for window in windows]
    truths = [_converged(predict, seed) for seed, predict in enumerate(predictors)]
    clock.header("Sampling", "Evaluations", f"Shared of 5, over {len(windows)} windows", "Mean fit")
    for name, config in _SAMPLINGS.items():
        made = [attribute(predict, config) for predict in predictors]
        shared = [
            len(truth & {*each.top_cells()}) for each, truth in zip(made, truths, strict=True)
        ]
        error = np.std(shared) / np.sqrt(len(shared))
        fit = np.mean([each.fit for each in made])
        clock.row(name, made[0].evaluations, f"{np.mean(shared):.2f} ± {error:.2f}", f"{fit:.2f}")
