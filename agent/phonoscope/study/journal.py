"""What a study's run has finished, kept beside its table so that the next run can go on.

After the first line, which has the format, each is a checksum, a key and JSON. A line that a kill,
a power cut or a full disk spoilt fails its checksum, and its recordings are screened again.
"""

import fcntl
import hashlib
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Self

import msgspec

from phonoscope.audio.tiers import tier_files
from phonoscope.core import PhonoscopeError
from phonoscope.device.private_file import PRIVATE_FILE, replacing, sync
from phonoscope.jobs import Job
from phonoscope.messages.result import Result
from phonoscope.models.bundle import checksum, shipped_folder
from phonoscope.pipeline.analyzer import Analyzer

_NAME, _FORMAT = b"Phonoscope's progress in a study, format ", b"1\n"
_FIRST_LINE = _NAME + _FORMAT
_DECIDING = (".py", ".tflite", ".npz", ".json")
GOES_ON = "the same command goes on from here"
_BOM = "\ufeff"  # without which Excel does not read UTF-8


def describe_settings(analyzer: Analyzer, by: str) -> bytes:
    """A digest of all that a result depends on, but for its jobs."""
    config, package = analyzer.config, Path(__file__).parents[1]
    # A bundle's id does not cover the models of voices, nor a version number a checkout's code.
    folders = dict.fromkeys((analyzer.bundle.folder, shipped_folder()))
    files = [
        *(path for folder in folders for path in sorted(folder.iterdir())),
        *sorted(package.rglob("*")),
    ]
    sums = [checksum(path) for path in files if path.suffix in _DECIDING and path.is_file()]
    return hashlib.sha256(msgspec.json.encode([by, config, analyzer.norms, sums])).digest()


def _state_of(path: Path) -> tuple[str | int, ...]:
    """Unlike the time of modification, that of the last change cannot be copied or set back."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def key_of(jobs: Sequence[Job], settings: bytes) -> bytes:
    """It changes with any of the files, columns and options, and not with a row's place."""
    digest = hashlib.sha256(settings)
    for job in jobs:
        states = [_state_of(path) for path in (job.path, *tier_files(job.path, job.excerpt))]
        excerpt = replace(job.excerpt, tier_file=None)
        asked = replace(job, path=Path(job.path.name), line=None, excerpt=excerpt)
        digest.update(ascii((asked, states)).encode())
    return digest.hexdigest()[:32].encode()


def _table_key(table: Path) -> bytes:
    return b"table-" + checksum(table).encode()


class Journal:
    """It also knows the tables that it wrote, and replaces no other file."""

    def __init__(self, table: Path, inputs: Iterable[Path | None]) -> None:
        if table.suffix.lower() != ".csv" or not table.parent.is_dir():
            # Also keeps `--csv *.wav` from taking the first recording for the table.
            raise PhonoscopeError(f"{table}: --csv needs a .csv name in a folder that exists")
        found = filter(os.path.exists, filter(None, inputs))
        if table.exists() and any(map(table.samefile, found)):
            raise PhonoscopeError(f"{table} is an input, so it is kept; give another name")
        self._table, self._path = table, table.with_name(f"{table.name}.progress")
        self._places: dict[bytes, int] = {}
        self._lines = 0

    def __enter__(self) -> Self:
        if not self._path.exists():
            self._check_table()  # before anything is made
        with self._saving():
            flags = os.O_RDWR | os.O_CREAT | os.O_APPEND
            self._file = os.fdopen(os.open(self._path, flags, PRIVATE_FILE), "a+b")
        try:
            self._lock()
            with self._saving():
                self._load()
            self._check_table()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # on a full disk, it tries the failed write again
            self._file.close()

    def __contains__(self, key: bytes) -> bool:
        return key in self._places

    def read(self, key: bytes) -> list[Result]:
        return msgspec.json.decode(self._line(key).split(b" ", 2)[2], type=list[Result])

    def add(self, key: bytes, results: Sequence[Result]) -> None:
        content = b"%s %s\n" % (key, msgspec.json.encode(results))
        with self._saving():
            place = self._file.seek(0, os.SEEK_END)
            self._file.write(b"%08x %s" % (zlib.crc32(content), content))
            self._file.flush()
        self._places[key] = place
        self._lines += 1

    @contextmanager
    def writing_table(self, keys: Iterable[bytes]) -> Iterator[Callable[[str], object]]:
        """Gives the function that adds a line. When the table is whole, only `keys` are kept."""
        try:
            with replacing(self._table) as draft:
                with draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
                    file.write(_BOM)
                    yield file.write
                if (written := _table_key(draft)) not in self:
                    self.add(written, [])
                sync(self._path)
                sync(draft)
                self._check_table()  # someone may have edited it during a long run
                self._table.resolve().unlink(missing_ok=True)
        except PhonoscopeError as error:
            if isinstance(error.__cause__, OSError):
                raise PhonoscopeError(f"{error}; {GOES_ON}") from error
            raise
        self._keep_only(chain(keys, [written]))

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise PhonoscopeError(f"{self._path}: cannot be written: {error.strerror}") from error

    def _lock(self) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise PhonoscopeError(f"{self._table}: another run is writing it") from None

    def _load(self) -> None:
        self._file.seek(0)
        first = self._file.read(len(_FIRST_LINE))
        if not _FIRST_LINE.startswith(first):
            whose = "from a later release" if first.startswith(_NAME) else "not a run's progress"
            raise PhonoscopeError(f"{self._path} is {whose}, so it is kept; give another name")
        place, line = len(first), b"\n"
        for line in self._file:
            stated, _, content = line.partition(b" ")
            if stated == b"%08x" % zlib.crc32(content):
                self._places[content.partition(b" ")[0]] = place
            place += len(line)
            self._lines += 1
        self._file.write(_FIRST_LINE[len(first) :] + (b"" if line.endswith(b"\n") else b"\n"))
        self._file.flush()

    def _line(self, key: bytes) -> bytes:
        self._file.seek(self._places[key])
        return self._file.readline()

    def _check_table(self) -> None:
        table = self._table
        is_own = table.is_file() and (not table.stat().st_size or _table_key(table) in self)
        if table.exists() and not is_own:
            raise PhonoscopeError(
                f"{table} exists, and is not a table as `analyze` left it, so it is kept; give "
                "another name, or delete it"
            )

    def _keep_only(self, keys: Iterable[bytes]) -> None:
        """So that the results of someone who was taken out of the study do not stay behind."""
        kept = dict.fromkeys(key for key in keys if key in self)
        if len(kept) < self._lines:
            with replacing(self._path) as draft, draft.open("wb") as file:
                file.write(_FIRST_LINE)
                file.writelines(map(self._line, kept))
                file.flush()
                sync(draft)
                self._path.resolve().unlink()
