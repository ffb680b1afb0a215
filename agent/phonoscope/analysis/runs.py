"""Stretches of true values in a mask."""

import numpy as np

from phonoscope.arrays import Ints, Mask


def runs(mask: Mask) -> tuple[Ints, Ints]:
    """Where each stretch starts, and where it stops (exclusive)."""
    padded = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    return edges[::2], edges[1::2]
