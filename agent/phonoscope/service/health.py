"""The agent's health: gathered on request, and logged and published when it changes."""

import logging
import secrets
import shutil
import time
from importlib.metadata import version

from msgspec.structs import replace

from phonoscope.config import Config
from phonoscope.device import mute
from phonoscope.device.clock import clock_trusted
from phonoscope.home import HomeMonitor
from phonoscope.messages import Progress, topics
from phonoscope.messages.protocol import Deadline, Health, Listening
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.service.microphone_source import MicrophoneSource
from phonoscope.service.remote import Remote
from phonoscope.service.write_buffer import WriteBuffer
from phonoscope.store import Store
from phonoscope.store.recovery import has_damaged_copy

log = logging.getLogger(__name__)

_LEAST_FREE_BYTES = 1 << 20  # chosen by hand: the size of the store's reserve
_DAMAGED = Reason(
    code=ReasonCode.STORE_DAMAGED,
    text="a damaged database was set aside in the state directory; check the enrolment, and then "
    "move that folder away",
)
_STATE_WORDS: dict[Listening, str] = {
    "muted": "muted: the microphone is closed until `phonoscope unmute`",
    "waiting": "the microphone is closed",
    "exam": "an exam is running",
    "lent": "an enrolment, or another command, has the microphone",
    "file": "replaying the file",
}


class HealthReporter:
    def __init__(
        self,
        config: Config,
        analyzer: Analyzer,
        store: Store,
        home: HomeMonitor,
        buffer: WriteBuffer,
        live: MicrophoneSource | None,
        remote: Remote | None,
        device: str,
    ) -> None:
        self._config, self._analyzer, self._store, self._home = config, analyzer, store, home
        self._buffer, self._live, self._remote, self._device = buffer, live, remote, device
        self._version, self._began = version("phonoscope"), time.monotonic()
        self._run = secrets.token_hex(4)
        self._logged: dict[str, str | None] = {}
        self._progress: Progress | None = None

    def _state(self) -> Listening:
        return self._live.state if self._live else "file"

    def has_passed(self, deadline: Deadline) -> bool:
        return deadline.run != self._run or time.monotonic() - self._began > deadline.uptime_s

    def _under_way(self) -> tuple[str | None, str | None]:
        """The ids of the exam and of the enrolment."""
        return (self._live.exam_id, self._live.enrolment_id) if self._live else (None, None)

    def _disk_fault(self) -> str | None:
        """Said before the first result is refused, since a quiet room may give none for hours."""
        if shutil.disk_usage(self._store.state_dir).free >= _LEAST_FREE_BYTES:
            return None
        return "the disk of the state directory is full, or nearly; free some space"

    def _faults(self, disk: str | None) -> list[Reason]:
        faults = self._live.faults if self._live else []
        texts = {
            ReasonCode.STORE: self._buffer.fault or disk,
            ReasonCode.BROKER: self._remote and self._remote.sender.fault,
        }
        return faults + [Reason(code=code, text=text) for code, text in texts.items() if text]

    def health(self) -> Health:
        store, status = self._store, self._live.microphone.status if self._live else None
        stream, sequence = store.numbering.current(self._device)
        exam, enrolment = self._under_way()
        return Health(
            device=self._device,
            interval_s=self._config.mqtt.health_s,
            version=self._version,
            bundle=self._analyzer.bundle.id,
            norms=self._analyzer.norms.id,
            run=self._run,
            uptime_s=round(time.monotonic() - self._began, 1),
            state=self._state(),
            exam=exam,
            enrolment=enrolment,
            microphone=status.name if status else None,
            muted=mute.muted(store.state_dir),
            lost_s=round(status.lost_s, 2) if status else 0.0,
            outbox=store.outbox.depth(),
            dropped=store.outbox.dropped() + self._buffer.dropped,
            stream=stream,
            sequence=sequence,
            clock_trusted=clock_trusted(),
            enrolled=self._home.enrolled,
            note=self._home.status,
            notices=self._home.notices,
            faults=(
                *self._faults(self._disk_fault()),
                *[_DAMAGED] * has_damaged_copy(store.state_dir),
            ),
        )

    def _log_change(self, key: str, text: str | None, level: int = logging.INFO) -> None:
        if self._logged.get(key) != text:
            self._logged[key] = text
            if text:
                log.log(level, "%s", text)

    def report(self) -> None:
        state, disk = self._state(), self._disk_fault()
        self._log_change("home", self._home.status)
        self._log_change("disk", disk, logging.WARNING)
        if state in _STATE_WORDS:
            self._log_change("state", _STATE_WORDS[state])
        elif self._live and (status := self._live.microphone.status).fault:
            self._log_change("state", status.fault.text, logging.WARNING)
        elif self._live:
            self._log_change("state", f"listening to {self._live.microphone.status.name}")
        if not (remote := self._remote):
            return
        if remote.sender.damage:
            raise remote.sender.damage
        muted = mute.muted(self._store.state_dir)
        condition = (state, self._under_way(), self._faults(disk), muted, self._home.status)
        if remote.report((*condition, clock_trusted())):
            for alert in self._buffer.held_alerts:
                remote.send(alert, "alert")
        progress = self.exam_progress()
        if progress and (progress := replace(progress, level_db=None)) != self._progress:
            self._progress = progress
            remote.send(progress, topics.PROGRESS)

    def exam_progress(self) -> Progress | None:
        return self._live.examiner.progress if self._live and self._live.examiner else None
