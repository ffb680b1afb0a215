"""The intervals that a tier of a TextGrid, an ELAN file or an RTTM file marks."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from math import inf
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from phonoscope.audio.excerpt import Excerpt, Interval, overlap
from phonoscope.audio.saved_text import read_text
from phonoscope.core import PhonoscopeError

_SUFFIXES = (".TextGrid", ".textgrid", ".Textgrid", ".TEXTGRID", ".eaf", ".EAF", ".rttm", ".RTTM")
_MOST_NAMED = 10
_ANY_RECORDING = ""


class _Mark(NamedTuple):
    start_s: float
    end_s: float
    label: str


_Tiers = list[tuple[str, list[_Mark]]]


def _textgrid(path: Path) -> Mapping[str, _Tiers]:
    from praatio.utilities.textgrid_io import parseTextgridStr

    tiers = []
    for tier in parseTextgridStr(read_text(path) + "\n", includeEmptyIntervals=True)["tiers"]:
        if tier["class"] == "IntervalTier":
            marks = [_Mark(float(start), float(end), text) for start, end, text in tier["entries"]]
            # Praat's intervals fill their tier, and praatio reads half a file without a word.
            if marks and marks[-1].end_s < float(tier["xmax"]) - 0.01 and _has_blanks(marks):
                raise PhonoscopeError(f"{path}: the tier {tier['name']!r} is cut short")
            tiers.append((tier["name"], [mark for mark in marks if mark.label.strip()]))
    return {_ANY_RECORDING: tiers}


def _has_blanks(marks: list[_Mark]) -> bool:
    """Some programs leave out the blank intervals, and so the last."""
    return not all(mark.label.strip() for mark in marks)


def _elan(path: Path) -> Mapping[str, _Tiers]:
    """Unlike Praat's, an interval without a label is one that somebody marked."""
    from pympi.Elan import Eaf

    document = Eaf(str(path.absolute()), suppress_version_warning=True)
    # Where a recording was synchronised with a video, ELAN's times start this far into it.
    origins = {
        Path(media.get("MEDIA_URL", "")).name: int(media.get("TIME_ORIGIN", 0))
        for media in document.media_descriptors
    }
    if len(set(origins.values())) <= 1:
        origins = {_ANY_RECORDING: max(origins.values(), default=0)}

    def marks(name: str, origin_ms: int) -> list[_Mark]:
        def seconds(ms: int | None) -> float:
            return inf if ms is None else (ms + origin_ms) / 1000

        rows = document.get_annotation_data_for_tier(name)
        return [_Mark(seconds(start), seconds(end), text) for start, end, text, *_ in rows]

    return {
        recording: [(name, marks(name, origin_ms)) for name in document.get_tier_names()]
        for recording, origin_ms in origins.items()
    }


def _rttm(path: Path) -> Mapping[str, _Tiers]:
    """NIST's RT-09 plan, appendix A: type, file, channel, onset, duration, 2 unused, speaker."""
    found: dict[str, dict[str, list[_Mark]]] = defaultdict(lambda: defaultdict(list))
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        fields = line.split()
        if fields and fields[0].upper() == "SPEAKER":
            try:
                start_s, speaker = float(fields[3]), fields[7]
                mark = _Mark(start_s, round(start_s + float(fields[4]), 6), speaker)
                if len(fields) > 10 or not 0 <= mark.start_s <= mark.end_s < inf:
                    raise ValueError
            except (ValueError, IndexError):
                raise PhonoscopeError(
                    f"{path}, line {number}: not `SPEAKER file 1 onset duration <NA> <NA> name "
                    "<NA> <NA>`, with times such as 1.5, and no space in a name"
                ) from None
            found[fields[1]][speaker].append(mark)
    return {recording: list(tiers.items()) for recording, tiers in found.items()}


_READERS: dict[str, tuple[Callable[[Path], Mapping[str, _Tiers]], str]] = {
    ".textgrid": (_textgrid, "a TextGrid; in Praat, choose 'Save as text file'"),
    ".eaf": (_elan, "an ELAN file; open it in ELAN, and save it again"),
    ".rttm": (_rttm, "RTTM"),
}


@lru_cache(maxsize=1)  # one RTTM file may serve a whole study
def _read(path: Path, _changed: tuple[int, int]) -> Mapping[str, _Tiers]:
    if path.suffix.lower() not in _READERS:
        raise PhonoscopeError(f"{path}: a tier's file ends in .TextGrid, .eaf or .rttm")
    reader, kind = _READERS[path.suffix.lower()]
    try:
        return reader(path)
    except (PhonoscopeError, OSError):
        raise
    except Exception as error:  # both libraries fail in any way on a damaged file
        raise PhonoscopeError(f"{path}: cannot be read as {kind}") from error


def tier_files(recording: Path, excerpt: Excerpt) -> list[Path]:
    """The file that is named, or else all that could be meant."""
    if excerpt.tier_file or not (excerpt.tier and recording.name):
        return [excerpt.tier_file] if excerpt.tier_file else []
    beside = filter(os.path.isfile, (recording.with_suffix(suffix) for suffix in _SUFFIXES))
    return list({path.suffix.lower(): path for path in beside}.values())


def _plain(name: str) -> str:
    return normalize("NFC", name).strip().casefold()


def _listed(names: Iterable[str]) -> str:
    some = list(dict.fromkeys(names))
    return ", ".join(map(repr, some[:_MOST_NAMED])) + (" and more" if some[_MOST_NAMED:] else "")


def _tiers_of(recording: Path, path: Path) -> _Tiers:
    try:
        status = path.stat()
        recordings = _read(path, (status.st_size, status.st_ctime_ns))
    except OSError as error:
        raise PhonoscopeError(f"{path}: {error.strerror}") from error
    for name in (recording.name, recording.stem):
        if name in recordings:
            return recordings[name]
    if len(recordings) > 1:
        raise PhonoscopeError(f"{path} has nothing for it, only for {_listed(recordings)}")
    return next(iter(recordings.values()), [])


def _marked(recording: Path, excerpt: Excerpt, tier: str) -> list[_Mark]:
    paths = tier_files(recording, excerpt)
    if not paths:
        raise PhonoscopeError(
            f"no {recording.stem}.TextGrid, .eaf or .rttm is beside it; name the tier's file"
        )
    tiers = [each for path in paths for each in _tiers_of(recording, path)]
    where = " and ".join(map(str, paths))
    named = [marks for name, marks in tiers if name == tier] or [
        marks for name, marks in tiers if _plain(name) == _plain(tier)
    ]
    if not named:
        others = f", only {_listed(name for name, _ in tiers)}" if tiers else ""
        raise PhonoscopeError(f"no tier of intervals is named {tier!r} in {where}{others}")
    if named[1:]:
        raise PhonoscopeError(f"{len(named)} tiers are named {tier!r} in {where}; keep one")
    marks, label = named[0], excerpt.tier_label
    chosen = [each for each in marks if not label or _plain(each.label or "") == _plain(label)]
    if not chosen:
        others = f" {label!r}, only {_listed(each.label for each in marks)}" if marks else ""
        raise PhonoscopeError(f"the tier {tier!r} in {where} has no interval labelled{others}")
    if not all(0 <= each.start_s <= each.end_s < inf for each in chosen):
        raise PhonoscopeError(
            f"the tier {tier!r} in {where} has an interval without valid times; align it, or "
            "choose its parent tier"
        )
    return chosen


def choose_intervals(recording: Path, excerpt: Excerpt) -> list[Interval]:
    """In order and apart, or none for the whole recording."""
    start_s, end_s = excerpt.start_s or 0.0, excerpt.end_s or inf
    if not excerpt.tier:
        if excerpt.tier_label or excerpt.tier_file:
            raise PhonoscopeError(f"{recording}: a tier's label or file is given; name the tier")
        return [Interval(start_s, end_s)] if start_s or end_s < inf else []
    try:
        marks = _marked(recording, excerpt, excerpt.tier)
    except PhonoscopeError as error:
        raise PhonoscopeError(f"{recording}: {error}") from error
    intervals: list[Interval] = []
    for first, last, _ in sorted(marks, key=lambda mark: mark.start_s):
        if intervals and first <= intervals[-1].end_s:
            first, last = intervals[-1].start_s, max(last, intervals.pop().end_s)
        if first < last:
            intervals.append(Interval(first, last))
    intervals = overlap(intervals, [Interval(start_s, end_s)])
    if not intervals:
        raise PhonoscopeError(
            f"{recording}: the tier {excerpt.tier!r} marks nothing between the start and the end"
        )
    return intervals
