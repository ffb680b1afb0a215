"""Phonoscope screens speech for signs of a neurological speech disorder. It does not diagnose."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phonoscope.analyzer import Analyzer
    from phonoscope.config.analysis import AnalysisConfig, LimeConfig
    from phonoscope.errors import PhonoscopeError
    from phonoscope.result import Result

__all__ = ["AnalysisConfig", "Analyzer", "LimeConfig", "PhonoscopeError", "Result"]

_HOMES = {
    "AnalysisConfig": "config.analysis",
    "Analyzer": "analyzer",
    "LimeConfig": "config.analysis",
    "PhonoscopeError": "errors",
    "Result": "result",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that a command that runs no model does not load LiteRT."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
