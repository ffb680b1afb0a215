"""Audio files as mono blocks at the models' rate."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from phonoscope.arrays import Floats
from phonoscope.errors import PhonoscopeError

SUFFIXES = frozenset({".wav", ".flac", ".ogg", ".opus", ".mp3"})


def read_blocks(path: Path, *, rate: int, block_s: float = 10.0) -> Iterator[Floats]:
    """Blocks of about `block_s`, each (samples,), so that memory does not grow with the file."""
    try:
        with soundfile.SoundFile(path) as file:
            resampler = soxr.ResampleStream(file.samplerate, rate, 1)
            size = int(block_s * file.samplerate)
            for block in file.blocks(size, dtype="float32", always_2d=True):
                mono = block.mean(axis=1)
                yield mono if file.samplerate == rate else resampler.resample_chunk(mono)
            if file.samplerate != rate:
                yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
    except soundfile.SoundFileError as error:
        raise PhonoscopeError(f"{path}: {error}") from error


def read(path: Path, *, rate: int) -> Floats:
    """The whole file, (samples,)."""
    return np.concatenate([np.zeros(0, np.float32), *read_blocks(path, rate=rate)])
