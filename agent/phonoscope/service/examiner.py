"""An exam inside the running agent, on a thread of its own so that requests are still answered."""

import logging
import threading
import time
import uuid
from collections import deque

from phonoscope import exam
from phonoscope.audio.microphone import Microphone
from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import Moment
from phonoscope.exam.conduct import exam_alert, fresh_subject, needs_alert
from phonoscope.exam.handover import LastKnownWell
from phonoscope.exam.unfinished import as_stopped
from phonoscope.messages import Alert, ExamSummary, Message, Progress
from phonoscope.messages.protocol import Request
from phonoscope.pipeline.analyzer import Analyzer

log = logging.getLogger(__name__)

_STUCK_S = 45  # chosen by hand: well above any gap between two progress reports
_STOPPING_S = 10  # chosen by hand, within TimeoutStopSec=30 in deploy/phonoscope.service


class Examiner:
    """While it runs, the microphone and the models are its alone."""

    def __init__(
        self, config: Config, analyzer: Analyzer, microphone: Microphone, request: Request
    ) -> None:
        self.protocol = (
            exam.load_protocol(config.exam.protocol)
            if request.protocol is None
            else exam.shipped_protocol(request.protocol)  # a request must not name a file
        )
        self._analyzer, self._microphone = analyzer, microphone
        self.subject = (request.subject or "").strip() or config.subject or fresh_subject()
        self._set_up_examiner = request.set_up_examiner
        well = request.last_known_well
        told_at = Moment(request.sent, Moment.now().steady_s) if request.sent else None
        self._well = LastKnownWell(well, told_at=told_at) if well else None
        self.handover: str | None = None
        """Once the exam is over."""
        self._controls = exam.Controls()
        self._takes = exam.MicrophoneTakes(microphone, analyzer.extractor, config, self._controls)
        self.exam_id = request.exam or str(uuid.uuid4())
        self.progress: Progress | None = None
        self._progress_at = time.monotonic()
        self._failure: str | None = None
        self._messages: deque[Message] = deque()
        self._is_abandoned = self._is_called_off = False
        self._summary: ExamSummary | None = None
        self._thread = threading.Thread(target=self._run, name="exam", daemon=True)

    def start(self) -> None:
        """Returns at the first prompt, so that whoever asked learns if there will be none."""
        self._thread.start()
        while self.is_running and not (self.progress or self.is_stuck):
            self._thread.join(0.02)
        if self._failure:
            raise PhonoscopeError(self._failure)

    def stop(self) -> None:
        self._controls.press("stop")
        self._thread.join(_STOPPING_S)

    def call_off(self) -> None:
        """Stops for a clinician, who is with the person, so that silence needs no alert."""
        self._is_called_off = True
        self._controls.press("stop")

    def abandon(self) -> None:
        """Ends the exam, and gives out nothing more of it."""
        self._is_abandoned = True
        self._controls.press("stop")

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_stuck(self) -> bool:
        return self.is_running and time.monotonic() - self._progress_at > _STUCK_S

    def take_messages(self) -> list[Message]:
        messages = [self._messages.popleft() for _ in range(len(self._messages))]
        return [] if self._is_abandoned else messages

    def _keep(self, message: Message) -> None:
        if isinstance(message, ExamSummary):
            if self._is_called_off:
                message = as_stopped(message, self.protocol, self._well)
            self._summary = message
        elif isinstance(message, Alert) and self._summary:
            if not needs_alert(self._summary):
                return
            message = exam_alert(self._summary)
        self._messages.append(message)

    def _note(self, progress: Progress) -> None:
        self.progress, self._progress_at = progress, time.monotonic()

    def _run(self) -> None:
        try:
            exam.run_exam(
                self.protocol,
                self._takes,
                self._analyzer,
                subject=self.subject,
                exam_id=self.exam_id,
                set_up_examiner=self._set_up_examiner,
                emit=self._keep,
                on_progress=self._note,
                last_known_well=self._well,
            )
            if self._summary and not self._is_abandoned:
                self.handover = self._summary.handover
        except Exception as error:  # its summary says that it was cut short; listening goes on
            self._failure = f"the exam failed: {error}"
            log.error("%s", self._failure)
        finally:
            self._microphone.discard()
