"""Phone labels, one for each 10 ms frame, from the files that corpora bring or by alignment."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from phonoscope.arrays import Floats, Ints
from phonoscope.phonology import PHONE_INDEX, SILENCE
from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.workspace import RATE

FRAMES_A_SECOND = 100
HOP = RATE // FRAMES_A_SECOND

Interval = tuple[float, float, str]
"""Start and end in seconds, and the phone."""


def to_frames(intervals: Iterable[Interval], frames: int) -> Ints:
    """The phone at the centre of each frame. What no interval covers is silence."""
    labels = np.full(frames, SILENCE, np.intp)
    for start, end, phone in intervals:
        first, stop = (int(np.ceil(time * FRAMES_A_SECOND - 0.5)) for time in (start, end))
        labels[first:stop] = PHONE_INDEX.get(phone, SILENCE)
    return labels


def stretch_labels(labels: Ints, frames: int) -> Ints:
    """The labels of the same speech when it lasts `frames`."""
    return labels[((np.arange(frames) + 0.5) * len(labels) / frames).astype(np.intp)]


@cache
def _read_ctm(path: Path) -> dict[str, list[Interval]]:
    intervals = defaultdict(list)
    for line in path.read_text("utf-8").splitlines():
        if line.strip():
            utterance, _, start, duration, phone = line.split()[:5]
            intervals[utterance].append((float(start), float(start) + float(duration), phone))
    return dict(intervals)


@cache
def _timit_phones() -> dict[str, str]:
    rows = Path(__file__).with_name("phone-map.csv").read_text("utf-8").split()
    return dict(row.split(",") for row in rows[1:])


def _read_phn(path: Path) -> list[Interval]:
    rows = (line.split() for line in path.read_text("utf-8").splitlines() if line.strip())
    return [(int(start) / RATE, int(end) / RATE, _timit_phones()[p]) for start, end, p in rows]


def given_intervals(recording: Recording) -> list[Interval] | None:
    """From a TIMIT `.phn` beside the recording, or `phones.ctm` beside the manifest."""
    phn, ctm = recording.path.with_suffix(".phn"), recording.folder / "phones.ctm"
    if phn.exists():
        return _read_phn(phn)
    return _read_ctm(ctm).get(recording.path.stem) if ctm.exists() else None


@cache
def _decoder() -> Any:
    import pocketsphinx

    return pocketsphinx.Decoder(samprate=RATE, lm=None, bestpath=False, loglevel="FATAL")


def force_align(samples: Floats, text: str) -> list[Interval] | None:
    """By PocketSphinx. None if a word is outside its dictionary or the text does not fit."""
    decoder = _decoder()
    words = re.findall(r"[a-z]+(?:'[a-z]+)?", text.lower())
    if not words or any(decoder.lookup_word(word) is None for word in words):
        return None
    pcm = (np.clip(samples, -1, 1) * 32767).astype(np.int16).tobytes()

    def decode() -> None:
        decoder.start_utt()
        decoder.process_raw(pcm, full_utt=True)
        decoder.end_utt()

    try:
        decoder.set_align_text(" ".join(words))
        decode()  # the first pass finds the words, and the second their phones
        decoder.set_alignment()
        decode()
    except RuntimeError:
        _decoder.cache_clear()  # a failed pass leaves the decoder in mid-utterance
        return None
    return [
        (
            phone.start / FRAMES_A_SECOND,
            (phone.start + phone.duration) / FRAMES_A_SECOND,
            phone.name,
        )
        for phone in decoder.get_alignment().phones()
    ]
