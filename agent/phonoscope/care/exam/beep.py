"""The beep that ends a prompt. Finding it in the microphone's signal shows where the prompt ended.

The clock cannot show that: a wireless loudspeaker may sound a second after it was told to.
"""

import numpy as np

from phonoscope.analysis.pitch import HOP_S
from phonoscope.analysis.voicing import BIN_HZ, spectra
from phonoscope.arrays import Floats

_TONES_HZ = (875.0, 1375.0)  # not harmonics of one pitch, as a voice's or a siren's are
_LENGTH_S, _FADE_S = 0.25, 0.01
_NEIGHBOURS = np.array([*range(-10, -3), *range(4, 11)])
_PROMINENCE = 8.0
_LEAST_SHARE = 0.3
_LEAST_FRAMES = 4


def beep(rate: int) -> Floats:
    times = np.arange(round(_LENGTH_S * rate)) / rate
    envelope = 0.2 * np.minimum(1, np.minimum(times, _LENGTH_S - times) / _FADE_S)
    tones = np.sin(2 * np.pi * np.outer(_TONES_HZ, times)).sum(axis=0)
    return np.asarray(envelope * tones, dtype=np.float32)


def beep_end(samples: Floats, rate: int) -> int:
    """The first sample after the last beep, or 0 if there is none."""
    power = spectra(samples, rate)
    is_beep, in_tones = np.ones(len(power), bool), np.zeros(len(power))
    for centre in (round(hz / BIN_HZ) for hz in _TONES_HZ):
        is_beep &= power[:, centre] > _PROMINENCE * power[:, centre + _NEIGHBOURS].max(axis=1)
        in_tones += power[:, centre - 1 : centre + 2].sum(axis=1)
    is_beep &= in_tones > _LEAST_SHARE * power[:, round(300 / BIN_HZ) :].sum(axis=1)
    held = np.convolve(np.append(is_beep, False), np.ones(_LEAST_FRAMES)) >= _LEAST_FRAMES
    return round((np.flatnonzero(held)[-1] + 1) * HOP_S * rate) if held.any() else 0
