"""Commands that need the `train` extra."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from phonoscope.errors import PhonoscopeError

WorkDir = Annotated[
    Path,
    Option("--work", metavar="DIR", help="Keeps finished steps, so that a stopped run resumes."),
]
DEFAULT_WORK = Path("build/training")


@contextmanager
def training_imports() -> Iterator[None]:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    try:
        yield
    except ModuleNotFoundError as error:
        raise PhonoscopeError(
            f"this command needs {error.name}; in a checkout, run: pip install '.[train]'"
        ) from error
