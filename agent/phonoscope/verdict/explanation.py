"""LIME on the CNN's input, over a grid of 13 coefficients by 11 time bins, and its attribution
placed on the recording's time line."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from phonoscope.config import LimeConfig
from phonoscope.core.arrays import Doubles, Floats, Mask
from phonoscope.measures.evidence import Window
from phonoscope.messages.result import Cell, Explanation
from phonoscope.verdict.judgement import probability

# The paper's grid, and the number of cells that it shows.
GRID = (13, 11)
CELLS = GRID[0] * GRID[1]
TOP = 5
# The defaults of the `lime` package's image explainer.
_KERNEL_WIDTH = 0.25
_RIDGE = 1.0
_LARGEST_BLOCK = 1000  # bounds the memory of a Hadamard matrix
_PAPER_EVALUATIONS = 1430
# On 160 windows of the development speakers, four seeds found 4.51 to 4.60 of the top five cells.
_PATTERNS, _SEED = 20, 3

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


class _Design:
    """The `lime` package's weighted ridge regression. It does not depend on the input, so it is
    solved once for the masks, and each explanation is then two products."""

    def __init__(self, masks: Mask) -> None:
        self.masks = np.ascontiguousarray(masks)
        distance = 1 - np.sqrt(masks.mean(axis=1))  # the cosine distance from the whole input
        nearness = np.sqrt(np.exp(-((distance / _KERNEL_WIDTH) ** 2)))
        self._shares = nearness / nearness.sum()
        centred = masks - self._shares @ masks
        self._weighted = np.ascontiguousarray(centred.T * self._shares)
        self._ridge = _RIDGE / nearness.sum()
        self._inverse = np.linalg.inv(self._weighted @ centred + self._ridge * np.eye(CELLS))

    def regress(self, logits: Floats) -> Attribution:
        centred = logits - self._shares @ logits
        covariances = self._weighted @ centred
        weights = self._inverse @ covariances
        # By the normal equations, which spares a second product with every mask.
        explained = weights @ (covariances + self._ridge * weights)
        total = self._shares @ centred**2
        fit = float(explained / total) if total > 1e-12 else 0.0
        return Attribution(weights.reshape(GRID), fit, len(logits))


def from_masks(masks: Mask, logits: Floats) -> Attribution:
    """For any masks, (masks, 143), and the logit of each."""
    return _Design(masks).regress(logits)


def _coin_masks(count: int) -> Mask:
    masks = np.random.default_rng(0).random((count, CELLS)) < 0.5
    masks[0] = True
    return masks


def _paley(order: int) -> Mask:
    """A Hadamard matrix. `order` is a multiple of four, and one more than a prime."""
    index = np.arange(order - 1)
    is_square = np.bincount(index[1:] ** 2 % len(index), minlength=len(index)) > 0
    matrix = np.ones((order, order), bool)
    matrix[1:, 1:] = is_square[(index[:, None] - index) % len(index)]
    return matrix


def _hadamard(most_rows: int) -> Mask:
    """A Hadamard matrix without its constant column: as many rows as fit, and at least 144."""
    orders = range(most_rows - most_rows % 4, CELLS, -4)
    usable = (n for n in orders if all((n - 1) % d for d in range(3, math.isqrt(n) + 1)))
    matrix = _paley(next(usable, 12))
    if len(matrix) < CELLS:  # Paley's construction has no order 144, but that is the square of 12
        matrix = (matrix[:, None, :, None] == matrix[None, :, None, :]).reshape(144, 144)
    return matrix[:, 1:]


def _paired_masks(pairs: int) -> Mask:
    """Orthogonal masks and their complements, which cancel every interaction of even order."""
    rng, masks = np.random.default_rng(0), _hadamard(min(pairs, _LARGEST_BLOCK))
    # Choosing and flipping columns keeps a block orthogonal, and makes it look like coins.
    blocks = [
        masks[:, rng.permutation(masks.shape[1])[:CELLS]] ^ (rng.random(CELLS) < 0.5)
        for _ in range(-(-pairs // len(masks)))
    ]
    half = np.concatenate(blocks)[:pairs]
    return np.concatenate([half, ~half])


def _shared_masks() -> Mask:
    """The same kind of masks, as a few patterns whose columns are inverted in 24 ways.

    The patterns tell a column's cells apart, and the inversions tell the columns apart. The CNN's
    first blocks see two columns at a time, so they run four times for a pattern, and not 24.
    """
    rng = random.Random(_SEED)  # NumPy's generators are slow to import

    def draw(count: int) -> Doubles:
        return np.array([rng.random() for _ in range(count)])

    def shuffled(matrix: Mask, columns: int) -> Mask:
        rows, chosen = draw(len(matrix)).argsort(), draw(len(matrix)).argsort()[:columns]
        return np.asarray(matrix[rows][:, chosen] ^ (draw(columns) < 0.5))

    within, across = _paley(_PATTERNS), _paley(GRID[1] + 1)
    patterns = np.stack([shuffled(within, GRID[0]) for _ in range(GRID[1])], axis=2)
    half = np.stack([shuffled(across, GRID[1]) for _ in patterns])
    inversions = np.concatenate([half, ~half], axis=1)
    return np.asarray(patterns[:, None] ^ inversions[:, :, None]).reshape(-1, CELLS)


@lru_cache(maxsize=4)
def _design(config: LimeConfig) -> _Design:
    count = config.evaluations
    if config.sampling == "paper":
        return _Design(_coin_masks(count or _PAPER_EVALUATIONS))
    return _Design(_paired_masks(count // 2) if count else _shared_masks())


def attribute(predict: Predict, config: LimeConfig) -> Attribution:
    design = _design(config)
    return design.regress(predict(design.masks.reshape(-1, *GRID)))


def describe_explanation(window: Window, attribution: Attribution) -> Explanation:
    weights = attribution.weights.round(4).tolist()
    edges = [round(window.start_s + column / GRID[1], 3) for column in range(GRID[1] + 1)]
    return Explanation(
        evaluations=attribution.evaluations,
        fit=round(attribution.fit, 3),
        weights=tuple(map(tuple, weights)),
        top=tuple(
            Cell(
                coefficient=row,
                start_s=edges[column],
                end_s=edges[column + 1],
                weight=weights[row][column],
            )
            for row, column in attribution.top_cells()
        ),
        start_s=edges[0],
        end_s=edges[-1],
        cnn=probability(window.logit),
        phones=window.phones,
    )
