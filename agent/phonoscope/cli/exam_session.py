"""Joins an exam to the terminal, the microphone, the store and the report."""

import errno
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from phonoscope.audio.microphone import Microphone
from phonoscope.audio.speaker import Speaker
from phonoscope.cli.exam_screen import exam_screen, operator_keys, stopping_on_signals
from phonoscope.cli.summary import print_message, printable
from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.device.local import borrow_microphone
from phonoscope.device.private_file import Kind, check_output
from phonoscope.device.state import state_directory
from phonoscope.exam import Controls, FileTakes, MicrophoneTakes, load_protocol, run_exam
from phonoscope.exam.conduct import fresh_subject, needs_alert
from phonoscope.exam.handover import LastKnownWell
from phonoscope.exam.takes import TakeSource
from phonoscope.exam.unfinished import conclusions
from phonoscope.messages import ExamSummary, Message, Progress
from phonoscope.messages.takes import with_takes_concluded
from phonoscope.mqtt.publisher import Publisher, publishing
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.store import exam_markers
from phonoscope.store.consent import SubjectErasedError
from phonoscope.store.database import StoreError
from phonoscope.store.reports import new_report
from phonoscope.views.report import write_report

_ALERT_TONES_HZ = (988, 740, 988, 740, 988, 740)
_EARLIER_MESSAGES = 2000

Session = tuple[TakeSource, Callable[[Progress], None]]


@contextmanager
def _live(config: Config, analyzer: Analyzer, *, manual: bool) -> Iterator[Session]:
    attended, controls = sys.stdin.isatty(), Controls()
    if manual and not attended:
        raise PhonoscopeError("--manual needs a keyboard; run it in a terminal")
    with ExitStack() as stack:
        stack.enter_context(borrow_microphone(state_directory(config.store)))
        microphone = stack.enter_context(Microphone(config.audio, rate=analyzer.rate))
        if (fault := microphone.status.fault) and fault.code != "silent":
            raise PhonoscopeError(f"the exam cannot start: {fault.text}; or use --input")
        stack.enter_context(stopping_on_signals(controls))
        if attended:
            stack.enter_context(operator_keys(controls))
        takes = MicrophoneTakes(
            microphone, analyzer.extractor, config, controls, attended=attended, manual=manual
        )
        yield takes, stack.enter_context(exam_screen(attended=attended))


def _open_publisher(config: Config, stack: ExitStack, faults: list[Exception]) -> Publisher | None:
    """None where the disk is full or failing, since the exam must go on."""
    try:
        return stack.enter_context(publishing(config))
    except (StoreError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        faults.append(error)
        return None


def _conclude_unfinished_exams(publisher: Publisher) -> None:
    with suppress(StoreError):  # they wait for the next start
        for message in conclusions(publisher.store, exam_markers.abandoned(publisher.store)):
            publisher.publish(message)


def _write_report(
    path: Path | None,
    state_dir: Path,
    summary: ExamSummary,
    messages: Sequence[Message],
    history: Iterable[Message],
) -> None:
    report = path or new_report(state_dir, summary)
    try:
        write_report(report, messages, history=history)
    except PhonoscopeError:
        if not path:
            report.unlink(missing_ok=True)
        raise
    print(f"Report: {printable(str(report))}", file=sys.stderr)


def hold_exam(
    config: Config,
    paths: Sequence[Path],
    *,
    manual: bool,
    set_up_examiner: bool = False,
    examiner: Path | None = None,
    well: LastKnownWell | None = None,
    report: Path | None,
    as_json: bool,
) -> None:
    """`examiner` is a recording that stands for the set-up, in an exam from `paths`."""
    check_output(report, Kind.REPORT, [*paths, *filter(None, [examiner])])
    protocol, analyzer = load_protocol(config.exam.protocol), Analyzer(config.analysis)
    files = FileTakes(paths, protocol, rate=analyzer.rate, examiner=examiner) if paths else None
    prints_later = not files and sys.stdout.isatty()  # the prompts have the terminal
    messages: list[Message] = []
    faults: list[Exception] = []
    unstored: list[Exception] = []

    def emit(message: Message) -> None:
        """A full disk or a closed pipe is reported at the end, and must not stop an urgent exam."""
        try:
            if publisher:
                message = publisher.store.insist(partial(publisher.publish, message))
        except SubjectErasedError:
            raise
        except PhonoscopeError as error:
            unstored.append(error)
        messages.append(message)
        try:
            if not prints_later:
                print_message(message, as_json=as_json)
        except OSError as error:
            faults.append(error)

    with ExitStack() as stack:
        publisher = _open_publisher(config, stack, unstored)
        subject, exam_id = config.subject or fresh_subject(), str(uuid.uuid4())
        hold = partial(
            run_exam,
            subject=subject,
            exam_id=exam_id,
            emit=emit,
            set_up_examiner=set_up_examiner or bool(examiner),
            last_known_well=well,
        )
        if files:
            summary = hold(protocol, files, analyzer)
        else:
            with _live(config, analyzer, manual=manual) as (takes, show):
                if publisher:
                    _conclude_unfinished_exams(publisher)
                    marker = exam_markers.Marker(
                        exam=exam_id,
                        subject=subject,
                        protocol=protocol.name,
                        bundle=analyzer.bundle.id,
                        norms=analyzer.norms.id,
                        last_known_well=well.time if well else None,
                    )
                    stack.enter_context(exam_markers.held(publisher.store, marker))

                def follow(progress: Progress) -> None:
                    """An erasure ends the exam, even while its results wait for the summary."""
                    if publisher and progress.phase == "analysing":
                        publisher.refuse_if_erased(config.subject)
                    show(progress)

                summary = hold(protocol, takes, analyzer, on_progress=follow)
        for message in with_takes_concluded(messages) if prints_later else ():
            print_message(message, as_json=as_json)
        if needs_alert(summary) and not files:
            Speaker(config.audio).tones(_ALERT_TONES_HZ)
        history: Iterable[Message] = ()
        if publisher:
            publisher.refuse_if_erased(summary.subject)
            history = publisher.store.messages(
                subject=summary.subject, newest_first=True, limit=_EARLIER_MESSAGES
            )
        try:
            _write_report(report, state_directory(config.store), summary, messages, history)
        except (PhonoscopeError, OSError) as error:
            faults.append(error)
    if unstored:
        raise PhonoscopeError(
            f"the exam's result stands, but not all of it was stored or published: {unstored[0]}"
        )
    if faults:
        raise faults[0]
