"""Audio files, or stretches of them, as mono blocks at the models' rate."""

import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from phonoscope.audio import completeness
from phonoscope.audio.excerpt import Chunk, Interval, Track, channel_of, cut
from phonoscope.audio.mono import mono_blocks
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats

SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("wav", "wave", "bwf", "rf64", "w64", "aif", "aiff", "aifc", "au", "caf", "sph", "nist"),
        *("flac", "wv", "mp3", "ogg", "oga", "opus", "m4a", "mp4", "aac", "3gp", "amr", "wma"),
        *("webm", "weba", "mka", "mkv", "mov", "qta", "m4b", "m4r", "m4v", "3g2", "3ga", "3gpp"),
        *("awb", "asf", "wmv", "ogv", "spx", "snd", "mp2", "mpga", "adts"),
    )
)
"""What to pick from a folder, in lower case. How a file is read depends on its content alone."""

_CONTAINERS = (
    *(b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b".snd", b"dns.", b"caff", b"NIST"),
    *(b"fLaC", b"OggS"),
)
_UNKNOWN_LENGTH = 2**63 - 1  # libsndfile's SF_COUNT_MAX
_MOST_VALUES = 2**21  # in a block, over all channels: 8 MB


def read_blocks(
    path: Path,
    *,
    rate: int,
    block_s: float = 2.5,
    intervals: Sequence[Interval] = (),
    channel: int | None = None,
) -> Iterator[Floats]:
    """Blocks of about `block_s`, each (samples,), so that memory does not grow with the file.

    Any `intervals` are joined end to end. Damage is raised where it is met, after some blocks.
    """
    with _naming(path):
        is_empty, chunks = True, _chunks(path, block_s, intervals)
        # A stream may change its rate or channels midway, as joined recordings do.
        for (source_rate, _), run in groupby(chunks, lambda c: (c.rate, c.frames.shape[1])):
            chosen = (channel_of(chunk.frames, channel) for chunk in run)
            for block in mono_blocks(chosen, source_rate, rate=rate):
                is_empty = False
                yield block
        if is_empty:
            raise PhonoscopeError("the recording is empty: it has a header, but no samples")


def read_chunks(path: Path, block_s: float, intervals: Sequence[Interval] = ()) -> Iterator[Chunk]:
    """With every channel, at the file's own rate."""
    with _naming(path):
        yield from _chunks(path, block_s, intervals)


def read(path: Path, *, rate: int) -> Floats:
    """The whole file, (samples,)."""
    return np.concatenate(list(read_blocks(path, rate=rate)))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PhonoscopeError(f"{path}: {error.strerror or error}") from error
    except PhonoscopeError as error:
        raise PhonoscopeError(f"{path}: {error}") from error


def _check_is_file(path: Path) -> None:
    if "\0" in str(path):
        raise PhonoscopeError("not a file's name")
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise PhonoscopeError(f"this is {kind}, and not an audio file")
    if not status.st_size:
        raise PhonoscopeError("the file is empty (0 bytes)")


def _chunks(path: Path, block_s: float, intervals: Sequence[Interval]) -> Iterator[Chunk]:
    _check_is_file(path)
    with path.open("rb", buffering=0) as file, _open_track(file, block_s) as track:
        yield from cut(track, intervals)


@contextmanager
def _open_track(file: BinaryIO, block_s: float) -> Iterator[Track]:
    """The decoders get the open file and never its name, which they might take for a URL."""
    head = file.read(1024)
    if head.startswith(b"caff"):
        completeness.check_caf(file)
    if sound := _open_sound(file, head):
        with sound:
            yield _SoundTrack(sound, block_s)
    else:
        from phonoscope.audio.decoder import open_track  # slow to import, and large

        with open_track(file, head, block_s) as track:
            yield track


def _open_sound(file: BinaryIO, head: bytes) -> soundfile.SoundFile | None:
    """None unless libsndfile reads all of it. It stops early in some MP3s and in chained Oggs."""
    if not head.startswith(_CONTAINERS):
        return None
    if head.startswith(b"OggS") and completeness.last_ogg_stream(file) != head[14:18]:
        return None
    file.seek(0)
    try:
        sound = soundfile.SoundFile(file.fileno(), closefd=False)
    except soundfile.SoundFileError:
        return None
    completeness.check_header(sound.extra_info)
    if sound.format == "NIST":
        completeness.check_length(sound.frames, completeness.sphere_frames(head))
    if sound.frames in (0, _UNKNOWN_LENGTH) or sound.subtype.startswith("MPEG"):
        sound.close()
        return None
    return sound


class _SoundTrack:
    def __init__(self, sound: soundfile.SoundFile, block_s: float) -> None:
        self._sound, self.can_seek = sound, sound.seekable()
        self._is_16_bit = sound.subtype == "PCM_16"
        self._size = max(1, min(int(block_s * sound.samplerate), _MOST_VALUES // sound.channels))

    def _read(self) -> Floats:
        """NumPy scales 16 bits to the same values as libsndfile does, in half the time."""
        if not self._is_16_bit:
            return np.asarray(self._sound.read(self._size, dtype="float32", always_2d=True))
        block: Floats = self._sound.read(self._size, "int16", always_2d=True).astype(np.float32)
        block *= np.float32(2**-15)
        return block

    def chunks(self, from_s: float) -> Iterator[Chunk]:
        sound, rate = self._sound, self._sound.samplerate
        done = int(min(from_s * rate, sound.frames - 1))
        try:
            if from_s:
                sound.seek(done)
            while len(block := self._read()):
                yield Chunk(done / rate, rate, block)
                done += len(block)
        except soundfile.SoundFileError as error:
            where = f"or damaged: decoding fails after {done / rate:.0f} s"
            raise completeness.truncated(where) from error
        completeness.check_length(done, sound.frames)
