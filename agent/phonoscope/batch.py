"""Many recordings, on every core, with the results in order."""

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import TypeVar

from msgspec.structs import replace

from phonoscope.config import AnalysisConfig
from phonoscope.core import PhonoscopeError
from phonoscope.jobs import Job
from phonoscope.messages.result import Result, Voice
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.pooling import VoicePools, either
from phonoscope.pipeline.recordings import Recording, source_name
from phonoscope.pipeline.tasks import CONNECTED_TASKS, TASKS, choose_task
from phonoscope.pipeline.voices import HeardVoice
from phonoscope.text.language import place_spoken_language
from phonoscope.verdict.dysphonia import with_vowels
from phonoscope.verdict.healthy_ranges import read_person, with_ranges

T = TypeVar("T")
_JOBS_A_TASK = 4  # chosen by hand: fewer messages between processes, in a long batch
_BYTES_WORTH_WORKERS = 8_000_000  # starting them costs about as much as analysing this


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    """One line, which names the file and the cause."""
    job: Job


Outcome = Result | Failure


def _labelled(analyzer: Analyzer, result: Result, job: Job) -> Result:
    person = read_person(job.sex or analyzer.config.sex, job.age or analyzer.config.age)
    result = with_ranges(result, person, analyzer.screener.voice_norms)
    return replace(result, subject=job.subject, session=job.session)


def _asked(analyze: Callable[..., T], job: Job) -> T:
    return analyze(
        job.path,
        task=choose_task(job.task, job.text),
        text=job.text,
        language=job.language,
        first_language=job.first_language,
        excerpt=job.excerpt,
    )


def _result(analyzer: Analyzer, job: Job) -> Result:
    return _labelled(analyzer, _asked(analyzer.analyze_file, job), job)


def _results(analyzer: Analyzer, job: Job) -> list[Result]:
    return [_labelled(analyzer, result, job) for result in _asked(analyzer.analyze_voices, job)]


def _voices(analyzer: Analyzer, job: Job) -> list[HeardVoice] | None:
    """None for a task without words."""
    task = choose_task(job.task, job.text)
    if TASKS[task].measure:
        return None
    words = analyzer.prompt_words(task, job.text, job.language)
    recording = Recording.of_file(job.path, analyzer.rate, job.excerpt)

    def hear(part: Recording) -> Iterator[HeardVoice]:
        return map(part.voice_in_file, analyzer.voices(part.blocks(), words, task, job.language))

    apart = chain.from_iterable(map(hear, recording.apart()))
    return [each for each in apart if each.evidence.speech_s or each.turns] or list(hear(recording))


def _to_pool(analyzer: Analyzer, job: Job) -> list[HeardVoice] | Voice | None:
    is_vowel = choose_task(job.task, job.text) == "vowel"
    return _result(analyzer, job).voice if is_vowel else _voices(analyzer, job)


def _connected_voices(analyzer: Analyzer, job: Job) -> list[HeardVoice] | None:
    return _voices(analyzer, job) if choose_task(job.task, job.text) in CONNECTED_TASKS else None


def _attempt(work: Callable[[Analyzer, Job], T], analyzer: Analyzer, job: Job) -> T | Failure:
    try:
        if job.path.is_dir():
            os.scandir(job.path).close()  # says so if the folder cannot be read
            raise PhonoscopeError("the folder holds no audio file")
        return work(analyzer, job)
    except (PhonoscopeError, OSError) as error:
        cause = (isinstance(error, OSError) and error.strerror) or str(error)
        return Failure(cause if job.path.name in cause else f"{job.path}: {cause}", job)
    except Exception as error:  # one file must not cost the results of all after it
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return Failure(f"{job.path}: its analysis failed ({cause})", job)


_worker_analyzer = cache(Analyzer)


def _start_worker() -> None:
    """It leaves Ctrl-C to its parent, and ends with it, where it would wait for work for ever."""
    from multiprocessing import parent_process

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()


def _in_worker(
    work: Callable[[Analyzer, Job], T], config: AnalysisConfig, jobs: Sequence[Job]
) -> list[T | Failure]:
    return [_attempt(work, _worker_analyzer(config), job) for job in jobs]


def _cores_for(jobs: Sequence[Job]) -> int:
    size = sum(job.path.stat().st_size for job in jobs if os.path.isfile(job.path))  # noqa: PTH113
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, len(jobs)) if size > _BYTES_WORTH_WORKERS or len(jobs) > 50 else 1


def _map(
    work: Callable[[Analyzer, Job], T], analyzer: Analyzer, jobs: Sequence[Job], workers: int | None
) -> Iterator[T | Failure]:
    workers = workers or _cores_for(jobs)
    if workers <= 1:
        yield from map(partial(_attempt, work, analyzer), jobs)
        return
    from concurrent.futures.process import BrokenProcessPool  # slow to import

    done, is_alone = 0, False
    while done < len(jobs):
        # After a worker has died, the next job runs alone, which shows whether it was the cause.
        some = jobs[done : done + 1] if is_alone else jobs[done:]
        try:
            for outcome in _in_pool(work, analyzer.config, some, workers):
                done += 1
                yield outcome
            is_alone = False
        except BrokenProcessPool:
            if is_alone:
                job = jobs[done]
                yield Failure(f"{job.path}: its analysis crashed, or ran out of memory", job)
                done += 1
            is_alone = not is_alone


def _in_pool(
    work: Callable[[Analyzer, Job], T], config: AnalysisConfig, jobs: Sequence[Job], workers: int
) -> Iterator[T | Failure]:
    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    size = _JOBS_A_TASK if len(jobs) > 8 * workers * _JOBS_A_TASK else 1
    context = multiprocessing.get_context("spawn")  # a fork would copy LiteRT's and rich's threads
    pool = ProcessPoolExecutor(workers, context, _start_worker)
    try:
        # A bounded lead keeps memory flat when the reader is slower than the workers.
        pending: deque[Future[list[T | Failure]]] = deque()
        for start in range(0, len(jobs), size):
            pending.append(pool.submit(_in_worker, work, config, jobs[start : start + size]))
            if len(pending) > 16 * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def analyze_each(
    analyzer: Analyzer, jobs: Sequence[Job], *, workers: int | None = None
) -> Iterator[Result | Failure]:
    """One outcome for each job. With more than one worker, call it under a `__main__` guard."""
    return _map(_result, analyzer, jobs, workers)


def analyze_by_voice(
    analyzer: Analyzer, jobs: Sequence[Job], *, workers: int | None = None
) -> Iterator[list[Result] | Failure]:
    """As `analyze_each`, with a result for each voice of a job."""
    return _map(_results, analyzer, jobs, workers)


def gather_each(
    analyzer: Analyzer, jobs: Sequence[Job], *, workers: int | None = None
) -> Iterator[list[HeardVoice] | Failure | None]:
    """The voices in each job, or None for one that is not connected speech."""
    return _map(_connected_voices, analyzer, jobs, workers)


def speaker_groups(jobs: Iterable[Job]) -> list[list[Job]]:
    """Never across sessions, where a change would be averaged away, nor across languages."""
    groups: dict[tuple[str | None, ...], list[Job]] = {}
    for job in jobs:
        if job.subject is None:
            raise PhonoscopeError(
                f"{job.path} has no speaker to pool by; give a manifest with a 'speaker' column, "
                "or --subject"
            )
        groups.setdefault((job.subject, job.session), []).append(job)
    split: list[list[Job]] = []
    for group in groups.values():
        codes = [place_spoken_language(job.language) for job in group]
        usual = next(filter(None, codes), None)
        by_language: dict[str | None, list[Job]] = {}
        for job, code in zip(group, codes, strict=True):
            by_language.setdefault(code or usual, []).append(job)
        split += by_language.values()
    return split


def analyze_pooled(
    analyzer: Analyzer, groups: Sequence[Sequence[Job]], *, workers: int | None = None
) -> Iterator[Outcome]:
    """One result for each of `speaker_groups`, after the failures of its files."""
    return chain.from_iterable(analyze_groups(analyzer, groups, workers=workers))


def analyze_groups(
    analyzer: Analyzer,
    groups: Sequence[Sequence[Job]],
    *,
    workers: int | None = None,
    on_file: Callable[[], object] = lambda: None,
) -> Iterator[list[Outcome]]:
    """As `analyze_pooled`, with each group's outcomes together."""
    outcomes = _map(_to_pool, analyzer, [job for group in groups for job in group], workers)
    for group in groups:
        pools = VoicePools(analyzer.screener, analyzer.speaker_encoder)
        words = VoicePools(analyzer.screener, analyzer.speaker_encoder, of_words=True)
        vowels = []
        found: list[Outcome] = []
        for job in group:
            outcome = next(outcomes)
            on_file()
            if isinstance(outcome, Failure):
                found.append(outcome)
            elif isinstance(outcome, Voice):
                vowels.append(outcome)
            elif outcome is not None:
                own = words if choose_task(job.task, job.text) == "word" else pools
                own.add(source_name(job.path), outcome, job.text)
        if len(found) < len(group):
            languages = [job.language for job in group if job.language]
            language = next(filter(place_spoken_language, languages), next(iter(languages), None))
            first = "; ".join(dict.fromkeys(filter(None, (job.first_language for job in group))))
            result = either(
                pools.result(language=language, first_language=first),
                words.result(language=language, first_language=first),
            )
            # Vowels tell of the voice, and never of the verdict.
            voice = with_vowels(result.voice, vowels, analyzer.screener.voice_norms)
            subject, session = group[0].subject, group[0].session
            found.append(replace(result, voice=voice, subject=subject, session=session))
        yield found
