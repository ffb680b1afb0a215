"""Finds channels that hold different sound, as when each person has a microphone.

A mix of those can hide the quieter person. One source gives each channel the same rise and fall of
level, whatever their gains. Two are found where each channel at times stands out from the other.
"""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from phonoscope.audio.excerpt import Chunk
from phonoscope.audio.mono import MOST_CHANNELS
from phonoscope.core.arrays import Doubles, Floats, Mask

TICK_S = 0.1
_BAND_HZ = (250, 4000)  # most of speech's power, and little of rumble's or hiss's
_DEAD_POWER = 1e-12  # below the rounding noise of 16 bits
_ACTIVE_DB = 6  # above a channel's quietest twentieth: less than any verdict needs of speech
_ECHO_DB_A_TICK, _ECHO_TICKS = 6, 10  # a far microphone's sound lingers, in an RT60 of up to 1 s
_LEAST_TICKS = 10  # chosen by hand: a few words, and longer than a cough
_APART_DB = 8


@dataclass(frozen=True, slots=True)
class OwnChannel:
    number: int
    """From 1."""
    leads_at_s: Doubles
    """The middle of each tick in which its sound is not just another channel's, heard from afar."""

    def leads_in(self, spans: Iterable[tuple[float, float]]) -> float:
        """For how many seconds."""
        return TICK_S * sum(int(np.ptp(np.searchsorted(self.leads_at_s, span))) for span in spans)


def _level_db(chunk: Chunk) -> Floats:
    """(channels,)"""
    size = len(chunk.frames)
    spectrum = np.fft.rfft(chunk.frames.T * np.hanning(size).astype(np.float32))
    low, high = (round(hz * size / chunk.rate) for hz in _BAND_HZ)
    power = np.square(np.abs(spectrum[:, low:high])).sum(axis=1) / size**2
    return np.asarray(10 * np.log10(power + _DEAD_POWER), np.float32)


def _lingering(levels: Floats) -> Floats:
    """The most that the same sound could read on a microphone that is farther away."""
    held = levels.copy()
    held[:-1] = np.maximum(held[:-1], levels[1:] - 2 * _ECHO_DB_A_TICK)
    for ticks in range(1, _ECHO_TICKS):
        held[ticks:] = np.maximum(held[ticks:], levels[:-ticks] - ticks * _ECHO_DB_A_TICK)
    return held


def _leads(one: Floats, other: Floats) -> tuple[Mask, Mask] | None:
    """When each of two channels leads, or None if they hear one source. Levels are above noise."""
    margins = [
        np.where(own >= _ACTIVE_DB, own - _lingering(rival), -np.inf)
        for own, rival in ((one, other), (other, one))
    ]
    first, second = (np.sort(margin)[-_LEAST_TICKS] for margin in margins)
    if first + second < _APART_DB:
        return None
    gain_db = (first - second) / 2
    return margins[0] > gain_db, margins[1] > -gain_db


def own_channels(ticks: Iterable[Chunk]) -> list[OwnChannel]:
    """Two or more, or none if the channels may be mixed. Each of `ticks` lasts up to `TICK_S`."""
    ticks = iter(ticks)
    first = next(ticks, None)
    if first is None or not 1 < (count := first.frames.shape[1]) <= MOST_CHANNELS:
        return []
    times, flat = array("d"), array("f")
    with np.errstate(all="ignore"):  # samples that are not finite are refused when they are heard
        for tick in chain([first], ticks):
            if tick.frames.shape[1] == count and len(tick.frames) > tick.rate * TICK_S / 2:
                times.append((tick.start_s + tick.end_s) / 2)
                flat.frombytes(_level_db(tick).tobytes())
    levels = np.frombuffer(flat, np.float32).reshape(-1, count).T
    if len(times) < 2 * _LEAST_TICKS or not np.isfinite(levels).all():
        return []
    levels = levels - np.percentile(levels, 5, axis=1, keepdims=True).astype(np.float32)
    leads: dict[int, Mask] = {}
    for new in np.argsort(-np.sort(levels)[:, -_LEAST_TICKS], kind="stable").tolist():
        pairs = {old: pair for old in leads if (pair := _leads(levels[old], levels[new]))}
        if len(pairs) == len(leads):  # or a clearer channel has its sound already
            leads[new] = np.ones(len(times), bool)
            for old, (before, own) in pairs.items():
                leads[old] &= before
                leads[new] &= own
    found = [OwnChannel(index + 1, np.asarray(times)[leads[index]]) for index in sorted(leads)]
    return found if found[1:] else []
