"""Reports and exports hold health data, so only their owner may read them."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from phonoscope.errors import PhonoscopeError


def write_private(path: Path, chunks: Iterable[str]) -> None:
    """All or nothing: a failure leaves an earlier file of that name as it was."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise PhonoscopeError(f"{path}: this is a folder or a device; name a file to write")
    try:
        handle, name = tempfile.mkstemp(dir=target.parent, prefix=".phonoscope-")
    except OSError as error:
        raise PhonoscopeError(f"{path}: cannot be written: {error.strerror}") from error
    try:
        with os.fdopen(handle, "w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(chunks)
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)
