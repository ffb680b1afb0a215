"""Takes from a microphone: the device speaks the prompt, beeps, and only then listens."""

import math
import time
from datetime import UTC, datetime
from threading import Event, Thread

import numpy as np

from phonoscope.audio.microphone import Block, Microphone
from phonoscope.audio.speaker import Speaker
from phonoscope.care.exam.beep import beep
from phonoscope.care.exam.controls import Command, Controls, Interruption
from phonoscope.care.exam.listening import Listener
from phonoscope.care.exam.protocol import Step
from phonoscope.care.exam.takes import Show, Take
from phonoscope.config import Config
from phonoscope.exam_summary import Phase
from phonoscope.hearing import Hearing
from phonoscope.result import Reason

_READ_S = 0.3
_STALLED_S = 5.0
_CONFIRM_S = 60.0
_MOST_SPOKEN_WORDS = 25  # nobody repeats a passage from memory
_ADVICE = {
    "no_response": "I did not hear you.",
    "too_noisy": "It is noisy. Please come closer.",
    "too_reverberant": "Please come closer.",
    "clipped": "That was too loud. Please move back a little.",
    "text_mismatch": "Those were not the words.",
    "two_voices": "Only the patient should speak.",
    "extra_speech": "Only the patient should speak, and only once.",
    "too_early": "Please wait for the beep.",
    "too_little_speech": "That was too short.",
}


def spoken_prompt(step: Step, retry: Reason | None) -> str:
    advice = _ADVICE.get(retry.code, "Let us try that again.") if retry else ""
    is_short = step.text and len(step.text.split()) <= _MOST_SPOKEN_WORDS
    return f"{advice} {step.instruction.rstrip('.:')}. {step.text if is_short else ''}".strip()


def _level_db(block: Block) -> float:
    return round(20 * math.log10(float(np.abs(block.samples).max(initial=1e-5))), 1)


def _interruption(command: Command | None) -> Interruption | None:
    match command:
        case "discard" | "back" | "skip" | "stop":
            return command
    return None


class MicrophoneTakes:
    can_retry = True

    def __init__(
        self,
        microphone: Microphone,
        hearing: Hearing,
        config: Config,
        controls: Controls,
        *,
        attended: bool = False,
        manual: bool = False,
    ) -> None:
        """`attended`: someone is at the controls. `manual`: each take waits for their `start`."""
        self._microphone, self._hearing, self._controls = microphone, hearing, controls
        self._speaker, self._is_spoken = Speaker(config.audio), config.exam.spoken_prompts
        self._attended, self._manual = attended, manual

    def take(self, step: Step, retry: Reason | None, show: Show) -> Take | Interruption:
        command = self._play(spoken_prompt(step, retry) if self._is_spoken else None, show)
        while self._manual and command != "start" and not _interruption(command):
            command = self._idle("ready", show)
        while True:
            if interruption := _interruption(command) or self._beep(show):
                return interruption
            outcome = self._record(step, show)
            if isinstance(outcome, Take):
                return outcome
            command = outcome

    def confirm(self, show: Show) -> bool:
        deadline = time.monotonic() + _CONFIRM_S
        while self._attended and time.monotonic() < deadline:
            if (command := self._idle("confirming", show)) in ("yes", "no", "stop"):
                return command == "yes"
        return not self._attended

    def _idle(self, phase: Phase, show: Show, timeout: float = _READ_S) -> Command | None:
        """Keeps the meter moving and the microphone's queue empty."""
        if block := self._microphone.read(timeout):
            show(phase, _level_db(block))
        elif self._microphone.status.fault:
            show(phase, None)
        return self._controls.next()

    def _play(self, words: str | None, show: Show) -> Command | None:
        """Gives the command that cut the words short, if any."""
        show("prompting", None)
        if words is None:
            return None
        cancel = Event()
        voice = Thread(target=self._speaker.speak, args=(words,), kwargs={"cancel": cancel})
        voice.start()
        try:
            while voice.is_alive():
                command = self._idle("prompting", show, timeout=0.05)
                if command == "start" or _interruption(command):
                    return command
            return None
        finally:
            cancel.set()
            voice.join()

    def _beep(self, show: Show) -> Interruption | None:
        self._speaker.play(beep(self._microphone.rate), self._microphone.rate)
        self._microphone.discard()
        show("waiting", None)
        return _interruption(self._controls.next())

    def _record(self, step: Step, show: Show) -> Take | Command:
        """`start` drops what was heard so far, such as an examiner's demonstration."""
        listener, began = Listener(step, self._hearing), datetime.now(UTC)
        fault, lost_s, heard_at = None, 0.0, time.monotonic()
        while not listener.is_over:
            command = self._controls.next()
            if command == "finish" and listener.has_begun:
                break
            if command and (command == "start" or _interruption(command)):
                return command
            block = self._microphone.read(_READ_S)
            fault = self._microphone.status.fault or fault
            if block:
                listener.push(block.samples)
                lost_s, heard_at = lost_s + block.lost_s, time.monotonic()
                show("recording" if listener.has_begun else "waiting", _level_db(block))
            elif time.monotonic() - heard_at > _STALLED_S:
                lost_s += _STALLED_S
                break
        return Take(
            listener.samples,
            source="microphone",
            time=began,
            microphone=self._microphone.status.name,
            lost_s=round(lost_s, 2),
            fault=fault.text if fault else None,
            began_early=listener.began_early,
        )
