"""Phone labels, one for each 10 ms frame, from the files that corpora bring or by alignment."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from phonoscope.arrays import Floats, Ints
from phonoscope.errors import PhonoscopeError
from phonoscope.phonology import PHONE_INDEX, SILENCE
from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.workspace import RATE

FRAMES_A_SECOND = 100
HOP = RATE // FRAMES_A_SECOND
CTM, PHONE_MAP = "phones.ctm", "phone-map.csv"
SILENT_LABELS = ("", "_", "sil", "sp", "pau", "h#", "<p:>", "+nsn+", "+spn+")
_HERE = Path(__file__).parent
_PHONE_TIER = re.compile(r"\b(phones?|phonemes?|segments|mau)$", re.IGNORECASE)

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


def ctm_key(recording: Recording) -> str:
    """Its path as the manifest gives it, since many corpora use one file name in every folder."""
    return quote(recording.row.get("path") or recording.path.stem)


@cache
def _read_phone_map(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()[1:]
    pairs = (re.split(r"[,;\t]", line) for line in lines)
    return {cells[0].strip(): cells[1].strip().upper() for cells in pairs if len(cells) > 1}


def _as_phones(intervals: Iterable[Interval], recording: Recording) -> list[Interval]:
    """By the corpus's own map, or else as ARPAbet, with or without stress, or TIMIT's symbols."""
    own, timit = (_read_phone_map(at / PHONE_MAP) for at in (recording.folder, _HERE))
    phones = []
    for start, end, label in intervals:
        plain = "SIL" if label.lower() in SILENT_LABELS else label.upper().rstrip("012")
        phone = own.get(label) or timit.get(plain.lower(), plain)
        if phone not in PHONE_INDEX:
            raise PhonoscopeError(
                f"{recording.path}: its phone label {label!r} is not ARPAbet; give its nearest "
                f"English phone in {recording.folder / PHONE_MAP}, under the header label,phone"
            )
        phones.append((start, end, phone))
    return phones


def _read_phn(path: Path) -> list[Interval]:
    rows = (line.split() for line in path.read_text("utf-8").splitlines() if line.strip())
    return [(int(start) / RATE, int(end) / RATE, label) for start, end, label in rows]


def read_textgrid(path: Path) -> list[Interval] | None:
    """The tier of phones, in any of Praat's formats. None if there is no such tier."""
    import parselmouth
    from parselmouth.praat import call

    try:
        grid = parselmouth.read(str(path))
        for tier in range(1, call(grid, "Get number of tiers") + 1):
            if _PHONE_TIER.search(call(grid, "Get tier name", tier).strip()):
                return [
                    (
                        max(call(grid, "Get start time of interval", tier, index), 0.0),
                        max(call(grid, "Get end time of interval", tier, index), 0.0),
                        call(grid, "Get label of interval", tier, index).strip(),
                    )
                    for index in range(1, call(grid, "Get number of intervals", tier) + 1)
                ]
    except parselmouth.PraatError as error:
        cause = str(error).splitlines()[0]
        raise PhonoscopeError(f"{path}: not a TextGrid that Praat reads ({cause})") from error
    return None


def _beside(recording: Recording, suffix: str) -> Path | None:
    spellings = (recording.path.with_suffix(s) for s in (suffix, suffix.lower(), suffix.upper()))
    return next((path for path in spellings if path.exists()), None)


def labelled_intervals(recording: Recording) -> list[Interval] | None:
    """From a TextGrid or `.PHN` beside the recording, or `phones.ctm` beside the manifest."""
    if (grid := _beside(recording, ".TextGrid")) and (intervals := read_textgrid(grid)):
        return intervals
    if phn := _beside(recording, ".phn"):
        return _read_phn(phn)
    ctm = _read_ctm(recording.folder / CTM) if (recording.folder / CTM).exists() else {}
    return ctm.get(ctm_key(recording)) or ctm.get(recording.path.stem)


def given_intervals(recording: Recording) -> list[Interval] | None:
    """The same, in the phones of spe.csv."""
    intervals = labelled_intervals(recording)
    return None if intervals is None else _as_phones(intervals, recording)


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
