"""Reads one typed value from its text, and says what a type accepts."""

import re
from datetime import time
from enum import Enum

from msgspec import inspect

_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)


def alternatives(kind: inspect.Type) -> list[inspect.Type]:
    """The members of a union, or the type itself."""
    if isinstance(kind, inspect.Metadata):
        return alternatives(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [option for member in kind.types for option in alternatives(member)]
    return [kind]


def _choices(kind: inspect.Type) -> list[object]:
    if isinstance(kind, inspect.EnumType):
        return [member.value for member in kind.cls if isinstance(member, Enum)]
    return list(kind.values) if isinstance(kind, inspect.LiteralType) else []


def parse(text: str, kind: inspect.Type) -> object:
    """The type decides and not the spelling, so `no`, `007` and `22:00` can all be text."""
    word = text.strip().lower()
    for option in alternatives(kind):
        for choice in _choices(option):
            if str(choice).lower() == word:
                return choice
        match option:
            case inspect.BoolType() if word in _SWITCH:
                return _SWITCH[word]
            case inspect.IntType() if re.fullmatch(r"[-+]?\d{1,18}(\.0*)?", word):
                return int(word.partition(".")[0])
            case inspect.FloatType() if _NUMBER.fullmatch(word):
                return float(word)
            case inspect.TimeType() if re.fullmatch(r"([01]?\d|2[0-3])(:[0-5]\d){1,2}", word):
                return time.fromisoformat(word.zfill(5 if word.count(":") == 1 else 8))
    return text


def describe(kind: inspect.Type) -> str:
    """What completes "must be"."""
    match kind:
        case inspect.Metadata():
            return str((kind.extra_json_schema or {}).get("description") or describe(kind.type))
        case inspect.UnionType():
            given = (member for member in kind.types if not isinstance(member, inspect.NoneType))
            return " or ".join(map(describe, given))
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType():
            return f"a whole number{_bounds(kind)}"
        case inspect.FloatType():
            return f"a number{_bounds(kind)}, with no unit, and a point for decimals"
        case inspect.TimeType():
            return "a time on the 24-hour clock, such as 22:00"
        case inspect.StrType():
            longest = f" of at most {kind.max_length} characters" if kind.max_length else ""
            pattern = f" that matches {kind.pattern}" if kind.pattern else ""
            return f"text{longest}{pattern}"
        case inspect.LiteralType() | inspect.EnumType():
            return f"one of {', '.join(map(str, _choices(kind)))}"
        case inspect.CollectionType():
            least = f" of at least {kind.min_length}" if kind.min_length else ""
            most = f" up to {kind.max_length} long" if kind.max_length else ""
            return f"a list{least}{most}, each item {describe(kind.item_type)}"
        case inspect.TupleType():
            return f"a list of {len(kind.item_types)} items"
    return "a group of `key: value` lines, indented, with a space after each colon"


def _bounds(kind: inspect.IntType | inspect.FloatType) -> str:
    limits = {"above": kind.gt, "at least": kind.ge, "below": kind.lt, "at most": kind.le}
    stated = [f"{word} {limit:g}" for word, limit in limits.items() if limit is not None]
    return f" ({' and '.join(stated)})" if stated else ""
