"""What to analyse: files, folders and manifests as a list of jobs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from phonoscope.audio.files import SUFFIXES
from phonoscope.errors import PhonoscopeError
from phonoscope.manifest import Row, read_manifest


@dataclass(frozen=True, slots=True)
class Job:
    path: Path
    task: str | None = None
    text: str | None = None
    language: str | None = None
    subject: str | None = None
    session: str | None = None
    first_language: str | None = None


def _is_audio(path: Path) -> bool:
    # macOS leaves a hidden "._name.wav" beside each file that it copies.
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def path_jobs(paths: Iterable[Path]) -> Iterator[Job]:
    """A folder gives the audio files at any depth in it. An empty one stays, to be reported."""
    for path in paths:
        inside = sorted(filter(_is_audio, path.rglob("*"))) if path.is_dir() else []
        yield from map(Job, inside or [path])


def row_job(row: Row) -> Job:
    """It never reads `group`, so a label cannot reach a verdict."""
    columns = ("task", "text", "language", "speaker", "session", "first_language")
    return Job(row.path, *map(row.get, columns))


def manifest_jobs(manifest: Path) -> list[Job]:
    jobs = [row_job(row) for row in read_manifest(manifest)]
    if not jobs:
        raise PhonoscopeError(f"{manifest}: lists no recording")
    return jobs


def override(
    job: Job,
    *,
    task: str | None,
    text: str | None,
    language: str | None,
    subject: str | None,
    first_language: str | None = None,
) -> Job:
    """Options win over a manifest's columns. A text that is given implies `reading`."""
    return replace(
        job,
        task=task or (None if text else job.task),
        text=text or job.text,
        language=language or job.language,
        subject=subject or job.subject,
        first_language=first_language or job.first_language,
    )
