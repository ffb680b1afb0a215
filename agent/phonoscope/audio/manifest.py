"""Manifests: CSV files with one recording a row, as a spreadsheet saves them."""

import csv
import io
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from functools import lru_cache, partial
from itertools import compress, islice, product, zip_longest
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

from phonoscope.audio.excerpt import WHOLE, Excerpt
from phonoscope.audio.saved_text import MISSING, decimal_marks, read_seconds, read_text
from phonoscope.core import PhonoscopeError

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 50  # above the header; chosen by hand, far more than a spreadsheet has
_OTHER_NAMES = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "audio_file", "audio_path"),
    "speaker": (
        "subject",
        "participant",
        "speaker_id",
        "subject_id",
        "participant_id",
        "patient_id",
    ),
    "text": ("transcript", "transcription", "prompt"),
    "first_language": ("l1", "native_language", "mother_tongue"),
    "language": ("lang", "spoken_language"),
    "session": ("visit", "session_id"),
    "sex": ("gender",),
}
_EXCERPT_COLUMNS = ("start", "end", "channel", "tier", "tier_label", "tier_file")
_UNITS = ("", *(form.format(u) for u in ("s", "sec", "seconds", "ms") for form in ("_{}", "_({})")))
_OTHER_TIME_NAMES = {
    column: tuple(map("".join, product(words, ("", "time", "_time"), _UNITS)))
    for column, words in (("start", ("start", "begin")), ("end", ("end",)))
}
# Alone, these mean other things: the onset of a disease, or a stop consonant.
_PAIRED_TIME_NAMES = (
    ("start", "stop"),
    ("start_time", "stop_time"),
    ("onset", "offset"),
    ("tmin", "tmax"),
)
_SIDES = {"left": 1, "l": 1, "right": 2, "r": 2}


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: Mapping[str, str]
    """Every column, by its lower-case name, with `_` for spaces. Cells stay text."""
    excerpt: Excerpt = WHOLE

    def get(self, column: str) -> str | None:
        return self.cells.get(column) or None


@dataclass(frozen=True, slots=True)
class Sheet:
    rows: list[Row]
    headings: Mapping[str, str]
    """Each column's as it was typed, by its name in `Row.cells`."""
    separator: str


def read_manifest(manifest: Path) -> list[Row]:
    """The rows, for a command that reads whole files. It refuses a row that asks for less."""
    rows = read_sheet(manifest).rows
    for row in rows:
        asked = () if row.excerpt is WHOLE else astuple(row.excerpt)
        if names := list(compress(_EXCERPT_COLUMNS, asked)):
            raise PhonoscopeError(
                f"{manifest}, line {row.line}: this command reads whole files, so it cannot follow "
                f"{' or '.join(map(repr, names))}; cut the recordings first, and delete the columns"
            )
    return rows


def read_sheet(manifest: Path) -> Sheet:
    """Paths are resolved against its folder. The caller must follow each row's `excerpt`."""
    text = read_text(manifest)
    separator, header_line, headings = _find_header(manifest, text)
    columns, header = list(map(_column, headings)), f"{manifest}, line {header_line}"
    stand_ins = _stand_ins(header, columns, _OTHER_NAMES)
    # Neighbouring rows share what they repeat, such as a recording, a speaker or a text.
    resolve = lru_cache(partial(_resolve, manifest.parent))
    compose = lru_cache(partial(normalize, "NFC"))
    rows = []
    for line, cells in _records(manifest, text, separator, after=header_line):
        if not any(cells) or (cells[0].startswith("# ") and not any(cells[1:])):
            continue
        where = f"{manifest}, line {line}"
        if any(cells[len(columns) :]):
            raise PhonoscopeError(
                f"{where}: more cells than the header has; put a text that holds {separator!r} "
                'in "double quotes"'
            )
        named = {name: cell for name, cell in zip_longest(columns, cells, fillvalue="") if name}
        named |= {column: named[other] for column, other in stand_ins.items()}
        if not named["path"]:
            raise PhonoscopeError(f"{where}: the path is empty; fill it in, or delete the row")
        if _column(named["path"]) == stand_ins.get("path", "path"):  # manifests were joined
            if list(map(_column, cells)) != columns:
                raise PhonoscopeError(f"{where}: a second header with other columns; keep one")
            continue
        # An accent can be stored in two ways, which would make two speakers of one.
        composed = {name: compose(cell) for name, cell in named.items()}
        rows.append(Row(resolve(named["path"]), line, composed))
    if not rows:
        raise PhonoscopeError(f"{manifest}: no recording is listed under the header")
    if limiting := _excerpt_columns(header, columns):
        rows = list(_with_excerpts(manifest, rows, limiting, separator))
    typed = {name: heading for name, heading in zip(columns, headings, strict=True) if name}
    return Sheet(rows, typed, separator)


def _with_excerpts(
    manifest: Path, rows: list[Row], columns: Mapping[str, str], separator: str
) -> Iterator[Row]:
    """`columns` are the manifest's names for those of `_EXCERPT_COLUMNS` that it has."""
    times = [columns[name] for name in ("start", "end") if name in columns]
    marks = decimal_marks(row.cells[name] for row in rows for name in times)
    # A spreadsheet separates with ; because its decimal mark is the comma.
    marks = marks or ({","} if separator == ";" and _has_comma(rows, times) else marks)

    def seconds(row: Row, role: str) -> float | None:
        name = columns.get(role, "")
        if not (cell := _filled(row, name)):
            return None
        try:
            return read_seconds(cell, marks, "ms" if "ms" in name else "s")
        except PhonoscopeError as error:
            raise PhonoscopeError(f"the {name} {cell!r} {error}") from error

    for row in rows:
        try:
            tier_file = _filled(row, "tier_file")
            excerpt = Excerpt(
                start_s=seconds(row, "start"),
                end_s=seconds(row, "end"),
                channel=_channel(_filled(row, "channel")),
                tier=_filled(row, "tier"),
                tier_label=_filled(row, "tier_label"),
                tier_file=_resolve(manifest.parent, tier_file) if tier_file else None,
            )
            if excerpt.start_s is not None and "end" not in columns and _filled(row, "duration"):
                raise PhonoscopeError(
                    "the duration could be the stretch's or the file's; add an 'end' column"
                )
        except PhonoscopeError as error:
            raise PhonoscopeError(f"{manifest}, line {row.line}: {error}") from error
        yield row if excerpt == WHOLE else replace(row, excerpt=excerpt)


def _has_comma(rows: list[Row], columns: list[str]) -> bool:
    return any("," in row.cells[name] for row in rows for name in columns)


def _filled(row: Row, column: str) -> str | None:
    cell = row.cells.get(column, "")
    return None if cell.lower() in MISSING else cell


def _channel(cell: str | None) -> int | None:
    if cell is None:
        return None
    if number := re.fullmatch(r"(?:ch(?:annel)? ?)?(\d{1,4})(?:[.,]0*)?", cell.lower()):
        return int(number[1])
    if cell.lower() not in _SIDES:
        raise PhonoscopeError(
            f"the channel {cell!r} is not a number from 1, left or right; leave it empty for all, "
            "or rename a column that means something else"
        )
    return _SIDES[cell.lower()]


def _excerpt_columns(where: str, columns: list[str]) -> dict[str, str]:
    found = {name: name for name in _EXCERPT_COLUMNS if name in columns}
    found |= _stand_ins(where, columns, _OTHER_TIME_NAMES)
    for start, end in _PAIRED_TIME_NAMES:
        if "end" not in found and found.get("start", start) == start and {start, end} <= {*columns}:
            found |= {"start": start, "end": end}
    return found


def _stand_ins(
    where: str, columns: list[str], names: Mapping[str, tuple[str, ...]]
) -> dict[str, str]:
    """For each column that is missing, the one that is there under another of its usual names."""
    stand_ins = {}
    for column, others in names.items():
        found = [] if column in columns else [name for name in columns if name in others]
        if len(found) > 1:
            raise PhonoscopeError(
                f"{where}: both {found[0]!r} and {found[1]!r} could be the {column!r} column; "
                f"rename the right one to {column!r}"
            )
        if found:
            stand_ins[column] = found[0]
    return stand_ins


def _column(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip(" \ufeff").lower())


def _find_header(manifest: Path, text: str) -> tuple[str, int, list[str]]:
    """The first line with a cell named `path`, or else another of its names, by any separator."""
    lines = list(enumerate(islice(io.StringIO(text), _MOST_TITLE_ROWS), start=1))
    for names, (line, typed) in product(({"path"}, set(_OTHER_NAMES["path"])), lines):
        for separator in _SEPARATORS:
            cells = next(csv.reader([typed[:10_000]], delimiter=separator, skipinitialspace=True))
            columns = [_column(cell.strip()) for cell in cells]
            if names.isdisjoint(columns):
                continue
            if twice := [name for name in columns if name and columns.count(name) > 1]:
                raise PhonoscopeError(
                    f"{manifest}, line {line}: two columns are named {twice[0]!r}; rename one"
                )
            # With one column, a comma can only be part of a file's name.
            headings = [cell.strip().strip("\ufeff") for cell in cells]
            return separator if len(columns) > 1 else "\t", line, headings
    raise PhonoscopeError(
        f"{manifest}: no column is named 'path'; add a header row that names the column of files"
    )


def _records(
    manifest: Path, text: str, separator: str, *, after: int
) -> Iterator[tuple[int, list[str]]]:
    """Each with the line that it starts on."""
    # Spaces after a closing quote are harmless, but strict reading would refuse them.
    body = "".join(text.split("\n", after)[after:])
    body = re.sub(f'(?<![^{separator}\\n]) *+("(?:[^"]++|"")*+") *', r"\1", body)
    reader = csv.reader(io.StringIO(body), delimiter=separator, strict=True)
    line = after + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = after + reader.line_num + 1
    except csv.Error as error:  # a lenient reader would swallow the rows after an open quote
        raise PhonoscopeError(
            f'{manifest}, line {line}: a quote is not closed, or has text after it; write "" for '
            "a quote within a quoted cell"
        ) from error


def _resolve(folder: Path, typed: str) -> Path:
    typed = typed.strip('"')  # as Windows' "Copy as path" gives it
    if "\\" in typed and not os.path.lexists(folder / typed):
        typed = PureWindowsPath(typed).as_posix()
    return folder / typed
