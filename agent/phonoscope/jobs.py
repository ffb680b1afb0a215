"""What to analyse: files, folders and manifests as a list of jobs."""

import mimetypes
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from phonoscope.audio.excerpt import WHOLE, Excerpt
from phonoscope.audio.files import SUFFIXES, read_blocks
from phonoscope.audio.manifest import Row


@dataclass(frozen=True, slots=True)
class Job:
    path: Path
    task: str | None = None
    text: str | None = None
    language: str | None = None
    subject: str | None = None
    session: str | None = None
    first_language: str | None = None
    sex: str | None = None
    age: str | None = None
    excerpt: Excerpt = WHOLE
    line: int | None = None
    """In its manifest."""


def has_audio_name(path: Path) -> bool:
    # macOS leaves a hidden "._name.wav" beside each file that it copies.
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".")


def _holds_audio(path: Path) -> bool:
    """By its content, unless it is hidden or its name says that it is a text or a picture."""
    kind = mimetypes.guess_type(path.name)[0] or ""
    if path.name.startswith(".") or kind.startswith(("text/", "image/")):
        return False
    with suppress(Exception):  # a decoder may fail in any way on what is not audio
        return next(read_blocks(path, rate=16_000, block_s=0.1), None) is not None
    return False


def files_under(folder: Path) -> list[Path]:
    """At any depth, through links, each folder once. A folder that cannot be read is listed too."""
    found: list[Path] = []
    unreadable: list[OSError] = []
    seen: set[str] = set()
    roots = [folder]
    for root in roots:  # links wait their turn, so that a folder goes by its own name
        walk = os.walk(root, onerror=unreadable.append)
        for parent, folders, names in walk:
            if (real := os.path.realpath(parent)) in seen:
                folders.clear()
                continue
            seen.add(real)
            found += [Path(parent, name) for name in names]
            roots += filter(os.path.islink, (Path(parent, name) for name in sorted(folders)))
    return sorted([*found, *(Path(error.filename) for error in unreadable)])


def path_jobs(paths: Iterable[Path]) -> tuple[list[Job], list[Path]]:
    """The jobs, and the files in folders that are hidden or not audio.

    What cannot be read, such as a broken link or a folder without audio, is a job that will fail.
    """
    jobs, others = [], []
    for path in paths:
        chosen = []
        for file in files_under(path) if os.path.isdir(path) else []:  # noqa: PTH112
            is_readable = os.path.isfile(file) and os.access(file, os.R_OK)  # noqa: PTH113
            if has_audio_name(file) or not is_readable or _holds_audio(file):
                chosen.append(file)
            else:
                others.append(file)
        jobs += [Job(each) for each in chosen or [path]]
    return jobs, others


def row_job(row: Row) -> Job:
    """It never reads `group`, so a label cannot reach a verdict."""
    return Job(
        row.path,
        task=row.get("task"),
        text=row.get("text"),
        language=row.get("language"),
        subject=row.get("speaker"),
        session=row.get("session"),
        first_language=row.get("first_language"),
        sex=row.get("sex"),
        age=row.get("age"),
        excerpt=row.excerpt,
        line=row.line,
    )


def _given(options: Job | Excerpt) -> dict[str, Any]:
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    return {name: value for name, value in values.items() if value not in (None, "")}


def override(job: Job, options: Job) -> Job:
    """What `options` gives, but for its path, wins. A text that is given implies `reading`."""
    limits = _given(options.excerpt)
    excerpt = replace(job.excerpt, **limits) if limits else job.excerpt
    untasked = replace(job, task=None) if options.text else job
    given = _given(options)
    given.update(path=job.path, excerpt=excerpt)
    return replace(untasked, **given)
