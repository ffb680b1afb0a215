"""Carries out requests, from this machine or over MQTT."""

from pathlib import Path

from msgspec.structs import replace

from phonoscope.core import PhonoscopeError
from phonoscope.device import local, mute
from phonoscope.home import HomeMonitor, Moment
from phonoscope.home.episodes import follow_up
from phonoscope.home.records import load_enrolments
from phonoscope.messages import Alert, Message
from phonoscope.messages.protocol import Enrolled, Enrolments, Muted, Refusal, Request, Response
from phonoscope.service.health import HealthReporter
from phonoscope.service.microphone_source import MicrophoneSource
from phonoscope.service.remote import RefusedError, Remote
from phonoscope.service.write_buffer import WriteBuffer
from phonoscope.store import Store
from phonoscope.store.consent import enrolment_names
from phonoscope.store.corrections import move_exam
from phonoscope.store.erasure import erase_from


def _state(alert: Alert) -> object:
    """What a reminder leaves as it was."""
    return alert.kind, alert.urgent, alert.reasons, alert.results


def _write_report(path: Path, messages: list[Message]) -> None:
    from phonoscope.views.report import write_report  # it costs memory, and is rarely needed

    write_report(path, messages)


class RequestHandler:
    def __init__(
        self,
        store: Store,
        home: HomeMonitor,
        buffer: WriteBuffer,
        live: MicrophoneSource | None,
        remote: Remote | None,
        reporter: HealthReporter,
        device: str,
    ) -> None:
        self._store, self._home, self._buffer, self._live = store, home, buffer, live
        self._remote, self._reporter, self._device = remote, reporter, device

    def handle(self, verb: str, request: Request, origin: Muted) -> Response:
        try:
            if request.deadline and self._reporter.has_passed(request.deadline):
                raise RefusedError(Refusal.EXPIRED, "the request came too late, and was dropped")
            return self._carry_out(verb, request, origin)
        except RefusedError as error:
            return replace(error.response, health=self._reporter.health())

    def _carry_out(self, verb: str, request: Request, origin: Muted) -> Response:
        live, reporter = self._live, self._reporter
        match verb:
            case "status":
                self._home.refresh()  # `erase` asks, and must find the microphone closed after it
                if live:
                    live.settle()
                broker = self._remote.address if self._remote and origin == "local" else None
                return Response(
                    health=reporter.health(),
                    progress=reporter.exam_progress(),
                    subject=self._examined(),
                    broker=broker,
                )
            case "mute" | "unmute":
                (mute.mute if verb == "mute" else mute.unmute)(self._store.state_dir, origin)
                self._home.refresh()
                if live:
                    live.settle()
                return Response(health=reporter.health())
            case "replay":
                return self._replay(request)
            case "acknowledge":
                self._acknowledge(request)
            case "move":
                self._move(request)
            case "enrolments":
                return self._enrolments()
            case "withdraw":
                self._withdraw(request)
                return self._enrolments()
            case "enrol" if live:
                live.start_enrolment(request)
                return self._enrolments()
            case "exam" if live:
                exam = live.start_exam(request, origin)
                return Response(exam=exam, health=reporter.health())
            case "stop" if live:
                live.stop(request)
                return Response(health=reporter.health())
            case "exam" | "enrol":
                raise PhonoscopeError("the agent is replaying a file, and has no microphone")
            case local.BORROW if live:
                live.lend()
            case local.GIVE_BACK if live:
                live.take_back()
        return Response()

    def _examined(self) -> str | None:
        live = self._live
        return live.examiner.subject if live and live.examiner and live.is_examining else None

    def _alerts(self, episode: str) -> list[Alert]:
        held = [alert for alert in self._buffer.held_alerts if alert.episode == episode]
        return [*self._store.episode(self._device, episode), *held]

    def _acknowledge(self, request: Request) -> None:
        if request.alert:
            if request.episode is None:
                raise PhonoscopeError("`alert` needs its `episode`")
            if not (alerts := self._alerts(request.episode)):
                raise RefusedError(Refusal.UNKNOWN, "the device has no such alert")
            seen = next((_state(alert) for alert in alerts if alert.id == request.alert), None)
            if alerts[-1].state == "open" and seen != _state(alerts[-1]):
                raise RefusedError(Refusal.CHANGED, "the alert has changed since it was seen")
        self._buffer.take(self._home.acknowledge(request.episode, Moment.now()))

    def _move(self, request: Request) -> None:
        if not (request.exam and (subject := (request.subject or "").strip())):
            raise PhonoscopeError("a move needs `exam` and `subject`")
        if self._buffer.held:
            raise RefusedError(Refusal.BUSY, "the device has results that it could not yet store")
        if not (summary := self._store.exam_summary(self._device, request.exam)):
            raise RefusedError(Refusal.UNKNOWN, "the device has no such exam")
        if summary.subject == subject:
            return
        move_exam(self._store, summary, subject, _write_report)
        # What sounds and repeats an open alert holds its own copy, until a newer one comes.
        alerts = self._alerts(summary.exam)[-1:]
        self._buffer.take(follow_up(a, Moment.now()) for a in alerts if a.state == "open")
        if self._remote:
            self._remote.sender.wake()

    def _is_enrolled(self, subject: str) -> bool:
        return subject in dict(enrolment_names(self._store))

    def _enrolments(self) -> Response:
        from phonoscope.home.enrolling import STATEMENT

        people = tuple(
            Enrolled(subject=subject, given_by=last.consent.given_by, time=last.consent.time)
            for subject in dict(enrolment_names(self._store))
            for last in load_enrolments(self._store, subject)[-1:]
        )
        progress = self._live.enrolment.progress if self._live and self._live.enrolment else None
        if progress and progress.phase == "enrolled" and not self._is_enrolled(progress.subject):
            progress = None  # erased since
        enrolments = Enrolments(statement=STATEMENT, people=people, progress=progress)
        return Response(enrolments=enrolments, health=self._reporter.health())

    def _withdraw(self, request: Request) -> None:
        """Of someone who is not enrolled, it erases nothing."""
        if not (subject := request.subject):
            raise PhonoscopeError("say whose consent is withdrawn, with `subject`")
        live = self._live
        if live and live.enrolment and live.enrolment.subject == subject:
            live.enrolment = None
        if self._is_enrolled(subject):
            erase_from(self._store, subject)
        self._home.refresh()
        if live:
            live.settle()

    def _replay(self, request: Request) -> Response:
        if not self._remote:
            raise PhonoscopeError("the agent has no broker to replay to")
        if request.first is None or request.first > (request.last or request.first):
            raise PhonoscopeError("a replay needs `first`, and `last` may not be below it")
        replayed, positions = self._store.outbox.find_replay(
            self._device, request.stream, request.first, request.last
        )
        self._remote.sender.replay(positions)
        return Response(replayed=replayed)
