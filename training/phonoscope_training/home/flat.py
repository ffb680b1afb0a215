"""A simulated home: the agent's own monitoring, fed recordings under an injected clock."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from phonoscope.alert import Alert
from phonoscope.analyzer import Analyzer
from phonoscope.care.home import Home, Moment, wording
from phonoscope.care.home.records import Enrolment, save_enrolment
from phonoscope.config.home import HomeConfig
from phonoscope.delivery.store import Store
from phonoscope.hearing import Utterance
from phonoscope.messages import Message
from phonoscope.result import Result

START = Moment(datetime(2027, 1, 1, 9, tzinfo=UTC), 0.0, True)


@dataclass
class Flat:
    home: Home
    store: Store
    elapsed_s: float = 0.0
    speech_s: float = 0.0
    """Of all that was played, whoever spoke it."""
    results: list[Result] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    """Without reminders."""
    checks: int = 0

    @property
    def now(self) -> Moment:
        return Moment(START.time + timedelta(seconds=self.elapsed_s), self.elapsed_s, True)

    def _keep(self, messages: Iterable[Message]) -> None:
        for message in map(self.store.add, messages):
            if isinstance(message, Result):
                self.results.append(message)
            elif isinstance(message, Alert) and not message.reminder:
                self.alerts.append(message)
        said = self.home.announcement()
        self.checks += bool(said and wording.ASK in said.text)

    def play(self, utterances: Iterable[Utterance]) -> None:
        for utterance in utterances:
            self.elapsed_s += utterance.evidence.duration_s
            self.speech_s += utterance.evidence.speech_s
            self._keep(self.home.hear(utterance, self.now))

    def wait(self, seconds: float) -> None:
        self.elapsed_s += seconds
        self._keep(self.home.tick(self.now))

    def finish(self) -> None:
        self._keep(self.home.finish(self.now))


@contextmanager
def flat(analyzer: Analyzer, enrolment: Enrolment) -> Iterator[Flat]:
    """Nobody here lives by the clock, so silence raises no alert."""
    with TemporaryDirectory() as folder, Store(Path(folder)) as store:
        store.database.rows("PRAGMA synchronous = OFF")
        save_enrolment(store, enrolment)
        yield Flat(Home(analyzer, store, HomeConfig(not_heard_hours=24 * 30)), store)
