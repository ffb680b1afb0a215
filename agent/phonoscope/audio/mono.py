"""Any channels at any rate, as one channel at the models' rate."""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr

from phonoscope.arrays import Doubles, Floats
from phonoscope.errors import PhonoscopeError

LOWEST_RATE, HIGHEST_RATE = 4_000, 768_000
MOST_CHANNELS = 64
_DEAD_POWER = 0.01  # 20 dB below the strongest channel
_INVERTED_CORRELATION = -0.2
_MEMORY_S = 30.0


class Mono:
    """Converts one stream, block by block."""

    def __init__(self, source_rate: float, *, rate: int) -> None:
        if not LOWEST_RATE <= source_rate <= HIGHEST_RATE:
            raise PhonoscopeError(
                f"the sample rate is {source_rate:g} Hz, and must be from {LOWEST_RATE} to "
                f"{HIGHEST_RATE}; record at 16000 Hz or more"
            )
        self._source_rate = source_rate
        self._resampler = None if source_rate == rate else soxr.ResampleStream(source_rate, rate, 1)
        self._scatter: Doubles | float = 0.0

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
        mono = flat if frames.shape[1] == 1 else frames @ self._weights(frames)
        resampled: Floats = self._resampler.resample_chunk(mono) if self._resampler else mono
        return resampled

    def finish(self) -> Floats:
        """What the resampler still holds."""
        rest = np.zeros(0, np.float32)
        return self._resampler.resample_chunk(rest, last=True) if self._resampler else rest

    def _weights(self, frames: Floats) -> Floats:
        """A plain mean would add a dead channel's hiss, and cancel an inverted channel's speech."""
        count = max(len(frames), 1)
        centred = frames - np.ones(len(frames), np.float32) @ frames / np.float32(count)
        kept = float(np.exp(-count / self._source_rate / _MEMORY_S))
        self._scatter = scatter = kept * self._scatter + (centred.T @ centred).astype(np.float64)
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
