"""A YAML file as a struct. Errors name the line, the key and the fix, but never a value.

PyYAML gives every value as text, and msgspec converts and checks it. So the key decides the type,
and `no`, `007` and `22:00` can all be text.
"""

import difflib
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
import yaml
from msgspec import inspect

from phonoscope.config.conversion import S, bare, convert, key_of, shapes
from phonoscope.core import PhonoscopeError

LARGEST_BYTES = 256 * 1024  # chosen by hand: far above any real config or protocol
_DEEPEST = 20  # chosen by hand: far above any real nesting, and below Python's recursion limit
_QUOTE = "put the value in 'single quotes'"
_ORDINARY_SPACES = "there are non-breaking spaces; type them again as ordinary ones"
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")


def read_yaml(
    path: Path, kind: type[S], adjust_text: Callable[[str, str], str] = lambda key, text: text
) -> S:
    """`adjust_text` gets each dotted key with its text, before that is checked."""
    root, reader = _compose(path), _Reader(path, kind, adjust_text)
    values = {} if root is None or _is_blank(root) else reader.plain(root, "")
    return convert(values, kind, lambda place: reader.where(reader.nodes.get(place)))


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


class _Reader:
    """Turns YAML's nodes into plain values, spelt as msgspec expects, and notes their lines."""

    def __init__(
        self, path: Path, kind: type[msgspec.Struct], adjust: Callable[[str, str], str]
    ) -> None:
        self._path, self._shapes, self._adjust = path, shapes(kind), adjust
        self.nodes: dict[str, yaml.Node] = {}

    def where(self, node: yaml.Node | None) -> str:
        return f"{self._path}, line {node.start_mark.line + 1}" if node else str(self._path)

    def _error(self, node: yaml.Node, text: str) -> PhonoscopeError:
        return PhonoscopeError(f"{self.where(node)}: {text}")

    def plain(self, node: yaml.Node, place: str) -> object:
        self.nodes.setdefault(place, node)
        if isinstance(node, yaml.SequenceNode):
            return [self.plain(item, f"{place}[{n}]") for n, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, key_of(place))
        shape = bare(self._shapes[key_of(place)])
        return self._group(node, place, shape) if isinstance(shape, inspect.StructType) else {}

    def _scalar(self, node: yaml.ScalarNode, key: str) -> object:
        text, word = node.value, node.value.strip().lower()
        if node.style == '"' and re.search(r"[\x00-\x1f\x85\xa0\u2028\u2029]", text):
            raise self._error(node, f"{key} has a backslash within double quotes; {_QUOTE}")
        if not node.style and re.fullmatch("[\u2018\u201c\u201e].*[\u2019\u201c\u201d]", text):
            raise self._error(node, f"{key} is in curly quotes; use straight ones")
        match bare(self._shapes[key]):
            case inspect.BoolType():
                return _SWITCH.get(word, text)
            case inspect.IntType() | inspect.FloatType() if _NUMBER.fullmatch(word):
                return float(word)
            case inspect.LiteralType():
                return word
        return self._adjust(key, text)

    def _group(self, node: yaml.Node, section: str, shape: inspect.StructType) -> dict[str, object]:
        names, values = [field.encode_name for field in shape.fields], {}
        prefix = f"{section}." if section else ""
        for key_node, value_node in node.value:
            typed = key_node.value if isinstance(key_node, yaml.ScalarNode) else ""
            name = re.sub("[- ]", "_", typed.lower())
            place = prefix + name
            if name not in names:
                raise self._error(key_node, self._unknown(typed, key_of(prefix), names))
            if (first := self.nodes.setdefault(place, key_node)) is not key_node:
                again = f"is already set on line {first.start_mark.line + 1}; keep one"
                raise self._error(key_node, f"{key_of(place)} {again}")
            if not _is_blank(value_node):
                values[name] = self.plain(value_node, place)
        return values

    def _unknown(self, typed: str, prefix: str, siblings: list[str]) -> str:
        if "\xa0" in typed:
            return _ORDINARY_SPACES
        name = re.split(r"[^\w.-]", typed)[0][:40]  # `password:secret` must not be shown whole
        last = name.lower().rpartition(".")[2]
        elsewhere = [key for key in self._shapes if key and key.rpartition(".")[2] == last]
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
