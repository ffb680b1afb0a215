"""Plain values as a struct. Errors name the key and what it must be, but never a value."""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec
from msgspec import inspect

from phonoscope.core import PhonoscopeError

S = TypeVar("S", bound=msgspec.Struct)


def convert(values: object, kind: type[S], where: Callable[[str], str]) -> S:
    """`where` says where a place such as `steps[2].text` was set."""
    try:
        return msgspec.convert(values, kind, strict=False)
    except (msgspec.ValidationError, PhonoscopeError) as error:
        cause, _, place = re.sub(r"`$", "", str(error)).rpartition(" - at `$.")
        cause, place = (cause, place) if cause else (str(error), "")
    key = key_of(place)
    if missing := re.match(r"Object missing required field `(\w+)", cause):
        cause = f"{key}.{missing[1]} is missing; add it".lstrip(".")
    elif cause.startswith(("Expected", "Invalid", "Number")):  # msgspec's may quote the value
        cause = f"{key or 'the file'} must be {_describe(shapes(kind)[key])}"
    elif place:
        cause = f"{place}: {cause}"
    raise PhonoscopeError(f"{where(place)}: {cause}")


def key_of(place: str) -> str:
    return re.sub(r"\[\d+\]", "", place)


def bare(shape: inspect.Type) -> inspect.Type:
    """Without its description and its `| None`. For a list, that of the items."""
    match shape:
        case inspect.Metadata(type=inner) | inspect.CollectionType(item_type=inner):
            return bare(inner)
        case inspect.UnionType():
            return bare(shape.types[0])
    return shape


def shapes(kind: type[msgspec.Struct]) -> dict[str, inspect.Type]:
    """By dotted key. The whole file's is the empty one."""

    def walk(shape: inspect.Type, key: str) -> Iterator[tuple[str, inspect.Type]]:
        yield key, shape
        for field in getattr(bare(shape), "fields", ()):
            yield from walk(field.type, f"{key}.{field.encode_name}".lstrip("."))

    return dict(walk(inspect.type_info(kind), ""))


def _describe(shape: inspect.Type) -> str:
    """What completes "must be"."""
    match shape:
        case inspect.Metadata():
            return str((shape.extra_json_schema or {}).get("description") or _describe(shape.type))
        case inspect.UnionType():
            return _describe(shape.types[0])
        case inspect.BoolType():
            return "true or false"
        case inspect.IntType():
            return f"a whole number{_bounds(shape)}"
        case inspect.FloatType():
            return f"a number{_bounds(shape)}, with no unit, and a point for decimals"
        case inspect.StrType():
            longest = f" of at most {shape.max_length} characters" if shape.max_length else ""
            return f"text{longest}" + (f" that matches {shape.pattern}" if shape.pattern else "")
        case inspect.LiteralType():
            return f"one of {', '.join(map(str, shape.values))}"
        case inspect.CollectionType():
            return f"a list, each item {_describe(shape.item_type)}"
    return "a group of `key: value` lines, indented, with a space after each colon"


def _bounds(shape: inspect.IntType | inspect.FloatType) -> str:
    limits = {"above": shape.gt, "at least": shape.ge, "below": shape.lt, "at most": shape.le}
    stated = [f"{word} {limit:g}" for word, limit in limits.items() if limit is not None]
    return f" ({' and '.join(stated)})" if stated else ""
