"""Phonoscope screens speech for signs of a neurological speech disorder. It does not diagnose."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phonoscope.audio.excerpt import Excerpt
    from phonoscope.config import AnalysisConfig, LimeConfig
    from phonoscope.core import PhonoscopeError
    from phonoscope.messages.result import Result
    from phonoscope.pipeline.analyzer import Analyzer
    from phonoscope.study import analyze_study

__all__ = [
    "AnalysisConfig",
    "Analyzer",
    "Excerpt",
    "LimeConfig",
    "PhonoscopeError",
    "Result",
    "analyze_study",
]

_HOMES = {
    "AnalysisConfig": "config",
    "Analyzer": "pipeline.analyzer",
    "Excerpt": "audio.excerpt",
    "LimeConfig": "config",
    "PhonoscopeError": "core",
    "Result": "messages.result",
    "analyze_study": "study",
}


def __getattr__(name: str) -> object:
    """Imports on first use, so that a command that runs no model does not load LiteRT."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
