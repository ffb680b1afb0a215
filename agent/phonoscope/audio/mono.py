"""Any channels at any rate, as one channel at the models' rate, with no offset.

I2S and cheap USB microphones add a constant or drifting offset.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import soxr
from numpy.typing import ArrayLike, NDArray

from phonoscope.audio.excerpt import Chunk, Interval, channel_of, cut
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Doubles, Floats

# A Hann window of twice this passes about 1 Hz whole, and under -50 dB of a 55 Hz voice.
_HOP_S = 0.05
_FIRST_HOPS = 3  # two windows, which give the slope at the start

# Limits beyond what recorders make, which keep a damaged header from exhausting memory.
LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
MOST_CHANNELS = 64
_DEAD_POWER = 0.01  # 20 dB below the strongest channel
_INVERTED_CORRELATION = -0.2  # chosen by hand: clear of 0, where unrelated channels lie
_MEMORY_S = 30.0  # chosen by hand: the mix of channels must outlast a pause


class OffsetFilter:
    """Subtracts a line drawn through each channel's local means, block by block.

    A recursive high-pass would tilt the flat tops by which clipping is found, and lag behind a
    drift. The means are centred instead, so the output waits for up to two hops.
    """

    def __init__(self, rate: float) -> None:
        self._hop = hop = round(_HOP_S * rate)
        self._ramp = ((np.arange(hop) + 0.5) / hop).astype(np.float32)
        rising = np.sin(np.pi / 2 * self._ramp) ** 2 / np.float32(hop)
        self._window_halves = np.stack([rising, rising[::-1]])
        self._origin: Floats | None = None
        self._held: Floats = np.zeros((1, 0), np.float32)
        """(channels, samples)"""
        self._means: Floats | None = None
        """(channels, 2): a hop before the held samples, and at their start."""

    @property
    def held(self) -> int:
        """How many samples have gone in, and not yet come out."""
        return int(self._held.shape[1])

    def push(self, frames: Floats) -> Floats:
        """(samples, channels) in and out."""
        if not len(frames):
            return frames
        if self._origin is None:
            # Taken off first, so that a large offset costs the sums no precision.
            self._origin = frames[:1].T.copy()
            self._held = self._origin[:, :0]
        samples = np.empty((frames.shape[1], self.held + len(frames)), np.float32)
        samples[:, : self.held] = self._held
        np.subtract(frames.T, self._origin, out=samples[:, self.held :])
        count = samples.shape[1] // self._hop
        if count < (_FIRST_HOPS if self._means is None else 2):
            self._held = samples
            return frames[:0]
        hops = samples[:, : count * self._hop].reshape(len(samples), count, self._hop)
        halves = np.einsum("chs,ws->wch", hops, self._window_halves)
        ends = halves[0, :, :-1] + halves[1, :, 1:]
        start = 2 * ends[:, :1] - ends[:, 1:2] if self._means is None else self._means[:, 1:]
        means = np.concatenate([start, ends], axis=1)
        self._means, self._held = means[:, -2:], samples[:, (count - 1) * self._hop :].copy()
        line = np.diff(means)[..., np.newaxis] * self._ramp
        line += means[:, :-1, np.newaxis]
        return np.asarray(np.subtract(hops[:, :-1], line, out=line).reshape(len(samples), -1).T)

    def finish(self) -> Floats:
        """What is still held, (samples, channels), less the line's continuation."""
        if self._means is None:
            line = self._held.sum(axis=1, keepdims=True) / max(self.held, 1)
        else:
            hops = (np.arange(self.held) + 0.5) / self._hop
            line = self._means[:, 1:] + np.diff(self._means) * hops
        return np.asarray(self._held - line, np.float32).T


def _check_rate(rate: float) -> None:
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise PhonoscopeError(
            f"the sample rate is {rate:g} Hz, and must be from {LOWEST_RATE} to "
            f"{HIGHEST_RATE}; record at 16000 Hz or more"
        )


class Mono:
    """Converts one stream, block by block."""

    def __init__(self, source_rate: float, *, rate: int) -> None:
        _check_rate(source_rate)
        self._source_rate = source_rate
        self._resampler = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, 1)
        # First, since a change of mix and the resampler's edges each make a click of an offset.
        self._offset = OffsetFilter(source_rate)
        self._scatter: Doubles | float = 0.0

    @property
    def held_s(self) -> float:
        """How long before the next input the next output starts, but for the resampler's delay."""
        return self._offset.held / self._source_rate

    def push(self, frames: Floats) -> Floats:
        """(samples, channels) in, (samples,) out."""
        if frames.shape[1] > MOST_CHANNELS:
            raise PhonoscopeError(
                f"there are {frames.shape[1]} channels, and at most {MOST_CHANNELS} are read"
            )
        flat = frames.ravel("K")
        with np.errstate(all="ignore"):
            if not np.isfinite(flat @ flat):
                raise PhonoscopeError(
                    "some samples are not finite (NaN, infinite or huge); export the audio again"
                )
        return self._convert(self._offset.push(frames), last=False)

    def finish(self) -> Floats:
        """What is still held."""
        return self._convert(self._offset.finish(), last=True)

    def _convert(self, frames: Floats, *, last: bool) -> Floats:
        mono: Floats = frames[:, 0] if frames.shape[1] == 1 else frames @ self._weights(frames)
        return self._resampler.resample_chunk(mono, last=last) if self._resampler else mono

    def _weights(self, frames: Floats) -> Floats:
        """A plain mean would add a dead channel's hiss, and cancel an inverted channel's speech."""
        kept = float(np.exp(-len(frames) / self._source_rate / _MEMORY_S))
        self._scatter = scatter = kept * self._scatter + (frames.T @ frames).astype(np.float64)
        power = scatter.diagonal()
        live = power >= _DEAD_POWER * power.max()
        first = int(np.argmax(live))
        inverted = scatter[first] < _INVERTED_CORRELATION * np.sqrt(power[first] * power)
        return np.asarray(np.where(inverted, -1, 1) * live / live.sum(), np.float32)


def mono_blocks(blocks: Iterable[Floats], source_rate: float, *, rate: int) -> Iterator[Floats]:
    """Each of `blocks` is (samples, channels). No empty block comes out."""
    mono = Mono(source_rate, rate=rate)
    yield from filter(len, map(mono.push, blocks))
    yield from filter(len, [mono.finish()])


def _as_frames(samples: ArrayLike) -> NDArray[Any]:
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
    return frames


class ArrayTrack:
    """`samples` is (samples,) or (samples, channels): floats, or integers at full scale."""

    can_seek = False

    def __init__(self, samples: ArrayLike, rate: int, block_s: float) -> None:
        _check_rate(rate)
        self._frames, self._rate = _as_frames(samples), rate
        self._size = max(1, int(block_s * rate))

    def chunks(self, from_s: float) -> Iterator[Chunk]:
        for start in range(0, len(self._frames), self._size):
            frames = _to_floats(self._frames[start : start + self._size])
            yield Chunk(start / self._rate, self._rate, frames)


def array_blocks(
    samples: ArrayLike,
    source_rate: int,
    *,
    rate: int,
    block_s: float = 10.0,
    intervals: Sequence[Interval] = (),
    channel: int | None = None,
) -> Iterator[Floats]:
    chunks = cut(ArrayTrack(samples, source_rate, block_s), intervals)
    return mono_blocks((channel_of(c.frames, channel) for c in chunks), source_rate, rate=rate)


def _to_floats(frames: NDArray[Any]) -> Floats:
    with np.errstate(over="ignore"):  # what overflows is refused as not finite
        floats = frames.astype(np.float32)
    if frames.dtype.kind == "f":
        return floats
    floats /= 2 ** (8 * frames.itemsize - 1)
    return floats - np.float32(1) if frames.dtype.kind == "u" else floats
