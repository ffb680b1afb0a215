"""The sound of a staged home, turn by turn, and the agent's own monitoring that listens to it
under an injected clock."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from phonoscope.config import HomeConfig
from phonoscope.core.arrays import Floats
from phonoscope.features.segments import Segment
from phonoscope.home import HomeMonitor, Moment, wording
from phonoscope.home.records import Enrolment, save_enrolment
from phonoscope.messages import Alert, Message
from phonoscope.messages.result import Result
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.service.stream import UtteranceStream
from phonoscope.store import Store
from phonoscope_training.augment import channel, noises, rooms
from phonoscope_training.models.voiceprint.voices import SNR_DB
from phonoscope_training.workspace import RATE, seeded

START = Moment(datetime(2027, 1, 1, 9, tzinfo=UTC), 0.0, True)
TELEVISION_DB = (10.0, 20.0)
_LEVEL = 0.03
_CUT_FRAME, _CUT_WITHIN = RATE // 25, RATE
_ANNOUNCEMENT_S = 5.0


def levelled(samples: Floats) -> Floats:
    return samples / np.float32(np.sqrt(noises.active_power(samples)))


class Tape:
    """Sound that is played a piece at a time, round and round."""

    def __init__(self, samples: Floats, rng: np.random.Generator) -> None:
        self._samples, self._position = samples, int(rng.integers(len(samples)))

    def play(self, length: int) -> Floats:
        first, self._position = self._position, self._position + length
        return self._samples.take(np.arange(first, first + length), mode="wrap")

    def turn(self, seconds: float) -> Floats:
        """About that long, and ending where it is quietest, so as to cut few words."""
        samples = self.play(int(seconds * RATE) + _CUT_WITHIN // 2)
        ending = np.square(samples[-_CUT_WITHIN:]).reshape(-1, _CUT_FRAME).sum(axis=1)
        unplayed = _CUT_WITHIN - int(ending.argmin()) * _CUT_FRAME
        self._position -= unplayed
        return samples[:-unplayed]


@dataclass(frozen=True, slots=True)
class Acoustics:
    """People speak from one place in the room, and the television from another."""

    response: Floats
    programme: Floats
    """As it reaches the microphone."""
    noises: Sequence[Floats]


class Scene:
    """A few minutes with one noise, and the television at one level or off."""

    def __init__(
        self, room: Acoustics, rng: np.random.Generator, *, television: bool, gated: bool = False
    ) -> None:
        self._room, self._gate_seed = room, int(rng.integers(2**32)) if gated else None
        noise = room.noises[int(rng.integers(len(room.noises)))]
        self._behind = [(Tape(noise, rng), 10 ** (-rng.uniform(*SNR_DB) / 20) / noise.std())]
        if television:
            gain = 10 ** (-rng.uniform(*TELEVISION_DB) / 20)
            self._behind.append((Tape(room.programme, rng), gain))

    def sound(self, speech: Floats | None, pause_s: float) -> Floats:
        """A turn, if any, and the pause after it."""
        samples = np.zeros(int(pause_s * RATE), np.float32)
        if speech is not None:
            samples = levelled(rooms.reverberate(np.append(speech, samples), self._room.response))
        for tape, gain in self._behind:
            samples += np.float32(gain) * tape.play(len(samples))
        if self._gate_seed is not None:  # the same gate for the whole scene
            samples = channel.gate(samples, seeded(self._gate_seed))
        return np.float32(_LEVEL) * samples


@dataclass
class SimulatedHome:
    home: HomeMonitor
    store: Store
    stream: UtteranceStream[Segment]
    elapsed_s: float = 0.0
    results: list[Result] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    """Without reminders."""
    checks: int = 0
    is_asked: bool = False

    @property
    def now(self) -> Moment:
        return Moment(START.time + timedelta(seconds=self.elapsed_s), self.elapsed_s, True)

    def _keep(self, messages: Iterable[Message]) -> None:
        for message in map(self.store.add, messages):
            if isinstance(message, Result):
                self.results.append(message)
            elif isinstance(message, Alert) and not message.reminder and message.state == "open":
                self.alerts.append(message)

    def play(self, samples: Floats) -> None:
        for spoken in self.stream.push(samples, self.now, hurried=True):
            self._keep(self.home.hear(spoken.utterance, spoken.start))
        self.wait(len(samples) / RATE)

    def wait(self, seconds: float) -> None:
        self.elapsed_s += seconds
        self._keep(self.home.tick(self.now))
        if said := self.home.announcement():  # the device is deaf while it speaks
            self.stream.forget()
            self.elapsed_s += _ANNOUNCEMENT_S
            self.checks += wording.ASK in said.text
            self.is_asked |= wording.ASK in said.text or wording.ASK_AGAIN in said.text

    def acknowledge(self) -> None:
        self._keep(self.home.acknowledge(None, self.now))

    def finish(self) -> None:
        for spoken in self.stream.finish():
            self._keep(self.home.hear(spoken.utterance, spoken.start))
        self._keep(self.home.finish(self.now))


@contextmanager
def simulated_home(analyzer: Analyzer, enrolment: Enrolment) -> Iterator[SimulatedHome]:
    """Nobody here lives by the clock, so silence raises no alert."""
    with TemporaryDirectory() as folder, Store(Path(folder), durable=False) as store:
        save_enrolment(store, enrolment)
        home = HomeMonitor(analyzer, store, HomeConfig(not_heard_hours=24 * 30))
        yield SimulatedHome(home, store, UtteranceStream(analyzer.extractor, measures=False))
