"""Takes from a microphone: the device speaks the prompt, beeps, and only then listens."""

import logging
import math
import time
from collections import deque
from datetime import UTC, datetime
from threading import Event, Thread
from typing import Literal

import numpy as np

from phonoscope.audio.microphone import Block, Microphone
from phonoscope.audio.mono import array_blocks
from phonoscope.audio.speaker import Speaker, synthesize
from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats
from phonoscope.exam.listening import Endpointer, beep, beep_end
from phonoscope.exam.protocol import Step
from phonoscope.exam.takes import Command, Controls, Interruption, Show, Take
from phonoscope.messages import Phase
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason
from phonoscope.pipeline.extraction import EvidenceExtractor

_log = logging.getLogger(__name__)

Break = Interruption | Literal["start"]

_READ_S = 0.3  # a little over one block
_RECENT_BLOCKS = 8  # 2 s, in which to look back for the beep
_BLOCKS_BEFORE = 120  # 30 s: the wait for Space has no limit, and memory must have one
_STALLED_S = 5.0  # longer than the microphone takes to report a stall
_CONFIRM_S = 60.0  # chosen by hand
_ADVICE: dict[str, str] = {
    ReasonCode.NO_RESPONSE: "I did not hear you.",
    ReasonCode.TOO_NOISY: "It is noisy. Please come closer.",
    ReasonCode.TOO_REVERBERANT: "Please come closer.",
    ReasonCode.CLIPPED: "That was too loud. Please move back a little.",
    ReasonCode.TEXT_MISMATCH: "Those were not the words.",
    ReasonCode.TWO_VOICES: "Only the patient should speak.",
    ReasonCode.EXTRA_SPEECH: "Only the patient should speak, and only once.",
    ReasonCode.TOO_EARLY: "Please wait for the beep.",
    ReasonCode.TOO_LITTLE_SPEECH: "That was too short.",
    ReasonCode.CANNOT_RULE_OUT: "I need to hear a little more. Please come closer.",
    ReasonCode.BORDERLINE: "Once more, as quickly and evenly as you can.",  # only of a repetition
    ReasonCode.BACKGROUND_SPEECH: "I can hear other voices. Please turn off any television, and "
    "let the patient speak alone.",
    ReasonCode.MUSIC: "I can hear music. Please turn it off.",
    ReasonCode.WHISPERED: "Please speak aloud, and not in a whisper.",
    ReasonCode.NO_CLEAR_VOICE: "Please speak aloud, and not in a whisper.",
    ReasonCode.NARROW_BAND: "The sound is muffled. Please uncover the microphone.",
    ReasonCode.NOT_REPETITION: "Please repeat only those sounds.",
    ReasonCode.NOT_A_VOWEL: "Please hold one steady sound.",
    ReasonCode.VOICE_IN_DOUBT: "That sounded like the examiner. Only the patient should speak.",
    ReasonCode.MICROPHONE_FAILED: "The microphone failed.",
}


def spoken_prompt(step: Step, retry: Reason | None) -> str:
    advice = _ADVICE.get(retry.code, "Let us try that again.") if retry else ""
    instruction = step.instruction.rstrip(".:").removesuffix("?") + ("?" if step.answers else ".")
    return f"{advice} {instruction} {step.text if step.is_spoken else ''}".strip()


def _level_db(block: Block) -> float:
    return round(20 * math.log10(float(np.abs(block.samples).max(initial=1e-5))), 1)


def _as_break(command: Command | None) -> Break | None:
    match command:
        case "start" | "discard" | "back" | "skip" | "stop":
            return command
    return None


class MicrophoneTakes:
    can_retry = True

    def __init__(
        self,
        microphone: Microphone,
        extractor: EvidenceExtractor,
        config: Config,
        controls: Controls,
        *,
        attended: bool = False,
        manual: bool = False,
    ) -> None:
        """`attended`: someone is at the controls. `manual`: each take waits for their `start`."""
        self._microphone, self._extractor, self._controls = microphone, extractor, controls
        self._speaker, self._is_spoken = Speaker(config.audio), config.exam.spoken_prompts
        self._attended, self._manual = attended, manual
        self._beep = beep(microphone.rate)
        self._recent: deque[Floats] = deque(maxlen=_RECENT_BLOCKS)
        self._before: deque[Floats] = deque(maxlen=_BLOCKS_BEFORE)

    def take(self, step: Step, retry: Reason | None, show: Show) -> Take | Interruption:
        """`start` begins the take anew. What was heard until then is taken for the examiner's."""
        self._before.clear()
        show("prompting", None)
        speech = self._speech(spoken_prompt(step, retry))
        outcome: Take | Break | None
        if self._manual:
            outcome = self._play(speech, show)
            while outcome is None:
                outcome = _as_break(self._idle("ready", show))
        else:
            outcome = self._play([*speech, self._beep], show) or self._record(step, show)
        while outcome == "start":
            outcome = self._play([self._beep], show) or self._record(step, show)
        return outcome

    def confirm(self, show: Show) -> bool:
        deadline = time.monotonic() + _CONFIRM_S
        while self._attended and time.monotonic() < deadline:
            if (command := self._idle("confirming", show)) in ("yes", "no", "stop"):
                return command == "yes"
        return not self._attended

    def _speech(self, words: str) -> list[Floats]:
        if self._is_spoken:
            try:
                return list(array_blocks(*synthesize(words), rate=self._microphone.rate))
            except PhonoscopeError as error:
                _log.warning("The prompts are not spoken: %s", error)
                self._is_spoken = False
        return []

    def _idle(self, phase: Phase, show: Show, timeout: float = _READ_S) -> Command | None:
        """Keeps the meter moving and the microphone's queue empty."""
        if block := self._microphone.read(timeout):
            self._recent.append(block.samples)
            if phase == "ready":
                self._before.append(block.samples)
            show(phase, _level_db(block))
        elif self._microphone.status.fault:
            show(phase, None)
        return self._controls.next()

    def _play(self, sounds: list[Floats], show: Show) -> Break | None:
        """In one piece, so that the beep follows the words at once. Gives what cut it short."""
        if not sounds:
            return None
        self._microphone.discard()
        self._recent.clear()
        cancel, sound = Event(), (np.concatenate(sounds), self._microphone.rate)
        player = Thread(target=self._speaker.play, args=sound, kwargs={"cancel": cancel})
        player.start()
        try:
            while player.is_alive():
                if command := _as_break(self._idle("prompting", show, timeout=0.05)):
                    return command
            return None
        finally:
            cancel.set()
            player.join()

    def _since_beep(self) -> Floats:
        """A quick answer begins before the loudspeaker has been closed."""
        while block := self._microphone.read(0):
            self._recent.append(block.samples)
        recent = np.concatenate([np.zeros(0, np.float32), *self._recent])
        self._recent.clear()
        if cut := beep_end(recent, self._microphone.rate):
            return recent[cut:]
        self._microphone.discard()
        return recent[:0]

    def _record(self, step: Step, show: Show) -> Take | Break:
        endpointer, began = Endpointer(step, self._extractor), datetime.now(UTC)
        endpointer.push(self._since_beep())
        show("waiting", None)
        fault, lost_s, heard_at = None, 0.0, time.monotonic()
        while not endpointer.is_over:
            command = self._controls.next()
            if command == "finish" and endpointer.has_begun:
                break
            if interruption := _as_break(command):
                self._before.append(endpointer.samples)
                return interruption
            block = self._microphone.read(_READ_S)
            fault = self._microphone.status.fault or fault
            if block:
                endpointer.push(block.samples)
                lost_s, heard_at = lost_s + block.lost_s, time.monotonic()
                show("recording" if endpointer.has_begun else "waiting", _level_db(block))
            elif time.monotonic() - heard_at > _STALLED_S:
                lost_s += _STALLED_S
                break
        return Take(
            endpointer.samples,
            source="microphone",
            time=began,
            microphone=self._microphone.status.name,
            lost_s=round(lost_s, 2),
            fault=fault.text if fault else None,
            began_early=endpointer.began_early,
            before=tuple(self._before),
        )
