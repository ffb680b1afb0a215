"""A study's table: a row for each result or failure, beside the manifest's own columns."""

import os
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, get_args

from phonoscope.audio.manifest import Sheet
from phonoscope.audio.saved_text import MISSING, decimal_marks
from phonoscope.batch import Failure, Outcome
from phonoscope.jobs import Job
from phonoscope.messages.result import ContributionName, Result
from phonoscope.messages.takes import is_measured
from phonoscope.views.table import COLUMNS, csv_line, message_row, spans_text

# Those of devices, exams and alerts, and those that would differ from run to run.
_LEFT_OUT = frozenset(
    "type id time device exam protocol step kind episode state urgent microphone sequence late "
    "clock_trusted comparison.state last_known_well handover observations".split()
)
_FIRST = (
    *("subject", "session", "source", "task", "channel", "stretches", "voice_number", "voices"),
    *("turns", "verdict", "verdict_of", "measured", "error"),
)
_LAST = (
    *(f"points.{name}" for name in get_args(ContributionName)),
    *("voice.dysphonia_from", "voice.reason_codes"),
)
_RESULT_COLUMNS = tuple(
    name for name in dict.fromkeys(_FIRST + COLUMNS + _LAST) if name not in _LEFT_OUT
)
_SHARED = ("path", "session")  # no option overrides these, so one column does for both
_NAMES = re.compile(r"speaker|subject|participant|patient|visit|(.*_)?id")
# A minus sign, and the unbreakable spaces between thousands.
_TYPESET = str.maketrans("\u2212", "-", "\u00a0\u202f")
# No leading zero, nor more digits than a float holds, since those mark a code.
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,14})?(?:[.,]\d+)?(?<=\d)(?:[eE][+-]\d{1,2})?", re.ASCII)


def _reader(sheet: Sheet, column: str) -> Callable[[str], str | Decimal | None]:
    """A column that has only numbers is given as numbers, with a point for a decimal comma."""
    typed = {row.cells[column] for row in sheet.rows}
    cells = {cell.translate(_TYPESET) for cell in typed if cell.lower() not in MISSING}
    if not cells or _NAMES.fullmatch(column) or not all(map(_NUMBER.fullmatch, cells)):
        return str
    if any("," in cell for cell in cells):
        is_decimal = sheet.separator == ";" or decimal_marks(cells) == {","}
        if not is_decimal or any("." in cell for cell in cells):
            return str
    return _number


def _number(cell: str) -> Decimal | None:
    return None if cell.lower() in MISSING else Decimal(cell.translate(_TYPESET).replace(",", "."))


class Table:
    def __init__(self, sheet: Sheet | None) -> None:
        self._rows = {row.line: row for row in sheet.rows} if sheet else {}
        self._own: dict[str, tuple[str, Callable[[str], str | Decimal | None]]] = {}
        """The manifest's columns and how each is read, by their names in the table."""
        if sheet:
            ours = {"path", *map(str.lower, _RESULT_COLUMNS)}
            taken = ours | {heading.lower() for heading in sheet.headings.values()}
            for column, heading in sheet.headings.items():
                if column not in _SHARED:
                    is_clash = heading.lower() in ours
                    while is_clash and heading.lower() in taken:
                        heading = f"manifest.{heading}"
                    taken.add(heading.lower())
                    self._own[heading] = column, _reader(sheet, column)
        self._columns = ("path", *self._own, *_RESULT_COLUMNS)

    def header(self) -> str:
        return csv_line(self._columns)

    def line(self, jobs: Sequence[Job], outcome: Outcome) -> str:
        cells = self._cells(jobs, outcome)
        cells["measured"] = str(cells["measured"]).upper()  # R takes `true` for text
        return csv_line(map(cells.get, self._columns))

    def row(self, jobs: Sequence[Job], outcome: Outcome) -> dict[str, Any]:
        """With None for an empty cell, and text as it is."""
        cells = self._cells(jobs, outcome)
        return {name: _plain(cells.get(name)) for name in self._columns}

    def _cells(self, jobs: Sequence[Job], outcome: Outcome) -> dict[str, object]:
        rows = [self._rows[job.line] for job in jobs if job.line]
        paths = [
            self._rows[job.line].cells["path"] if job.line else _as_text(job.path) for job in jobs
        ]
        cells: dict[str, object] = {"path": _agreed(paths)}
        for heading, (column, read) in self._own.items():
            cells[heading] = _agreed([read(row.cells[column]) for row in rows])
        if isinstance(outcome, Failure):
            job = outcome.job
            return cells | {
                "subject": job.subject,
                "session": job.session,
                "source": _as_text(job.path.name),
                "measured": False,
                "error": _as_text(outcome.message),
            }
        return _result_cells(outcome) | cells


def _result_cells(result: Result) -> dict[str, object]:
    earlier, voice = result.change and result.change.earlier, result.voice
    points = {f"points.{each.name}": each.points for each in result.screening.contributions}
    return (
        message_row(result)
        | points
        | {
            "measured": is_measured(result),
            "voice.dysphonia_from": voice and voice.dysphonia_from,
            "voice.reason_codes": voice and " ".join(reason.code for reason in voice.reasons),
            "channel": result.channel,
            "stretches": spans_text(result.stretches),
            "voice_number": result.voice_number,
            "voices": len(result.voices) or None,
            "turns": spans_text(result.turns),
            "change.earlier": earlier and (earlier.session or earlier.source),
        }
    )


def _agreed(values: Sequence[object]) -> object:
    """Pooled recordings keep a column on which those that fill it in agree."""
    filled = dict.fromkeys(value for value in values if value not in (None, ""))
    return next(iter(filled)) if len(filled) == 1 else None


def _as_text(name: str | os.PathLike[str]) -> str:
    return os.fsencode(name).decode(errors="replace")


def _plain(cell: object) -> object:
    if isinstance(cell, Decimal):
        return int(cell) if cell.as_tuple().exponent == 0 else float(cell)
    return None if cell == "" else cell
