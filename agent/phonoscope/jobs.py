"""What to analyse: files, folders and manifests as a list of jobs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from phonoscope.audio.files import SUFFIXES
from phonoscope.errors import PhonoscopeError
from phonoscope.manifest import read_manifest


@dataclass(frozen=True, slots=True)
class Job:
    path: Path
    task: str | None = None
    text: str | None = None
    language: str | None = None
    subject: str | None = None
    session: str | None = None


def _is_audio(path: Path) -> bool:
    # macOS leaves a hidden "._name.wav" beside each file that it copies.
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def path_jobs(paths: Iterable[Path]) -> Iterator[Job]:
    """A folder gives the audio files at any depth in it. An empty one stays, to be reported."""
    for path in paths:
        inside = sorted(filter(_is_audio, path.rglob("*"))) if path.is_dir() else []
        yield from map(Job, inside or [path])


def manifest_jobs(manifest: Path) -> list[Job]:
    """It never reads `group`, so a label cannot reach a verdict."""
    jobs = [
        Job(row.path, *map(row.get, ("task", "text", "language", "speaker", "session")))
        for row in read_manifest(manifest)
    ]
    if not jobs:
        raise PhonoscopeError(f"{manifest}: lists no recording")
    return jobs


def override(
    job: Job, *, task: str | None, text: str | None, language: str | None, subject: str | None
) -> Job:
    """Options win over a manifest's columns. A text that is given implies `reading`."""
    return replace(
        job,
        task=task or (None if text else job.task),
        text=text or job.text,
        language=language or job.language,
        subject=subject or job.subject,
    )
