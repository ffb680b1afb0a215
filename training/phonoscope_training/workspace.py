"""The folder where a run keeps what it has finished, so that a stopped run resumes."""

import hashlib
import os
import pickle
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from phonoscope.audio.files import read
from phonoscope.core.arrays import Floats

RATE = 16000
T = TypeVar("T")


def seeded(*keys: object) -> np.random.Generator:
    """A generator that depends on `keys` alone, so that a resumed run draws the same numbers."""
    return np.random.default_rng([zlib.crc32(str(key).encode()) for key in keys])


def fingerprint(paths: Iterable[Path]) -> str:
    """Changes when any of the files is moved or written."""
    keys = (f"{path.resolve()}:{path.stat().st_size}:{path.stat().st_mtime_ns}" for path in paths)
    return hashlib.sha256("\n".join(keys).encode(errors="replace")).hexdigest()[:24]


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def audio(self, path: Path) -> Floats:
        """A recording at 16 kHz. It is decoded once, since Opus costs more than its features."""
        return np.fromfile(self.derived("audio", path, lambda: read(path, rate=RATE)), np.float32)

    def derived(self, kind: str, path: Path, make: Callable[[], NDArray[Any]]) -> Path:
        """A file with the bytes of `make`'s array, made again only if `path` has changed."""
        cached = self.folder / kind / fingerprint([path])
        if not cached.exists():
            cached.parent.mkdir(exist_ok=True)
            _write(cached, make().tobytes())
        return cached

    def apart(self, *inputs: object) -> "Workspace":
        """A folder for these inputs alone, so that no other run's step is reused but audio."""
        folder = self.folder / f"study-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
        folder.mkdir(mode=0o700, exist_ok=True)  # it will hold patients' speech
        (self.folder / "audio").mkdir(exist_ok=True)
        if not (folder / "audio").exists():
            (folder / "audio").symlink_to("../audio")
        return Workspace(folder)

    def once(self, name: str, make: Callable[[], T]) -> T:
        """The result of `make`, which is called only if no earlier run finished it."""
        if not self.has(name):
            self.save(name, make())
        return cast(T, self.load(name))

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.pickle").exists()

    def load(self, name: str) -> object:
        return pickle.loads((self.folder / f"{name}.pickle").read_bytes())

    def save(self, name: str, value: object) -> None:
        _write(self.folder / f"{name}.pickle", pickle.dumps(value, protocol=5))


def _write(path: Path, content: bytes) -> None:
    partial = path.with_suffix(f".{os.getpid()}.partial")  # two runs may share a workspace
    partial.write_bytes(content)
    partial.replace(path)
