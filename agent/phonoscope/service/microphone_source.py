"""The microphone as the agent's source. It is closed whenever the agent may not listen, and
alarms and spoken checks are sounded while the audio loop goes on."""

import logging
import math
import threading
import time
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from phonoscope.audio.devices import BLOCK_S, DOZE_BLOCKS
from phonoscope.audio.microphone import Block, Microphone
from phonoscope.audio.speaker import Speaker
from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.device import mute
from phonoscope.device.button import Button, Press
from phonoscope.features.segments import Segment
from phonoscope.home import Announcement, HomeMonitor, Moment
from phonoscope.home.episodes import own_alerts
from phonoscope.messages.protocol import NOBODY_ENROLLED, Listening, Muted, Refusal, Request
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.endpointing import is_fluent
from phonoscope.service.remote import Inbox, RefusedError
from phonoscope.service.stream import Spoken, UtteranceStream
from phonoscope.service.write_buffer import WriteBuffer
from phonoscope.store import Store, exam_markers
from phonoscope.store.consent import Erasures, enrolment_names

if TYPE_CHECKING:
    from phonoscope.service.enrolment import EnrolmentSession
    from phonoscope.service.examiner import Examiner

log = logging.getLogger(__name__)

# These are chosen by hand, for the reasons given.
_ALARM_HZ = (880, 660) * 3  # two tones that a small loudspeaker can play
_ECHO_S = 0.4  # about the reverberation time of a furnished room
_READ_S = 0.3  # a little longer than a block
_DOZE_S = DOZE_BLOCKS * BLOCK_S + 0.1  # the driver's next blocks are then waiting
_BUSY_S = 0.1  # requests are still answered promptly during an exam
_TICK_S = 1.0  # the home monitor's timers need nothing finer


class Announcer:
    def __init__(self, speaker: Speaker) -> None:
        self.speaker = speaker
        self.quiet_from_s = -math.inf
        """On `time.monotonic`. What was captured before it may hold the device's own voice."""
        self._cancel = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def is_busy(self) -> bool:
        return self.quiet_from_s == math.inf

    def say(self, announcement: Announcement) -> None:
        self.quiet_from_s = math.inf
        self._cancel.clear()
        self._thread = threading.Thread(target=self._play, args=(announcement,), daemon=True)
        self._thread.start()

    def _play(self, announcement: Announcement) -> None:
        try:
            if announcement.alarm:
                self.speaker.tones(_ALARM_HZ)
            self.speaker.speak(announcement.text, cancel=self._cancel)
        finally:
            self.quiet_from_s = time.monotonic() + _ECHO_S

    def hush(self) -> None:
        self._cancel.set()
        if self._thread:
            self._thread.join(3)


class MicrophoneSource:
    def __init__(
        self,
        config: Config,
        store: Store,
        analyzer: Analyzer,
        home: HomeMonitor,
        buffer: WriteBuffer,
        inbox: Inbox,
    ) -> None:
        self._config, self._state_dir, self._analyzer = config, store.state_dir, analyzer
        self._store = store
        self._home, self._buffer, self._inbox = home, buffer, inbox
        self.microphone = Microphone(config.audio, rate=analyzer.rate)
        self.announcer = Announcer(Speaker(config.audio))
        self.examiner: Examiner | None = None
        """The running exam, or the last one."""
        self._exam_consent: tuple[Erasures, bool] | None = None
        """Until the exam is over: the erasures since it began, and whether the device listened."""
        self.enrolment: EnrolmentSession | None = None
        """The running enrolment, or the last one."""
        self.is_lent = False
        self._checks_markers = True
        self._button = Button(config.exam.button) if config.exam.button else None
        self._speaks_outcome = False
        self._stream = UtteranceStream(analyzer.extractor, measures=False)
        self._name: str | None = None
        self._heard_until_s = self._ticked_s = 0.0

    @property
    def is_examining(self) -> bool:
        return self.examiner is not None and self.examiner.is_running

    @property
    def exam_id(self) -> str | None:
        """Of the running exam, until its summary has been collected."""
        return self.examiner.exam_id if self.examiner and self._exam_consent else None

    @property
    def enrolment_id(self) -> str | None:
        return self.enrolment.id if self.enrolment and self.enrolment.is_running else None

    @property
    def state(self) -> Listening:
        status = self.microphone.status
        if status.fault:
            return "fault"
        if status.is_open:
            return "exam" if self.is_examining else "lent" if self.enrolment_id else "listening"
        return "muted" if mute.muted(self._state_dir) else "lent" if self.is_lent else "waiting"

    @property
    def faults(self) -> list[Reason]:
        fault, speaker = self.microphone.status.fault, self.announcer.speaker.fault
        texts = {
            ReasonCode.MICROPHONE: fault.text if fault else None,
            ReasonCode.SPEAKER: speaker,
            ReasonCode.BUTTON: self._button.fault if self._button else None,
        }
        return [Reason(code=code, text=text) for code, text in texts.items() if text]

    def settle(self) -> None:
        """Opens or closes the microphone, as the mute and the enrolment now require."""
        allowed = not (mute.muted(self._state_dir) or self.is_lent)
        if allowed and (self._home.listening or self.is_examining or self.enrolment_id):
            self.microphone.open()
        elif self.microphone.status.is_open:
            self._stop_listening()

    def _stop_listening(self) -> None:
        if self.examiner:
            self.examiner.stop()
            self._collect_exam()
        if self.enrolment:
            self.enrolment.cancel("the microphone was closed")
        self.microphone.close()
        self._judge_the_rest()

    def _collect_exam(self) -> None:
        """Keeps what an exam has made so far, unless consent was withdrawn meanwhile."""
        if not (self.examiner and self._exam_consent):
            return
        is_over = not self.examiner.is_running
        erasures, was_listening = self._exam_consent
        self._home.refresh()
        if erasures.include(self.examiner.subject):
            self.examiner.abandon()
        elif was_listening and not self._home.listening:
            # It may be of the last enrolled person, or of a patient whose results must stay.
            self.examiner.abandon()
            exam_markers.remove(self._store, self.examiner.exam_id)
            if is_over:
                log.warning(
                    "the exam %s was ended, as nobody is enrolled any more; what it had stored "
                    "stays under its own subject id, until that is erased too",
                    self.examiner.exam_id,
                )
        self._buffer.take(self.examiner.take_messages())
        if is_over:
            self._exam_consent, self._checks_markers = None, True
            if self._speaks_outcome and self.examiner.handover:
                self._say(self.examiner.handover)

    def _conclude_unfinished_exams(self) -> None:
        """Only while all is stored, since a summary that still waits would seem to be missing."""
        if self._checks_markers and not (self._exam_consent or self._buffer.held):
            if markers := exam_markers.abandoned(self._store):
                from phonoscope.exam.unfinished import conclusions

                self._buffer.take(conclusions(self._store, markers))
            self._checks_markers = bool(self._buffer.held)

    def _say(self, text: str) -> None:
        self.announcer.hush()
        self._stream.forget()
        self.announcer.say(Announcement(text))

    def _on_button(self, press: Press) -> None:
        """A press starts an exam. Holding it stops one, or else acknowledges exams' alerts."""
        if self.examiner and self.is_examining:
            if press == "hold":
                self.examiner.stop()
        elif press == "hold":
            alerts = [a for a in own_alerts(self._store) if (a.kind, a.state) == ("exam", "open")]
            for alert in alerts:
                self._buffer.take(self._home.acknowledge(alert.episode, Moment.now()))
            self._say("Alert acknowledged." if alerts else "Press briefly to start an exam.")
        else:
            try:
                self.start_exam(Request(), "local")
                self._speaks_outcome = True
            except PhonoscopeError as error:
                log.warning("the button started no exam: %s", error)
                self._say(f"The exam cannot start: {str(error).partition(';')[0]}.")

    def _judge_the_rest(self) -> None:
        self._pass_on(self._stream.finish())
        self._buffer.take(self._home.finish(Moment.now()))

    def close(self) -> None:
        try:
            self._stop_listening()
        finally:
            self.microphone.close()
            self.announcer.hush()
            if self._button:
                self._button.close()

    def step(self) -> bool:
        """About a block's worth of work. Always True, since a room has no end."""
        examining = self.is_examining  # asked first, so that an exam's last message is not missed
        self._collect_exam()
        self._conclude_unfinished_exams()
        if examining or self.is_lent:  # the models, or the room, are in use
            time.sleep(_BUSY_S)
        elif self.enrolment and self.enrolment_id:
            self._buffer.take(self.enrolment.listen(self.announcer.quiet_from_s))
            self._home.refresh()
        else:
            self._listen()
        for press in self._button.read()[:1] if self._button else ():  # more are a shaking hand's
            self._on_button(press)
        self.settle()
        return True

    def _next_block(self) -> Block | None:
        """In a quiet room, waking costs more than listening does, so blocks are left to pile up."""
        waited_s = time.monotonic() - self._heard_until_s
        if self._stream.is_open or self._heard_until_s < self.announcer.quiet_from_s:
            return self.microphone.read(_READ_S)
        self._inbox.wait(_DOZE_S - waited_s)
        return self.microphone.read(_READ_S, joined=True)

    def _listen(self) -> None:
        block = self._next_block()
        now = Moment.now()
        if block is None:
            if now.steady_s - self._heard_until_s > _TICK_S and self.microphone.status.fault:
                self._pass_on(self._stream.finish())  # the last words before a fault still count
        else:
            # HomeMonitor's waits run on the audio's time, or a backlog would pass for no answer.
            now = Moment(block.time, block.monotonic_s, now.trusted)
            self._heard_until_s = now.steady_s + len(block.samples) / self.microphone.rate
            self._name = self.microphone.status.name or self._name
            if block.monotonic_s >= self.announcer.quiet_from_s:
                self._push(block, now)
        if abs(now.steady_s - self._ticked_s) >= _TICK_S:
            self._ticked_s = now.steady_s
            self._buffer.take(self._home.tick(now))
        if not self.announcer.is_busy and (announcement := self._home.announcement()):
            self._stream.forget()  # begun before the question, so it is no answer to it
            self.announcer.say(announcement)

    def _push(self, block: Block, now: Moment) -> None:
        enrolled = self._home.enrolled
        # A baseline was made of whole utterances, so a monitored home keeps the long pause.
        ends_early = None if enrolled else partial(is_fluent, self._analyzer)
        self._pass_on(
            self._stream.push(
                block.samples, now, lost_s=block.lost_s, hurried=enrolled, ends_early=ends_early
            )
        )

    def _pass_on(self, heard: Iterable[Spoken[Segment]]) -> None:
        for spoken in heard:
            messages = self._home.hear(
                spoken.utterance, spoken.start, microphone=self._name, lost_s=spoken.lost_s
            )
            self._buffer.take(messages)

    def _refuse_if_busy(self) -> None:
        mute.refuse_if_muted(self._state_dir)
        if self.is_examining or self.is_lent or self.enrolment_id:
            text = "an exam or an enrolment is going on; wait for it to end"
            raise RefusedError(Refusal.BUSY, text)
        self._collect_exam()

    def lend(self) -> None:
        self._refuse_if_busy()
        self.is_lent = True
        self.announcer.hush()
        self.settle()

    def take_back(self) -> None:
        """The borrower may have been killed in the middle of an exam."""
        self.is_lent, self._checks_markers = False, True

    def _has_had(self, exam: str) -> bool:
        is_last = self.examiner and self.examiner.exam_id == exam and self.examiner.progress
        return bool(is_last or next(self._store.messages(exam=exam, limit=1), None))

    def start_exam(self, request: Request, origin: Muted) -> str:
        """Returns the exam's id."""
        from phonoscope.service.examiner import Examiner  # most agents never run one

        if request.exam and self._has_had(request.exam):
            return request.exam
        self._refuse_if_busy()
        self._home.refresh()
        if origin == "remote" and not self._home.listening:
            raise PhonoscopeError(NOBODY_ENROLLED)
        examiner = Examiner(self._config, self._analyzer, self.microphone, request)
        self.announcer.hush()
        self._judge_the_rest()
        self.microphone.open()
        self.examiner, self._exam_consent = examiner, (Erasures(self._store), self._home.listening)
        self._speaks_outcome = False
        examiner.start()
        marker = exam_markers.Marker(
            exam=examiner.exam_id,
            subject=examiner.subject,
            protocol=examiner.protocol.name,
            bundle=self._analyzer.bundle.id,
            norms=self._analyzer.norms.id,
            last_known_well=request.last_known_well,
        )
        exam_markers.save(self._store, marker)
        return examiner.exam_id

    def start_enrolment(self, request: Request) -> None:
        from phonoscope.home.enrolling import INSTRUCTION
        from phonoscope.service.enrolment import EnrolmentSession

        ids = [id for _, id in enrolment_names(self._store)]
        if request.enrolment in ([*ids, self.enrolment.id] if self.enrolment else ids):
            return
        session = EnrolmentSession(
            self._config, self._store, self._analyzer, self.microphone, request
        )
        self._refuse_if_busy()
        self._judge_the_rest()
        self.enrolment = session
        self.microphone.open()
        self._say(f"Enrolment begins. {INSTRUCTION}")  # so that nobody is recorded unawares

    def stop(self, request: Request) -> None:
        """Only what the request names, so that a repeat cannot end what began after it."""
        if not (request.exam or request.enrolment):
            raise PhonoscopeError("say what to stop, with `exam` or `enrolment`")
        if self.examiner and request.exam and request.exam == self.exam_id:
            self.examiner.call_off()
        if self.enrolment and request.enrolment == self.enrolment.id:
            self.enrolment.cancel("it was stopped")
            self.announcer.hush()
