"""A study: many recordings screened in one run, into one table, which a later run can finish."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

from phonoscope import batch, jobs
from phonoscope.audio.excerpt import WHOLE, Excerpt
from phonoscope.audio.manifest import read_sheet
from phonoscope.audio.tiers import tier_files
from phonoscope.batch import Failure, Outcome
from phonoscope.core import PhonoscopeError
from phonoscope.jobs import Job
from phonoscope.messages.result import Result
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.verdict.change import Visits

By = Literal["file", "speaker", "voice"]


class Study:
    """What is to be screened. `options` is a job without a path, whose fields win over a row's."""

    def __init__(
        self,
        paths: Sequence[Path],
        manifest: Path | None,
        options: Job,
        *,
        by: By = "file",
        compare: bool = False,
    ) -> None:
        if by not in get_args(By):
            raise PhonoscopeError(f"{by!r} is not one of {', '.join(get_args(By))}")
        self._manifest, self._by, self._compare = manifest, by, compare
        listed, self.not_audio = jobs.path_jobs(paths)
        self._sheet = read_sheet(manifest) if manifest else None
        in_rows = map(jobs.row_job, self._sheet.rows if self._sheet else ())
        self.jobs = [jobs.override(job, options) for job in chain(listed, in_rows)]
        if not self.jobs:
            raise PhonoscopeError(
                "give audio files, a folder or --manifest; or try `phonoscope demo`"
            )
        if options.excerpt.tier_file and len({job.path for job in self.jobs}) > 1:
            raise PhonoscopeError(
                "--tier-file is for one recording; for several, give a 'tier_file' column, or put "
                "each tier's file beside its recording"
            )
        if any(job.excerpt.tier for job in self.jobs):
            used = {file for job in self.jobs for file in tier_files(job.path, job.excerpt)}
            self.not_audio = [path for path in self.not_audio if path not in used]
        if compare:
            _check_comparable(self.jobs, by, from_folder=any(map(os.path.isdir, paths)))
        self._groups: Sequence[Sequence[Job]] = (
            batch.speaker_groups(self.jobs) if by == "speaker" else [(job,) for job in self.jobs]
        )
        self.reused = 0
        """How many recordings an earlier run had screened."""

    def inputs(self) -> Iterator[Path | None]:
        yield self._manifest
        yield from (job.path for job in self.jobs)

    def run(
        self,
        analyzer: Analyzer,
        *,
        csv: Path | None = None,
        workers: int | None = None,
        on_file: Callable[[], object] = lambda: None,
    ) -> Generator[tuple[Sequence[Job], Outcome], None, None]:
        """Each outcome, with the jobs that it is of. `csv` is written when the last is taken."""
        if csv is None:
            fresh = self._screen(analyzer, self._groups, workers, on_file)
            yield from self._each(zip(self._groups, fresh, strict=True))
            return
        from phonoscope.study.journal import Journal, describe_settings, key_of
        from phonoscope.study.table import Table  # slow to import, for a run without a table

        with Journal(csv, self.inputs()) as journal:
            table, settings = Table(self._sheet), describe_settings(analyzer, self._by)
            keys = [key_of(group, settings) for group in self._groups]
            is_done = [key in journal for key in keys]
            to_do = [group for group, done in zip(self._groups, is_done, strict=True) if not done]
            self.reused = len(self.jobs) - sum(map(len, to_do))
            fresh = self._screen(analyzer, to_do, workers, on_file)

            def resumed() -> Iterator[tuple[Sequence[Job], Sequence[Outcome]]]:
                for group, key, done in zip(self._groups, keys, is_done, strict=True):
                    outcomes = journal.read(key) if done else next(fresh)
                    results = [each for each in outcomes if isinstance(each, Result)]
                    if done:
                        for _ in group:
                            on_file()
                    elif len(results) == len(outcomes):  # what failed is tried again
                        journal.add(key, results)
                    yield group, outcomes

            with closing(fresh), journal.writing_table(keys) as write:
                write(table.header())
                for group, outcome in self._each(resumed()):
                    write(table.line(group, outcome))
                    yield group, outcome

    def rows(self, outcomes: Iterable[tuple[Sequence[Job], Outcome]]) -> list[dict[str, Any]]:
        from phonoscope.study.table import Table

        table = Table(self._sheet)
        return [table.row(*each) for each in outcomes]

    def _screen(
        self,
        analyzer: Analyzer,
        groups: Sequence[Sequence[Job]],
        workers: int | None,
        on_file: Callable[[], object],
    ) -> Generator[Sequence[Outcome], None, None]:
        if self._by == "speaker":
            yield from batch.analyze_groups(analyzer, groups, workers=workers, on_file=on_file)
            return
        analyze = batch.analyze_by_voice if self._by == "voice" else batch.analyze_each
        for outcome in analyze(analyzer, [job for (job,) in groups], workers=workers):
            on_file()
            yield outcome if isinstance(outcome, list) else [outcome]

    def _each(
        self, screened: Iterable[tuple[Sequence[Job], Sequence[Outcome]]]
    ) -> Iterator[tuple[Sequence[Job], Outcome]]:
        visits = Visits()
        for group, outcomes in screened:
            for each in outcomes:
                if isinstance(each, Failure):
                    yield [each.job], each
                else:
                    yield group, visits.add(each) if self._compare else each


def _check_comparable(listed: Sequence[Job], by: By, *, from_folder: bool) -> None:
    if by == "voice":
        raise PhonoscopeError("--compare cannot tell which voice is whose; leave out --by voice")
    if from_folder:
        raise PhonoscopeError(
            "--compare cannot tell the order of a folder's visits; name the files, earliest first"
        )
    visits = {
        (job.subject, job.session or (None if by == "speaker" else index))
        for index, job in enumerate(listed)
    }
    if len(visits) == len({subject for subject, _ in visits}):
        raise PhonoscopeError(
            "--compare needs two visits of one speaker: two files, or a manifest with the columns "
            "'speaker' and 'session'"
        )


def analyze_study(
    *paths: str | PathLike[str],
    manifest: str | PathLike[str] | None = None,
    by: By = "file",
    compare: bool = False,
    csv: str | PathLike[str] | None = None,
    excerpt: Excerpt = WHOLE,
    analyzer: Analyzer | None = None,
    workers: int | None = 1,
    **options: str | None,
) -> list[dict[str, Any]]:
    """The rows of `analyze --csv`, for `pandas.DataFrame`. With `csv`, it writes and resumes too.

    `options` are fields of a `Job`, such as `task`. `workers=None` uses every core, and like any
    number above 1 needs a `__main__` guard.
    """
    given = Job(Path(), **options, excerpt=excerpt)  # type: ignore[arg-type]
    listed = Path(manifest) if manifest else None
    study = Study(list(map(Path, paths)), listed, given, by=by, compare=compare)
    table = Path(csv) if csv else None
    with closing(study.run(analyzer or Analyzer(), csv=table, workers=workers)) as outcomes:
        return study.rows(outcomes)
