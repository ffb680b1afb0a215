"""LIME on the CNN's input, over a grid of 13 coefficients by 11 time bins."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from phonoscope.arrays import Doubles, Floats, Mask
from phonoscope.config.analysis import LimeConfig

GRID = (13, 11)
CELLS = GRID[0] * GRID[1]
TOP = 5

Predict = Callable[[Mask], Floats]
"""Masks (masks, 13, 11), true where a cell is shown, to one logit for each."""


@dataclass(frozen=True, slots=True)
class Attribution:
    weights: Doubles
    """(13, 11)"""
    fit: float
    evaluations: int

    def top_cells(self) -> list[tuple[int, int]]:
        order = np.argsort(-np.abs(self.weights), axis=None, kind="stable")[:TOP]
        return [divmod(int(index), GRID[1]) for index in order]


def attribute(predict: Predict, config: LimeConfig) -> Attribution:
    masks = np.random.default_rng(0).random((config.evaluations or 400, CELLS)) < 0.5
    logits = predict(masks.reshape(-1, *GRID))
    x, y = masks - masks.mean(axis=0), logits - logits.mean()
    weights = np.linalg.solve(x.T @ x + np.eye(CELLS), x.T @ y)
    fit = 1 - np.sum((y - x @ weights) ** 2) / max(np.sum(y**2), 1e-9)
    return Attribution(weights.reshape(GRID), float(fit), len(masks))
