"""A progress bar on standard error, for a person at a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(total: int, *, wanted: bool = True) -> Iterator[Callable[[], None]]:
    """Yields the function that counts one item as done."""
    if not (wanted and total > 1 and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    # Output to the same terminal is printed above the bar; output to a file must stay there.
    shared = sys.stdout.isatty()
    with progress.Progress(
        *columns, console=console, transient=True, redirect_stdout=shared
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda: bar.advance(task)
