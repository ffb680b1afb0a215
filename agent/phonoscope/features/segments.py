"""Cuts an endless stream into stretches that may hold speech. The BiLSTM decides if they do."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from phonoscope.core.arrays import Floats
from phonoscope.features.mfcc import Frames, MfccSettings, MfccStream, band_edges

LONGEST_PAUSE_S = 1.5  # halting speech pauses for a second and more within a sentence
SHORT_PAUSE_S = 0.6  # with a block and the analysis, a result leaves within a second
LONGEST_S = 20.0  # bounds memory, and the delay of a live result

# The other lengths are in ticks of 0.1 s.
_TICK_FRAMES = 10
_FLOOR_TICKS = 50  # chosen by hand: 5 s of speech holds a pause, which shows the noise
_LEAD_TICKS = 4  # chosen by hand: keeps the weak consonants at either end
_LONGEST_PAUSE_TICKS = round(10 * LONGEST_PAUSE_S)
_SHORT_PAUSE_TICKS = round(10 * SHORT_PAUSE_S)
_CUT_WITHIN_TICKS = 50
_LEAST_QUIET_TICKS, _MOST_QUIET_TICKS = 10, 100
_LEAST_ACTIVE_TICKS = 2  # a click lasts one
_ABOVE_FLOOR = 10 ** (5 / 10)  # 5 dB, chosen by hand and low, since the BiLSTM checks what passes
_DEAD_LEVEL = 1e-12  # below the rounding noise of 16 bits
_GATE_BAND_HZ = (250, 4500)  # most of speech's power, and little of rumble's or hiss's


@dataclass(frozen=True, slots=True)
class Segment:
    start_s: float
    """From the start of the stream."""
    rate: int
    samples: Floats
    frames: Frames

    @property
    def end_s(self) -> float:
        return self.start_s + len(self.samples) / self.rate

    def __getitem__(self, span: slice) -> "Segment":
        """`span` has a start and a stop, in frames of 10 ms."""
        hop = self.rate // 100
        frames = Frames(self.frames.cepstra[span], self.frames.bands[span])
        samples = self.samples[span.start * hop : span.stop * hop]
        return Segment(self.start_s + span.start * hop / self.rate, self.rate, samples, frames)


class _Tape:
    """The latest rows of a stream, in the blocks that they came in."""

    def __init__(self, rows_a_tick: int) -> None:
        self._rows_a_tick, self._first = rows_a_tick, 0
        self.blocks: deque[Floats] = deque()

    def forget_before(self, tick: int) -> None:
        while (
            len(self.blocks) > 1 and self._first + len(self.blocks[0]) <= tick * self._rows_a_tick
        ):
            self._first += len(self.blocks.popleft())

    def copy(self, start: int, stop: int) -> Floats:
        """Between two ticks. A view would keep its neighbours in memory for as long as itself."""
        start, stop = (tick * self._rows_a_tick - self._first for tick in (start, stop))
        edges = zip(self.blocks, accumulate(map(len, self.blocks), initial=0), strict=False)
        return np.concatenate([rows[max(start - at, 0) : max(stop - at, 0)] for rows, at in edges])


class Segmenter:
    """An energy gate with an adaptive floor. Its cuts do not depend on the size of the blocks."""

    def __init__(self, front_end: MfccSettings) -> None:
        self.longest_s = LONGEST_S
        self.ends_early: Callable[[Segment], bool] | None = None
        """Asked after a short pause whether the segment so far needs no longer wait."""
        self.on_quiet: Callable[[Segment], None] | None = None
        """Gets the sound between the segments, in order, where that lasts a second or more."""
        self._front_end = front_end
        self._stream = MfccStream(front_end)
        centres = band_edges(front_end)[1:-1]
        inside = (centres > _GATE_BAND_HZ[0]) & (centres < _GATE_BAND_HZ[1])
        self._gate_weights = (inside / inside.sum() / _TICK_FRAMES).astype(np.float32)
        # Until the floor is known everything passes, since a recording may start in mid-word.
        self._levels = deque([0.0], maxlen=_FLOOR_TICKS)
        self._floor = 0.0
        self._samples = _Tape(_TICK_FRAMES * front_end.hop)
        self._cepstra, self._bands = _Tape(_TICK_FRAMES), _Tape(_TICK_FRAMES)
        self._unticked = np.zeros(0, np.float32)
        self._tick = 0
        self._start: int | None = None
        self._free_from = 0
        self._given_until = 0
        self._last_active = 0
        self._active_ticks = 0

    @property
    def is_open(self) -> bool:
        """Whether a sound is going on, or ended too recently to be called over."""
        return self._start is not None

    @property
    def frames_seen(self) -> int:
        return self._tick * _TICK_FRAMES + len(self._unticked)

    def push(self, samples: Floats) -> list[Segment]:
        """The segments that ended within `samples`."""
        self._samples.blocks.append(samples)
        return self._advance(self._stream.push(samples))

    def finish(self) -> list[Segment]:
        segments = self._advance(self._stream.finish())
        segments += self._close(min(self._tick + 1, self._last_active + 1 + _LEAD_TICKS))
        self._give_quiet(self._tick)
        return segments

    def _advance(self, frames: Frames) -> list[Segment]:
        self._cepstra.blocks.append(frames.cepstra)
        self._bands.blocks.append(frames.bands)
        levels = np.concatenate([self._unticked, frames.bands @ self._gate_weights])
        whole = len(levels) - len(levels) % _TICK_FRAMES
        self._unticked = levels[whole:]
        segments = []
        for level in levels[:whole].reshape(-1, _TICK_FRAMES).sum(axis=1).tolist():
            segments += self._step(level)
        needed_from = self._tick - _LEAD_TICKS if self._start is None else self._start
        if self.on_quiet:
            needed_from = min(needed_from, self._given_until)
        for tape in (self._samples, self._cepstra, self._bands):
            tape.forget_before(needed_from)
        return segments

    def _step(self, level: float) -> list[Segment]:
        is_floor_leaving = self._levels[0] == self._floor and len(self._levels) == _FLOOR_TICKS
        self._levels.append(level)
        if is_floor_leaving or level < self._floor:
            self._floor = min(self._levels)
        tick, self._tick = self._tick, self._tick + 1
        if level > _DEAD_LEVEL and level > _ABOVE_FLOOR * self._floor:
            if self._start is None:
                self._start, self._active_ticks = max(tick - _LEAD_TICKS, self._free_from), 0
            self._last_active = tick
            self._active_ticks += 1
        if self._start is None:
            if tick - self._given_until > _MOST_QUIET_TICKS:
                self._give_quiet(tick - _LEAD_TICKS)
            return []
        paused, stop = tick - self._last_active, self._last_active + 1 + _LEAD_TICKS
        asked = self.ends_early if paused == _SHORT_PAUSE_TICKS else None
        if paused >= _LONGEST_PAUSE_TICKS or (asked and asked(self._segment(self._start, stop))):
            return self._close(stop)
        if self._tick - self._start >= 10 * self.longest_s:
            recent = list(self._levels)[-_CUT_WITHIN_TICKS:]
            cut = self._tick - len(recent) + recent.index(min(recent))
            segments = self._close(cut)
            self._start = cut if self._last_active >= cut else None
            return segments
        return []

    def _close(self, stop: int) -> list[Segment]:
        start, self._start, self._free_from = self._start, None, stop
        if start is None or self._active_ticks < _LEAST_ACTIVE_TICKS:
            return []
        self._give_quiet(start)
        self._given_until = stop
        return [self._segment(start, stop)]

    def _give_quiet(self, stop: int) -> None:
        start, self._given_until = self._given_until, stop
        if self.on_quiet and stop - start >= _LEAST_QUIET_TICKS:
            self.on_quiet(self._segment(start, stop))

    def _segment(self, start: int, stop: int) -> Segment:
        frames = Frames(self._cepstra.copy(start, stop), self._bands.copy(start, stop))
        hop, rate = self._front_end.hop, self._front_end.rate
        samples = self._samples.copy(start, stop)[: len(frames.cepstra) * hop]
        return Segment(start * _TICK_FRAMES * hop / rate, rate, samples, frames)
