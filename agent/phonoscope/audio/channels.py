"""Finds channels that hold different sound, as when each person has a microphone.

A mix of those can hide the quieter person. One source gives each channel the same rise and fall of
level, whatever their gains. Two are found where each channel at times stands out from the other.
"""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from math import inf

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.audio.excerpt import Chunk, Interval
from phonoscope.audio.mono import MOST_CHANNELS
from phonoscope.core.arrays import Doubles, Floats, Mask

TICK_S = 0.1
_BAND_HZ = (250, 4000)  # most of speech's power, and little of rumble's or hiss's
_DEAD_POWER = 1e-12  # below the rounding noise of 16 bits
_ACTIVE_DB = 6  # above a channel's quietest twentieth: less than any verdict needs of speech
_ECHO_DB_A_TICK, _ECHO_TICKS = 6, 10  # a far microphone's sound lingers, in an RT60 of up to 1 s
_WINDOW_TICKS, _LEAST_TICKS = 20, 8  # chosen by hand: a few words in 2 s, and more than a cough
_APART_DB = 8
# Chosen by hand: another's turn is more than a nod, and has a soft start and end.
_TURN_TICKS, _TURN_MARGIN_S = 5, 0.3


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


def _sustained(values: Floats) -> float:
    """The most that `values` reach for a few words on end."""
    windows = sliding_window_view(values, _WINDOW_TICKS)[:: _WINDOW_TICKS // 4]
    return float(np.sort(windows)[:, -_LEAST_TICKS].max())


def _leads(one: Floats, other: Floats) -> tuple[Mask, Mask] | None:
    """When each of two channels leads, or None if they hear one source. Levels are above noise."""
    margins = [
        np.where(own >= _ACTIVE_DB, own - _lingering(rival), -np.inf)
        for own, rival in ((one, other), (other, one))
    ]
    first, second = map(_sustained, margins)
    if first + second < _APART_DB:
        return None
    gain_db = (first - second) / 2
    return margins[0] > gain_db, margins[1] > -gain_db


def _between_turns(own: Doubles, others: Doubles) -> Iterator[Interval]:
    """All time but the others' turns. The arguments are when each side leads."""
    start_s = 0.0
    if not len(own):  # of three channels or more, it never leads them all
        yield Interval(start_s, inf)
        return
    for before, after in pairwise([-inf, *own.tolist(), inf]):
        turn = others[slice(*np.searchsorted(others, (before, after)))]
        if len(turn) >= _TURN_TICKS:
            first_s = max(turn[0] - _TURN_MARGIN_S, (before + turn[0]) / 2)
            if before > -inf:
                yield Interval(start_s, round(float(first_s), 2))
            start_s = round(float(min(turn[-1] + _TURN_MARGIN_S, (turn[-1] + after) / 2)), 2)
            if after == inf:
                return
    yield Interval(start_s, inf)


def own_channels(ticks: Iterable[Chunk]) -> dict[int, list[Interval]]:
    """Two or more, by their numbers from 1, or none if the channels may be mixed.

    Each has its time without the others' turns, which it only overhears, and which would dilute
    its own speaker. Each of `ticks` lasts up to `TICK_S`.
    """
    ticks = iter(ticks)
    first = next(ticks, None)
    if first is None or not 1 < (count := first.frames.shape[1]) <= MOST_CHANNELS:
        return {}
    times, flat = array("d"), array("f")
    with np.errstate(all="ignore"):  # samples that are not finite are refused when they are heard
        for tick in chain([first], ticks):
            if tick.frames.shape[1] == count and len(tick.frames) > tick.rate * TICK_S / 2:
                times.append((tick.start_s + tick.end_s) / 2)
                flat.frombytes(_level_db(tick).tobytes())
    levels = np.frombuffer(flat, np.float32).reshape(-1, count).T
    if len(times) < _WINDOW_TICKS or not np.isfinite(levels).all():
        return {}
    levels = levels - np.percentile(levels, 5, axis=1, keepdims=True).astype(np.float32)
    leads: dict[int, Mask] = {}
    for new in sorted(range(count), key=lambda index: -_sustained(levels[index])):
        pairs = {old: pair for old in leads if (pair := _leads(levels[old], levels[new]))}
        if len(pairs) == len(leads):  # or a clearer channel has its sound already
            leads[new] = np.ones(len(times), bool)
            for old, (before, own) in pairs.items():
                leads[old] &= before
                leads[new] &= own
    if len(leads) < 2:
        return {}
    at_s, anyone = np.asarray(times), np.any(list(leads.values()), axis=0)
    return {
        index + 1: list(_between_turns(at_s[own], at_s[anyone & ~own]))
        for index, own in sorted(leads.items())
    }
