"""The `phonoscope` command. Each module in `commands` is one subcommand, named after it."""

import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path

import typer

from phonoscope.errors import PhonoscopeError

_HELP = (
    "Screens speech for signs of a neurological speech disorder, and explains the result. "
    "For research: not a diagnosis, and not a medical device."
)


def build_app(wanted: str | None = None) -> typer.Typer:
    """Imports only the `wanted` command, if that is one, so that start-up stays short."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # those print local variables, and so secrets
        rich_markup_mode=None,
    )
    app.callback(help=_HELP)(lambda: None)
    folder = Path(__file__).with_name("commands")
    # A module cannot be named after a keyword, so `import_` gives `import`.
    modules = {each.name.rstrip("_"): each.name for each in pkgutil.iter_modules([str(folder)])}
    for name in [wanted] if wanted in modules else modules:
        app.command(name)(import_module(f"{__name__}.commands.{modules[name]}").command)
    return app


def main() -> None:
    # The products are small: more threads would only spin, and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="phonoscope")
    except PhonoscopeError as error:
        sys.exit(f"phonoscope: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"phonoscope: {where}{error.strerror or error}")
