"""A YAML file as a struct. Errors name the line, the key and the fix, but never a value."""

import difflib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from phonoscope.config.scalars import alternatives, describe, parse
from phonoscope.errors import PhonoscopeError

S = TypeVar("S", bound=msgspec.Struct)

LARGEST_BYTES = 256 * 1024
_DEEPEST = 20
_QUOTE = "put the value in 'single quotes'"
_ORDINARY_SPACES = "there are non-breaking spaces; type them again as ordinary ones"


def read_yaml(path: Path, kind: type[S]) -> S:
    return build(read_values(path, kind), kind, source=str(path))


def read_values(
    path: Path,
    kind: type[msgspec.Struct],
    adjust_text: Callable[[str, str], str] = lambda key, text: text,
) -> dict[str, Any]:
    """The values that the file sets, each checked against its field, ready for `build`."""
    root = _compose(path)
    if root is None or _is_blank(root):
        return {}
    shape = inspect.type_info(kind)
    values: dict[str, Any] = _Reader(path, shape, adjust_text).value(root, shape, "")
    return values


def build(values: dict[str, Any], kind: type[S], *, source: str) -> S:
    """Runs the checks that span several keys."""
    try:
        return msgspec.convert(values, kind)
    except (msgspec.ValidationError, PhonoscopeError) as error:
        cause, _, where = str(error).partition(" - at `$.")
        section = f"{where.rstrip('`')}: " if where else ""
        raise PhonoscopeError(f"{source}: {section}{cause}") from None


def check(value: object, field: msgspec.structs.FieldInfo, *, name: str) -> None:
    try:
        msgspec.convert(value, field.type)
    except (msgspec.ValidationError, PhonoscopeError):
        raise PhonoscopeError(f"{name} must be {describe(inspect.type_info(field.type))}") from None


def _compose(path: Path) -> yaml.Node | None:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise PhonoscopeError(f"{path}: {error.strerror}") from error
    if len(data) > LARGEST_BYTES:
        raise PhonoscopeError(
            f"{path}: larger than {LARGEST_BYTES // 1024} KB; is it the right file?"
        )
    try:
        _refuse_markup(path, data)
        root: yaml.Node | None = yaml.compose(data, yaml.BaseLoader)
    except yaml.reader.ReaderError:
        raise PhonoscopeError(f"{path}: not plain UTF-8 text; save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:  # its own message quotes the line, perhaps a password
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark else ""
        raise PhonoscopeError(f"{path}{line}: not valid YAML; {_syntax_fix(error)}") from None
    return root


def _refuse_markup(path: Path, data: bytes) -> None:
    """A value that starts with !, & or * would silently lose its first word."""
    depth = 0
    for event in yaml.parse(data, yaml.BaseLoader):
        assert event.start_mark
        where = f"{path}, line {event.start_mark.line + 1}"
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise PhonoscopeError(
                f"{where}: YAML's !tags, &anchors and *aliases are not read; {_QUOTE}"
            )
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            raise PhonoscopeError(f"{where}: nested more than {_DEEPEST} deep")


def _syntax_fix(error: yaml.MarkedYAMLError) -> str:
    problem = f"{error.context} {error.problem}"
    if r"'\t'" in problem:
        return "use spaces in place of tabs"
    if error.problem_mark and "\xa0" in (error.problem_mark.buffer or ""):
        return _ORDINARY_SPACES
    if "escape" in problem:
        return f"a backslash is special within double quotes, so {_QUOTE}"
    if "single document" in problem:
        return "remove the second ---"
    return (
        "check the indentation, the quotes and the space after each colon, here and on the line "
        f"above; if a value has punctuation, {_QUOTE}"
    )


def _is_blank(node: yaml.Node) -> bool:
    plain = isinstance(node, yaml.ScalarNode) and not node.style
    return plain and node.value.lower() in ("", "~", "null")


def _all_keys(shape: inspect.Type, prefix: str = "") -> Iterator[str]:
    for option in alternatives(shape):
        if isinstance(option, inspect.StructType):
            for field in option.fields:
                yield prefix + field.encode_name
                yield from _all_keys(field.type, f"{prefix}{field.encode_name}.")


class _Reader:
    def __init__(self, path: Path, shape: inspect.Type, adjust: Callable[[str, str], str]) -> None:
        self._path, self._shape, self._adjust = path, shape, adjust

    def _where(self, node: yaml.Node) -> str:
        return f"{self._path}, line {node.start_mark.line + 1}"

    def _error(self, node: yaml.Node, text: str) -> PhonoscopeError:
        return PhonoscopeError(f"{self._where(node)}: {text}")

    def value(self, node: yaml.Node, kind: inspect.Type, key: str) -> Any:
        for option in alternatives(kind):
            match node, option:
                case yaml.MappingNode(), inspect.StructType():
                    return self._struct(node, option, key)
                case yaml.SequenceNode(), inspect.CollectionType():
                    return [self.value(item, option.item_type, key) for item in node.value]
        if isinstance(node, yaml.ScalarNode) and key:
            return self._scalar(node, kind, key)
        raise self._error(node, f"{key or 'the file'} must be {describe(kind)}")

    def _scalar(self, node: yaml.ScalarNode, kind: inspect.Type, key: str) -> object:
        if node.style == '"' and re.search(r"[\x00-\x1f\x85\xa0\u2028\u2029]", node.value):
            raise self._error(node, f"{key} has a backslash within double quotes; {_QUOTE}")
        if not node.style and re.fullmatch(
            "[\u2018\u201c\u201e].*[\u2019\u201c\u201d]", node.value
        ):
            raise self._error(node, f"{key} is in curly quotes; use straight ones")
        value = parse(node.value, kind)
        return self._adjust(key, value) if isinstance(value, str) else value

    def _struct(self, node: yaml.Node, kind: inspect.StructType, section: str) -> dict[str, Any]:
        fields = {field.encode_name: field for field in msgspec.structs.fields(kind.cls)}
        shapes = {field.encode_name: field.type for field in kind.fields}
        prefix = f"{section}." if section else ""
        values: dict[str, Any] = {}
        lines: dict[str, int] = {}
        for key_node, value_node in node.value:
            typed = key_node.value if isinstance(key_node, yaml.ScalarNode) else ""
            name = re.sub("[- ]", "_", typed.lower())
            if name not in fields:
                raise self._error(key_node, self._unknown(typed, prefix, list(fields)))
            key = prefix + name
            if name in lines:
                raise self._error(key_node, f"{key} is already set on line {lines[name]}; keep one")
            lines[name] = key_node.start_mark.line + 1
            if _is_blank(value_node):
                if any(isinstance(one, inspect.NoneType) for one in alternatives(shapes[name])):
                    values[name] = None
                continue
            values[name] = self.value(value_node, shapes[name], key)
            if not _holds_structs(values[name]):
                check(values[name], fields[name], name=f"{self._where(key_node)}: {key}")
        for name, field in fields.items():
            if field.required and name not in values:
                raise self._error(node, f"{prefix}{name} is missing; add it")
        return values

    def _unknown(self, typed: str, prefix: str, siblings: list[str]) -> str:
        if "\xa0" in typed:
            return _ORDINARY_SPACES
        name = re.split(r"[^\w.-]", typed)[0][:40]  # `password:secret` must not be shown whole
        last = name.lower().rpartition(".")[2]
        elsewhere = [key for key in _all_keys(self._shape) if key.rpartition(".")[2] == last]
        if last in siblings:
            fix = "put a colon and a space after it"
        elif elsewhere:
            section, _, own = elsewhere[0].rpartition(".")
            fix = f"put `{own}:` " + (f"indented under `{section}:`" if section else "unindented")
        elif nearest := difflib.get_close_matches(last, siblings, n=1):
            fix = f"did you mean {prefix}{nearest[0]}?"
        else:
            fix = f"the keys here are {', '.join(siblings)}"
        return f"{prefix}{name} is not a known key; {fix}"


def _holds_structs(value: object) -> bool:
    """Those are checked field by field, and as a whole only once options have been laid over."""
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_structs, value)))
