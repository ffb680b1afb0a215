"""Text and numbers as people and their programs save them."""

import re
from collections.abc import Iterable
from pathlib import Path

from phonoscope.core import PhonoscopeError

LARGEST_MB = 200  # bounds memory, since such a file is read whole
MISSING = frozenset(("", "na", "n/a", "#n/a", "nan", "<na>", "null"))
"""How R, pandas and spreadsheets write an empty cell, in lower case."""

_NUMBER = r"\d(?:[\d.,' \u00a0\u202f]*\d)?\.?(?:e[+-]?\d+)?|[.,]\d+"
_PART = r"\d+(?:[.,]\d+)?"
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_IN_UNITS = re.compile(
    rf"(?:({_PART}) ?h ?)?(?:({_PART}) ?m(?:ins?)? ?)?(?:({_PART}) ?s(?:ecs?)?)?"
)
_PLAIN = re.compile(rf"\+?({_NUMBER}) ?(ms|s|secs?|seconds?)?")
_EITHER = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = {
    mark: re.compile(rf"(\d*|\d{{1,3}}([^\d{mark}e]\d{{3}})+)(\{mark}\d*)?(e[+-]?\d+)?")
    for mark in ".,"
}


def read_text(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    try:
        if path.stat().st_size > LARGEST_MB * 1e6:
            raise PhonoscopeError(f"{path}: larger than {LARGEST_MB} MB; split it")
        content = path.read_bytes()
    except OSError as error:
        raise PhonoscopeError(f"{path}: {error.strerror}") from error
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        kind = "'CSV UTF-8'" if path.suffix.lower() != ".textgrid" else "a text file"
        raise PhonoscopeError(f"{path}: not a text file; save it as {kind}")
    return re.sub(r"\r\n?", "\n", text)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that some number shows beyond doubt: 1,5 does, and 1,500 does not."""
    plain = (match[1] for cell in cells if (match := _PLAIN.fullmatch(cell.lstrip("-").lower())))
    return {
        mark
        for number in plain
        if not _EITHER.fullmatch(number)
        for mark in ".,"
        if mark in number and _GROUPED[mark].fullmatch(number)
    }


def read_seconds(cell: str, marks: set[str], unit: str = "s") -> float:
    """65.5, 65,5, 1:05.5, 0:01:05.5, 1m5.5s or 65500 ms. `marks` are from `decimal_marks`."""
    text = cell.lower()
    if plain := _PLAIN.fullmatch(text):
        number = plain[1]
        if either := _EITHER.fullmatch(number):
            if marks != {either[1]} and (either[1] == "," or "," in marks):
                raise PhonoscopeError(
                    f"could be {number.replace(either[1], '')} or {number.replace(',', '.')}0; "
                    "write it in one of those ways"
                )
            mark = either[1]
        else:
            mark = next((each for each in ".," if _GROUPED[each].fullmatch(number)), "")
        if mark:
            value = float(re.sub(rf"[^\d{mark}e+-]", "", number).replace(",", "."))
            return value / 1000 if (plain[2] or unit) == "ms" else value
    elif parts := _CLOCK.fullmatch(text) or _IN_UNITS.fullmatch(text):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in parts.groups("0"))
        return round(3600 * hours + 60 * minutes + seconds, 6)
    raise PhonoscopeError(
        "is not a time in the recording; write seconds, such as 65.5, or 1:05.5, or rename a "
        "column that means something else"
    )
