"""An enrolment inside the running agent, a block of audio at a time."""

import time
import uuid

from msgspec.structs import replace

from phonoscope.audio.microphone import Microphone
from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import Moment
from phonoscope.home import enrolling
from phonoscope.home.records import Consent, save_enrolment
from phonoscope.messages import Alert
from phonoscope.messages.protocol import EnrolmentProgress, Request
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.service.stream import UtteranceStream
from phonoscope.store import Store
from phonoscope.store.consent import Erasures, SubjectErasedError
from phonoscope.store.database import StoreDamagedError

_READ_S = 0.3  # a little longer than a block


class EnrolmentSession:
    def __init__(
        self,
        config: Config,
        store: Store,
        analyzer: Analyzer,
        microphone: Microphone,
        request: Request,
    ) -> None:
        self.id = request.enrolment or str(uuid.uuid4())
        self.subject = (request.subject or "").strip()
        given_by, now = " ".join((request.consent or "").split()), Moment.now()
        if not self.subject:
            raise PhonoscopeError("say who is to be enrolled, with `subject`")
        if not enrolling.may_be_name(given_by):
            raise PhonoscopeError("there is no consent without the full name of who agrees")
        if config.subject not in (None, self.subject):
            raise PhonoscopeError(f"this device is set up to monitor only {config.subject}")
        self._consent = Consent(statement=enrolling.STATEMENT, given_by=given_by, time=now.time)
        self._store, self._analyzer, self._microphone = store, analyzer, microphone
        self._erasures, self._ends_s = Erasures(store), now.steady_s + enrolling.PATIENCE_S
        self._stream = UtteranceStream(analyzer.extractor)
        self._enroller = enrolling.Enroller(analyzer, now)
        self.progress = EnrolmentProgress(
            enrolment=self.id,
            subject=self.subject,
            phase="prompting",
            speech_s=0.0,
            wanted_s=enrolling.WANTED_S,
        )

    @property
    def is_running(self) -> bool:
        return self.progress.phase in ("prompting", "recording")

    def cancel(self, cause: str) -> None:
        if self.is_running:
            self._fail(f"nobody was enrolled: {cause}")

    def _fail(self, text: str) -> None:
        notice = f"{text[0].upper()}{text[1:].rstrip('.')}."
        self.progress = replace(self.progress, phase="failed", notices=(notice,))

    def listen(self, quiet_from_s: float) -> list[Alert]:
        """Skips what was captured before `quiet_from_s`. At the end it gives the test alert."""
        block, enroller = self._microphone.read(_READ_S), self._enroller
        if fault := self._microphone.status.fault:
            self.cancel(fault.text)
            return []
        if block and block.monotonic_s >= quiet_from_s:
            start = Moment(block.time, block.monotonic_s)
            heard = self._stream.push(block.samples, start, lost_s=block.lost_s, hurried=True)
            enroller.hear(spoken.utterance for spoken in heard)
            self.progress = replace(
                self.progress,
                phase="recording",
                speech_s=round(min(enroller.heard_s, enrolling.WANTED_S), 1),
                notices=(enroller.fault.text,) if enroller.fault else (),
            )
        if enroller.speech_s < enrolling.WANTED_S and time.monotonic() < self._ends_s:
            return []
        try:
            return [self._save()]
        except StoreDamagedError:
            raise
        except (PhonoscopeError, OSError) as error:
            self._fail(str(error))
            return []

    def _save(self) -> Alert:
        made = self._enroller.finish(self.subject, self._consent, self._microphone.status.name)
        enrolment = replace(made, id=self.id)
        notices = enrolling.cautions(enrolment, self._store, self._analyzer)
        with self._store.transaction():
            if self._erasures.include(self.subject):
                raise SubjectErasedError
            save_enrolment(self._store, enrolment)
        self.progress = replace(self.progress, phase="enrolled", notices=tuple(notices))
        return enrolling.trial_alert(enrolment)
