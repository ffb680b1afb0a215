"""A file as the agent's source, through the same path as the microphone but at full speed."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace as with_fields

from msgspec.structs import replace

from phonoscope.core.arrays import Floats
from phonoscope.home import HomeMonitor, Moment
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.utterance import Utterance
from phonoscope.messages import Message
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Result, Screening
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.service.stream import Spoken, UtteranceStream
from phonoscope.service.write_buffer import WriteBuffer

log = logging.getLogger(__name__)

BLOCK_S = 1.0  # chosen by hand: requests are answered between two blocks
_SOURCE = "input"  # a file's name may identify someone
_SUBJECT_NOT_HEARD = Reason(
    code=ReasonCode.SUBJECT_NOT_HEARD,
    text="The recording has too little speech from an enrolled person, and other voices are not "
    "screened. Record that person for longer, or use `phonoscope analyze`.",
)
_NOT_ENROLLED = Reason(
    code=ReasonCode.NOT_ENROLLED,
    text="This device screens nobody until someone is enrolled. Use `phonoscope enrol`, or "
    "`phonoscope analyze`.",
)


class FileSource:
    def __init__(
        self,
        blocks: Iterator[Floats],
        analyzer: Analyzer,
        home: HomeMonitor,
        buffer: WriteBuffer,
        subject: str | None,
    ) -> None:
        self._blocks, self._analyzer, self._subject = blocks, analyzer, subject
        self._home, self._buffer = home, buffer
        self._stream = UtteranceStream(analyzer.extractor)
        self._position_s = 0.0
        self._heard_speech = self._gave_result = False

    def _now(self) -> Moment:
        """When a file was recorded is not known, so its messages bear the time of the replay."""
        return with_fields(Moment.now(), steady_s=self._position_s)

    def step(self) -> bool:
        """False at the end of the file."""
        block = next(self._blocks, None)
        if block is None:
            self.close()
            if not self._gave_result:
                self._keep([self._no_verdict()])
            return False
        self._pass_on(self._stream.push(block, self._now(), hurried=self._home.enrolled))
        self._position_s += len(block) / self._analyzer.rate
        self._keep(self._home.tick(self._now()))
        if announcement := self._home.announcement():
            log.info("the device would now %s", "sound an alert" if announcement.alarm else "speak")
        return True

    def close(self) -> None:
        self._pass_on(self._stream.finish())
        self._keep(self._home.finish(self._now()))

    def _pass_on(self, heard: Iterable[Spoken[Utterance]]) -> None:
        for spoken in heard:
            self._heard_speech = True
            start = with_fields(Moment.now(), steady_s=spoken.start.steady_s)
            self._keep(self._home.hear(spoken.utterance, start))

    def _keep(self, messages: list[Message]) -> None:
        self._gave_result |= any(isinstance(message, Result) for message in messages)
        self._buffer.take(messages)

    def _no_verdict(self) -> Result:
        """It holds no measure, since the speech may be a stranger's."""
        now = self._now()
        blank = self._analyzer.screener.judge(Evidence(duration_s=self._position_s), source=_SOURCE)
        if self._heard_speech:
            reason = _SUBJECT_NOT_HEARD if self._home.listening else _NOT_ENROLLED
            blank = replace(blank, screening=Screening(verdict="inconclusive", reasons=(reason,)))
        subject = self._subject if self._home.listening else None  # it may have been erased
        return replace(blank, subject=subject, time=now.time, clock_trusted=now.trusted)
