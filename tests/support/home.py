"""A home under a clock that the test moves, with the real models and a real store."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from phonoscope.audio.files import read
from phonoscope.config import HomeConfig
from phonoscope.device.clock import DAY_S, HOUR_S
from phonoscope.home import HomeMonitor, Moment
from phonoscope.home.enrolling import Enroller
from phonoscope.home.records import Consent, save_enrolment
from phonoscope.messages import Alert
from phonoscope.messages.result import Result
from phonoscope.store import Store
from support.data import CLEAR
from support.voices import join, spoken

SUBJECT = "ada"
NOON = datetime(2027, 3, 1, 12).astimezone().astimezone(UTC)


class Speech:
    """The bundled voice, and a man who visits."""

    def __init__(self, analyzer):
        self.extractor = analyzer.extractor
        self.audio = read(CLEAR, rate=analyzer.rate)
        self.visitor_audio = join(*[spoken("man", "sentence"), 0.3, spoken("man", "words")] * 2)
        self.usual, self.visitor = self.of(self.audio), self.of(self.visitor_audio)
        self.word = self.of(self.audio[: 2 * analyzer.rate])

    def of(self, samples):
        return list(self.extractor.utterances([samples]))

    def altered(self, pace=1.0, clarity_db=0.0):
        """The usual speech with other measures, so that a test of logic has exact ones."""

        def alter(evidence):
            timing, quality = evidence.timing, evidence.quality
            return replace(
                evidence,
                timing=replace(timing, articulation_s=timing.articulation_s / pace),
                quality=replace(
                    quality, clarity_db=quality.clarity_db + clarity_db * quality.frames
                ),
            )

        return [replace(each, evidence=alter(each.evidence)) for each in self.usual]


class House:
    def __init__(self, analyzer, folder):
        self.analyzer, self.store = analyzer, Store(folder)
        self.time, self.trusted, self.microphone = NOON, True, "usb"
        self.messages, self.said = [], []
        self.restart()

    def restart(self, *, subject=None, **settings):
        """As after a power cut: nothing is saved first, and the steady clock starts again."""
        self.steady_s = 5.0
        self.home = HomeMonitor(self.analyzer, self.store, HomeConfig(**settings), subject=subject)

    @property
    def now(self):
        return Moment(self.time, self.steady_s, self.trusted)

    def enrolment_of(self, utterances, subject=SUBJECT):
        enroller = Enroller(self.analyzer, self.now)
        enroller.hear(utterances * 3)
        consent = Consent(statement="", given_by=subject, time=self.time)
        return enroller.finish(subject, consent, self.microphone)

    def enrol(self, utterances, subject=SUBJECT):
        enrolment = self.enrolment_of(utterances, subject)
        save_enrolment(self.store, enrolment)
        self.wait(0)
        return enrolment

    def keep(self, messages):
        self.messages += map(self.store.add, messages)
        if announcement := self.home.announcement():
            self.said.append(announcement)

    def _pass(self, seconds):
        self.steady_s += seconds
        self.time += timedelta(seconds=seconds)

    def hear(self, utterances, times=1):
        for utterance in utterances * times:
            self._pass(utterance.evidence.duration_s)
            self.keep(self.home.hear(utterance, self.now, microphone=self.microphone))

    def wait(self, seconds, times=1):
        for _ in range(times):
            self._pass(seconds)
            self.keep(self.home.tick(self.now))

    def live_a_day(self, utterances):
        for _ in range(3):
            self.hear(utterances)
            self.wait(DAY_S / 3)

    def wait_hours(self, hours):
        self.wait(HOUR_S, hours)

    def acknowledge(self, episode=None):
        self.keep(self.home.acknowledge(episode, self.now))

    @property
    def open_alerts(self):
        """As the running monitor has them."""
        return len(self.home._episodes.open)

    @property
    def results(self):
        return [message for message in self.messages if isinstance(message, Result)]

    @property
    def alerts(self):
        """New ones: neither reminders nor acknowledgements."""
        alerts = (message for message in self.messages if isinstance(message, Alert))
        return [alert for alert in alerts if not alert.reminder and alert.state == "open"]

    @property
    def reminders(self):
        alerts = (message for message in self.messages if isinstance(message, Alert))
        return [alert for alert in alerts if alert.reminder and alert.state == "open"]


def codes(message):
    return [reason.code for reason in message.reasons]


@pytest.fixture(scope="session")
def speech(analyzer):
    return Speech(analyzer)


@pytest.fixture
def empty_house(analyzer, tmp_path):
    house = House(analyzer, tmp_path / "state")
    with house.store:
        yield house


@pytest.fixture
def house(empty_house, speech):
    empty_house.enrol(speech.usual)
    return empty_house
