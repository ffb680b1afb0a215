"""An enrolment at the terminal: consent, a minute of speech, and a test alert."""

import shlex
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from phonoscope.audio.microphone import Microphone
from phonoscope.cli.summary import print_message, printable
from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import Moment
from phonoscope.device.local import borrow_microphone
from phonoscope.device.state import state_directory
from phonoscope.home.enrolling import (
    INSTRUCTION,
    PATIENCE_S,
    STATEMENT,
    WANTED_S,
    Enroller,
    cautions,
    signature,
    trial_alert,
)
from phonoscope.home.records import Consent, Enrolment, save_enrolment
from phonoscope.mqtt.publisher import publishing
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.recordings import unmixed_blocks
from phonoscope.store.recovery import open_for_command


def _say(text: str) -> None:
    print(textwrap.fill(printable(text), 90, break_on_hyphens=False), file=sys.stderr, flush=True)


def _take_consent(name: str | None, now: Moment) -> Consent:
    _say(f"Consent: {STATEMENT}")
    if name is None and sys.stdin.isatty():
        _say(
            "Typing a name is your agreement. To agree, type your full name, or that of whoever "
            "may agree for you. To refuse, press Enter alone:"
        )
        name = sys.stdin.readline()
    return Consent(statement=STATEMENT, given_by=signature(name), time=now.time)


def _listen(config: Config, analyzer: Analyzer, enroller: Enroller) -> str | None:
    """Gives the microphone's name."""
    segmenter, extractor = analyzer.extractor.segmenter(), analyzer.extractor
    with (
        borrow_microphone(state_directory(config.store)),
        Microphone(config.audio, rate=analyzer.rate) as microphone,
    ):
        _say(f"{INSTRUCTION} Ctrl-C stops, and saves nothing.")
        deadline_s, told = time.monotonic() + PATIENCE_S, (0.0, enroller.fault)
        while enroller.speech_s < WANTED_S and time.monotonic() < deadline_s:
            if fault := microphone.status.fault:
                raise PhonoscopeError(f"nobody was enrolled: {fault.text}")
            if block := microphone.read(1.0):
                enroller.hear(filter(None, map(extractor.hear, segmenter.push(block.samples))))
            if enroller.fault and enroller.fault != told[1]:
                _say(enroller.fault.text)
            elif enroller.speech_s != told[0]:
                _say(f"{min(enroller.speech_s, WANTED_S):.0f} of {WANTED_S:.0f} s of speech")
            told = (enroller.speech_s, enroller.fault)
        return microphone.status.name


def _report(enrolment: Enrolment, notes: Sequence[str], *, has_broker: bool) -> None:
    _say(f"Enrolled {enrolment.subject}, with the agreement of {enrolment.consent.given_by}.")
    for note in notes:
        _say(note)
    if not has_broker:
        _say("No broker is set here, so unless the agent has one, alerts only sound on the device.")
    _say("A test alert was raised. A running agent sounds and repeats it until it is acknowledged,")
    _say(f"on the monitor's page or by: phonoscope acknowledge {shlex.quote(enrolment.id)}")


def _has_id(config: Config) -> bool:
    with open_for_command(state_directory(config.store)) as store:
        return bool(config.device_id or store.fact("device"))


def enrol(
    config: Config, subject: str, paths: Sequence[Path], *, consent: str | None, as_json: bool
) -> None:
    now = Moment.now()
    agreed = _take_consent(consent, now)
    # Under a guessed id, the alert would stay open on a device that never comes online.
    is_held = bool(config.mqtt.broker) and not _has_id(config)
    unsent = replace(config, mqtt=replace(config.mqtt, broker=None))
    with publishing(unsent if is_held else config) as publisher:
        analyzer = Analyzer(config.analysis)
        enroller = Enroller(analyzer, now)
        for path in paths:
            enroller.hear(analyzer.extractor.utterances(unmixed_blocks(path, analyzer.rate)))
        microphone = None if paths else _listen(config, analyzer, enroller)
        enrolment = enroller.finish(subject, agreed, microphone)
        notes = cautions(enrolment, publisher.store, analyzer)
        with publisher.store.transaction():
            publisher.refuse_if_erased(subject)
            save_enrolment(publisher.store, enrolment)
            alert = publisher.publish(trial_alert(enrolment))
    print_message(alert, as_json=as_json)
    if is_held:
        notes.append("This device has no id yet, so the test alert is sent once `run` has started.")
    _report(enrolment, notes, has_broker=bool(config.mqtt.broker))
