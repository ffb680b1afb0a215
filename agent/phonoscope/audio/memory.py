"""Samples that are already in memory, as mono blocks at the models' rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phonoscope.arrays import Floats
from phonoscope.audio.mono import MOST_CHANNELS, mono_blocks
from phonoscope.errors import PhonoscopeError


def array_blocks(
    samples: ArrayLike, source_rate: int, *, rate: int, block_s: float = 10.0
) -> Iterator[Floats]:
    """`samples` is (samples,) or (samples, channels): floats, or integers at full scale."""
    array = np.asarray(samples)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise PhonoscopeError("the samples must be real numbers, (samples,) or (samples, channels)")
    if array.dtype.kind != "f" and array.itemsize > 4:
        raise PhonoscopeError(
            "64-bit integers have no usual full scale; give floats, or the recording's own type, "
            "such as int16"
        )
    frames = array[:, np.newaxis] if array.ndim == 1 else array
    if not 1 <= frames.shape[1] <= MOST_CHANNELS:
        raise PhonoscopeError(
            f"the samples have the shape {array.shape}; transpose them to (samples, channels)"
        )
    size = max(1, int(block_s * source_rate))
    blocks = (_to_floats(frames[start : start + size]) for start in range(0, len(frames), size))
    return mono_blocks(blocks, source_rate, rate=rate)


def _to_floats(frames: NDArray[Any]) -> Floats:
    with np.errstate(over="ignore"):  # what overflows is refused as not finite
        floats = frames.astype(np.float32)
    if frames.dtype.kind == "f":
        return floats
    floats /= 2 ** (8 * frames.itemsize - 1)
    return floats - np.float32(1) if frames.dtype.kind == "u" else floats
