"""The `phonoscope` command. A subcommand NAME is the function `NAME_command` in `commands`."""

import gc
import os
import sys
from importlib import import_module

import typer

from phonoscope.core import PhonoscopeError

_HELP = (
    "Screens speech for signs of a neurological speech disorder, and explains the result. "
    "For research: not a diagnosis, and not a medical device."
)
_SUBJECTS = {
    "screening": "analyze demo frames norms",
    "care": "exam enrol acknowledge",
    "device": "run monitor mute unmute doctor devices",
    "records": "export backup restore erase",
    "training": "train evaluate import align audit",
    "papers": "accuracy baselines biomarkers ratings",
}
_IMPORTED_OBJECTS = 100_000  # more than `analyze` makes on its way to a first result
_MODULES = {name: module for module, names in _SUBJECTS.items() for name in names.split()}


def build_app(wanted: str | None = None) -> typer.Typer:
    """Imports only the `wanted` command, if that is one, so that start-up stays short."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # those print local variables, and so secrets
        rich_markup_mode=None,
    )
    app.callback(help=_HELP)(lambda: None)
    for name in [wanted] if wanted in _MODULES else sorted(_MODULES):
        module = import_module(f"{__name__}.commands.{_MODULES[name]}")
        app.command(name)(getattr(module, f"{name}_command"))
    return app


def _postpone_collection() -> None:
    """Searching the imports for garbage takes 6% of start-up, so the first search comes late."""
    usual = gc.get_threshold()

    def resume(*_: object) -> None:
        gc.set_threshold(*usual)
        gc.callbacks.remove(resume)

    gc.set_threshold(_IMPORTED_OBJECTS)
    gc.callbacks.append(resume)


def main() -> None:
    # The products are small: more threads would only spin, and take memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _postpone_collection()
    try:
        build_app(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="phonoscope")
    except PhonoscopeError as error:
        sys.exit(f"phonoscope: {error}")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(f"phonoscope: {where}{error.strerror or error}")
