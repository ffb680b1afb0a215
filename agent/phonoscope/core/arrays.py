"""The shared array types, runs in a mask, best paths, and sums that pool."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


def runs(mask: Mask) -> tuple[Ints, Ints]:
    """Where each stretch starts, and where it stops (exclusive)."""
    padded = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]


def viterbi(scores: Doubles, costs: Iterable[Doubles | Floats]) -> Ints:
    """The best path through `scores`, (steps, states), less `costs`, (to, from) for each step."""
    best, states = scores[0], np.arange(scores.shape[1])
    came_from = np.empty((len(scores) - 1, len(states)), np.int16)
    for step, (cost, score) in enumerate(zip(costs, scores[1:], strict=True)):
        reached = best - cost
        came_from[step] = origins = reached.argmax(axis=1)
        best = reached[states, origins] + score
    path = [int(best.argmax())]
    for origins in came_from[::-1]:
        path.append(int(origins[path[-1]]))
    return np.array(path[::-1])


@dataclass(frozen=True, slots=True)
class Sums:
    """Adds field by field. Each field's default is its zero."""

    def __add__(self, other: Self) -> Self:
        names = (field.name for field in fields(self))
        return type(self)(**{name: getattr(self, name) + getattr(other, name) for name in names})
