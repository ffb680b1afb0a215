"""Turns cepstra into the BiLSTM's inputs: normalised, and with their deltas."""

import numpy as np

from phonoscope.core.arrays import Floats

# In natural logarithms of power, as a mean over the bands.
_ACTIVE_RANGE = 30 / 26**0.5  # 25 dB
_LOWEST_LEVEL = -70 / 26**0.5  # 60 dB; digital silence would lie far outside anything spoken


def quantile(values: Floats, share: float) -> float:
    """NumPy's, for one row. That takes several times as long, and imports `numpy.ma`."""
    rank, part = divmod(share * (len(values) - 1), 1)
    below, above = np.sort(values)[[int(rank), min(int(rank) + 1, len(values) - 1)]].tolist()
    return float(below + part * (above - below))


def centre(cepstra: Floats, filters: int, *, from_peak: bool) -> Floats:
    """Removes the microphone's colour and gain from (frames, coefficients).

    The mean is over the louder frames, so that the amount of pause does not move it. With
    `from_peak` the level counts from the loudest frames, which talk in the background cannot move.
    """
    level, unit = cepstra[:, 0], filters**0.5
    rank = int(0.95 * (len(level) - 1))
    peak = np.partition(level, rank)[rank]
    centred: Floats = cepstra - cepstra[level >= peak - _ACTIVE_RANGE * unit].mean(axis=0)
    np.maximum(
        level - peak if from_peak else centred[:, 0], _LOWEST_LEVEL * unit, out=centred[:, 0]
    )
    return centred


def delta(values: Floats) -> Floats:
    """The regression slope over five frames of (..., frames, n), with the ends repeated."""
    first, last = values[..., :1, :], values[..., -1:, :]
    wide = np.concatenate([first, first, values, last, last], axis=-2)
    slope: Floats = wide[..., 4:, :] - wide[..., :-4, :]
    slope *= 2
    slope += wide[..., 3:-1, :] - wide[..., 1:-3, :]
    slope *= np.float32(0.1)
    return slope


def with_deltas(cepstra: Floats) -> Floats:
    """(..., frames, n) to (..., frames, 3 n): the values, their deltas and their delta-deltas."""
    first = delta(cepstra)
    return np.concatenate([cepstra, first, delta(first)], axis=-1)
