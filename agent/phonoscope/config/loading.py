"""Finds the settings file, and lays the command line's options over it."""

import os
from collections.abc import Mapping
from functools import partial, reduce
from operator import getitem
from pathlib import Path
from types import MappingProxyType
from unicodedata import normalize

import msgspec

from phonoscope.config import Config
from phonoscope.config.conversion import convert

SYSTEM_FILE = Path("/etc/phonoscope/config.yaml")
_PATH_KEYS = ("_file", "_dir", ".models", ".norms")


def find_config(path: Path | None = None) -> Path | None:
    """The file in force. The last place is the installed service's, so commands share its state."""
    if named := path or os.environ.get("PHONOSCOPE_CONFIG"):
        return Path(named)
    folder = os.environ.get("XDG_CONFIG_HOME") or Path("~/.config").expanduser()
    places = (Path(folder, "phonoscope", "config.yaml"), SYSTEM_FILE)
    return next((place for place in places if place.exists()), None)


def load_config(
    path: Path | None, overrides: Mapping[str, object] = MappingProxyType({})
) -> Config:
    """`overrides` has dotted keys, such as `mqtt.broker`. Those that are None are skipped."""
    config = Config()
    if path := find_config(path):
        from phonoscope.config.typed_yaml import read_yaml  # slow to import

        config = read_yaml(path, Config, partial(_adjust, path.absolute().parent))
    values = msgspec.to_builtins(config)
    for key, value in overrides.items():
        if value is not None:
            *sections, name = key.split(".")
            reduce(getitem, sections, values)[name] = (
                str(value) if isinstance(value, Path) else value
            )
    return convert(values, Config, lambda _: "the command line")


def _adjust(folder: Path, key: str, text: str) -> str:
    """A path in the file is relative to the file, so that it works from any directory."""
    names_file = key.endswith(".protocol") and text.lower().endswith((".yaml", ".yml"))
    if not text or not (names_file or key.endswith(_PATH_KEYS)):
        return normalize("NFC", text).replace("\xa0", " ")  # what looks the same is the same
    return str(folder / os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111 (never raises)
