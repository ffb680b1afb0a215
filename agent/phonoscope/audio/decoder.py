"""FFmpeg's decoders, for what libsndfile does not read, or does not read whole."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from typing import Any, BinaryIO

import av
import numpy as np

from phonoscope.audio.completeness import check_length, truncated
from phonoscope.audio.excerpt import Chunk, Track
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats

# Only containers that hold their own audio, so that no playlist can make it open anything else.
_OPTIONS = {
    "format_whitelist": "aac,aiff,amr,asf,au,caf,flac,matroska,mov,mp3,nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
# Older PyAV fails on a tag that is not UTF-8, unless told not to. Version 19 dropped the argument.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
_PADDING_S = 0.25  # what encoders add, and containers count
_LONGEST_S = 1e7  # beyond any recording, and within what a timestamp holds
_WARM_UP_S = 1.0  # a lossy codec's frame leans on those before it
# The others have no index, or timestamps that start again, as a chained Ogg's do.
_SEEKABLE = ("aac", "flac", "matroska", "mov", "mp3", "w64", "wav", "wv")


class _Nameless:
    """Hides the file's name, so that its content alone decides how it is read."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell, self._file = file.read, file.tell, file

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._file.seek(offset, whence)
        except OSError:  # a damaged header points outside the file
            return -1


class _Track:
    def __init__(
        self, container: av.container.InputContainer, stated_s: float, block_s: float
    ) -> None:
        self._container, self._stream = container, container.streams.audio[0]
        self._stated_s, self._block_s = stated_s, block_s
        # How far the timestamps reach. A gap or a late start takes time, but has no samples.
        self._start_s = self._end_s = self._seconds(self._stream.start_time or 0)
        self._origin_s = 0.0
        """The timestamp of the first sample."""
        self.can_seek = container.format.name.startswith(_SEEKABLE)

    def chunks(self, from_s: float) -> Iterator[Chunk]:
        at_s = from_s
        try:
            if from_s:
                self._seek(from_s)
            frames = self._frames()
            if (first := next(frames, None)) is not None:
                if from_s and first.pts is None:
                    raise PhonoscopeError("it has no timestamps to seek by; export it as FLAC")
                stamp_s = self._seconds(first.pts or 0)
                self._origin_s = self._origin_s if from_s else stamp_s
                at_s, frames = stamp_s - self._origin_s, chain([first], frames)
            for (rate, _, _), run in groupby(frames, _shape):
                for block in _gather(run, int(self._block_s * min(rate, 192_000))):
                    yield (chunk := Chunk(at_s, rate, block))
                    at_s = chunk.end_s
        except av.FFmpegError as error:
            raise truncated(f"or damaged: decoding fails after {at_s:.0f} s") from error
        held_s = max(at_s, self._covered_s(self._stated_s))
        if held_s < self._stated_s - _PADDING_S:
            check_length(held_s, self._stated_s)

    def _seek(self, to_s: float) -> None:
        to_s = min(to_s, self._stated_s or _LONGEST_S) - _WARM_UP_S
        ticks = int((self._origin_s + max(to_s, 0)) / self._seconds(1))
        self._container.seek(ticks, stream=self._stream)

    def _frames(self) -> Iterator[av.AudioFrame]:
        for packet in self._container.demux(self._stream):
            if packet.pts is not None and not packet.is_corrupt:
                self._end_s = self._seconds(packet.pts + (packet.duration or 0))
            yield from self._stream.decode(packet)

    def _covered_s(self, stated_s: float) -> float:
        """Measured as the container measures `stated_s`. 0 where it counts samples."""
        name = self._container.format.name
        if name.startswith("matroska") and self._start_s < stated_s:
            return self._end_s
        return self._end_s - self._start_s if name.startswith(("matroska", "mov")) else 0.0

    def _seconds(self, ticks: int) -> float:
        return float(ticks * (self._stream.time_base or 0))


@contextmanager
def open_track(file: BinaryIO, head: bytes, block_s: float) -> Iterator[Track]:
    """The file's first audio track. `head` is its first bytes."""
    file.seek(0)
    try:
        container = av.open(_Nameless(file), "r", options=_OPTIONS, **_ANY_TAGS)
    except av.FFmpegError as error:
        if head[4:8] == b"ftyp" or head.startswith((b"RIFF", b"caff", b"fLaC", b"FORM", b"ID3")):
            raise truncated("or damaged: its header or index is incomplete") from error
        raise PhonoscopeError(
            "not audio in a known format; use WAV, FLAC, MP3, M4A, Ogg or NIST SPHERE"
        ) from error
    with container:
        if not container.streams.audio:
            raise PhonoscopeError("the file has no audio track")
        stream = container.streams.audio[0]
        if stream.codec_context is None:
            raise PhonoscopeError("its audio is in an unknown encoding; export it as WAV or FLAC")
        yield _Track(container, _stated_s(container, stream, file), block_s)


def _stated_s(
    container: av.container.InputContainer, stream: av.AudioStream, file: BinaryIO
) -> float:
    """0 where the length is only FFmpeg's guess from the bit rate."""
    name = container.format.name
    if name.startswith("matroska") and len(container.streams) == 1:
        return (container.duration or 0) / av.time_base
    is_stated = name.startswith(("mov", "flac", "nistsphere", "wv")) or (
        name == "mp3" and _has_length_frame(file)
    )
    if not (is_stated and stream.duration and stream.time_base):
        return 0.0
    return float(stream.duration * stream.time_base)


def _has_length_frame(file: BinaryIO) -> bool:
    """Whether an MP3 starts, after any ID3 tag, with a frame that counts the others."""
    position = file.tell()
    file.seek(0)
    tag = file.read(10)
    tag_bytes = sum(byte << 7 * (3 - place) for place, byte in enumerate(tag[6:]))
    file.seek(10 + tag_bytes if tag.startswith(b"ID3") else 0)
    first = file.read(64)
    file.seek(position)
    return any(mark in first for mark in (b"Xing", b"Info", b"VBRI"))


def _shape(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.sample_rate, frame.layout.name, frame.format.name


def _gather(frames: Iterator[av.AudioFrame], size: int) -> Iterator[Floats]:
    """Blocks of (samples, channels)."""
    to_floats = av.AudioResampler(format="flt", frame_size=size)
    for frame in chain(frames, [None]):
        if frame:
            frame.pts = None
        for block in to_floats.resample(frame):
            yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1)
