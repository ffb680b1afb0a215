"""Progress on standard error."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")
_CONSOLE = Console(stderr=True, highlight=False, markup=False, log_path=False)


def track(items: Sequence[T], description: str) -> Iterable[T]:
    return progress.track(items, description, console=_CONSOLE, refresh_per_second=1)


def say(message: str) -> None:
    _CONSOLE.log(message)
