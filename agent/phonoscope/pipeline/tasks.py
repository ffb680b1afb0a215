"""The tasks that a person can be set: how each is measured, and when a response to it is over.

Tasks of words go through the models. A sustained vowel and syllable repetition are measured here.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats
from phonoscope.features.pitch import HOP_S
from phonoscope.features.voicing import Sound, describe_sound, flat_top_ratio
from phonoscope.measures.hoarseness import VOWEL, measure_hoarseness
from phonoscope.measures.repetition import find_syllables, measure_repetition
from phonoscope.measures.vowel import (
    find_phonation,
    is_held,
    is_machine,
    measure_vowel,
    phonated_samples,
)
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Quality, Reason, Result, Screening, Task, Voice
from phonoscope.models.voice_norms import VoiceNorms
from phonoscope.pipeline.extraction import EvidenceExtractor
from phonoscope.pipeline.screener import Screener
from phonoscope.verdict import usability
from phonoscope.verdict.dysphonia import rate_vowel, screen_voice
from phonoscope.verdict.healthy_ranges import read_person, with_ranges

Span = tuple[float, float]
"""Where a response starts and ends, in seconds."""

LONGEST_TAKE_S = 300  # bounds memory: a take is measured whole
_SHORTEST_VOWEL_S = 1.0  # chosen by hand: 75 cycles or more
_LEAST_SYLLABLES = 4  # three intervals, the fewest with a spread worth giving
_LEAST_SYLLABLE_SNR_DB = 8.0  # the depth below its peak at which a syllable's onset is marked
_MOST_CLIPPED_RATIO = 0.01  # unclipped vowels of PVQD's training split reach 0.7%

_NOT_A_VOWEL = Reason(
    code=ReasonCode.NOT_A_VOWEL,
    text="The sound is not one held vowel. Say 'aah' at a comfortable, steady pitch.",
)
_SHORT_VOWEL = Reason(
    code=ReasonCode.TOO_LITTLE_SPEECH,
    text=f"The vowel is too short to measure. Hold it for {_SHORTEST_VOWEL_S:g} s at the least.",
)
_FEW_SYLLABLES = Reason(
    code=ReasonCode.TOO_LITTLE_SPEECH,
    text=f"Fewer than {_LEAST_SYLLABLES} syllables were heard. Keep repeating for several seconds.",
)
_NOT_REPETITION = Reason(
    code=ReasonCode.NOT_REPETITION,
    text="The sound is not syllable repetition. Repeat 'pa-ta-ka' alone, with no other words.",
)
_ONLY_MEASURED = Reason(
    code=ReasonCode.NO_NORMS,
    text="This take gets measures and no verdict. Compare them with the healthy ranges, and use a "
    "sentence or free speech to screen for slurring.",
)
_BLURRED_SYLLABLES = Reason(
    code=ReasonCode.TOO_NOISY,
    text="The syllables hardly stand out from the noise or the echo. Move closer to the "
    "microphone, or somewhere quieter.",
)
_UNVOICED = Reason(
    code=ReasonCode.NO_CLEAR_VOICE,
    text="There was speech, but no clear voice to measure. Ask for a normal voice and not a "
    "whisper, closer to the microphone. If the person has no such voice, they should see a doctor.",
)
_CLIPPED = Reason(
    code=ReasonCode.CLIPPED,
    text="The recording is clipped. Turn the microphone's gain down, and try again.",
)


def whole_take(blocks: Iterable[Floats], rate: int, source: str) -> Floats:
    take, count = np.empty(LONGEST_TAKE_S * rate, np.float32), 0  # untouched pages take no memory
    for block in blocks:
        if count + len(block) > len(take):
            raise PhonoscopeError(
                f"{source}: a take may last {LONGEST_TAKE_S // 60} minutes; cut it to the one task"
            )
        take[count : count + len(block)] = block
        count += len(block)
    take.resize(count, refcheck=False)
    return take


@dataclass(frozen=True, slots=True)
class VoiceTake:
    sound: Sound
    blank: Result
    """Names the task, the source and the bundle."""
    extractor: EvidenceExtractor
    norms: VoiceNorms

    def holds_speech(self) -> bool:
        return any(self.extractor.utterances([self.sound.samples]))


def _inconclusive(result: Result, *reasons: Reason) -> Result:
    return replace(result, screening=Screening(verdict="inconclusive", reasons=reasons))


def _quality(sound: Sound, snr_db: float | None) -> tuple[Quality, list[Reason]]:
    clipped = flat_top_ratio(sound.samples)
    snr_db = None if snr_db is None else round(snr_db, 1)
    faults = [_CLIPPED] if clipped > _MOST_CLIPPED_RATIO else []
    return Quality(snr_db=snr_db, clipped_ratio=round(clipped, 4)), faults


def _vowel(take: VoiceTake) -> Result | None:
    sound, phonation = take.sound, find_phonation(take.sound)
    if phonation is None or is_machine(sound, phonation):
        return None
    if not is_held(sound, phonation):
        return _inconclusive(take.blank, _NOT_A_VOWEL)
    quality, faults = _quality(sound, phonation.snr_db)
    if phonation.longest_s < _SHORTEST_VOWEL_S:
        faults.append(_SHORT_VOWEL)
    voice = measure_vowel(sound, phonation)
    speech_s = round(float(phonation.frames.mean()) * take.blank.duration_s, 2)
    result = replace(take.blank, speech_s=speech_s, quality=quality)
    if faults:
        voice = Voice(f0_hz=voice.f0_hz, phonation_s=voice.phonation_s, reasons=tuple(faults))
        return _inconclusive(replace(result, voice=voice), *faults)
    sums = measure_hoarseness(phonated_samples(sound, phonation), VOWEL)
    rated = rate_vowel(voice, sums, phonation.snr_db, take.norms)
    result = replace(result, voice=rated)
    if rated.dysphonia is not None:
        return replace(result, screening=screen_voice(rated.dysphonia, take.norms))
    drowned = [reason for reason in voice.reasons if reason.code == ReasonCode.TOO_NOISY]
    # `no_norms` marks a take whose measures can be used.
    return _inconclusive(result, *(drowned[:1] or [rated.reasons[-1], _ONLY_MEASURED]))


def _repetition(take: VoiceTake) -> Result | None:
    syllables = find_syllables(take.sound)
    if syllables is None:
        return None
    quality, _ = _quality(take.sound, syllables.snr_db)  # clipping does not move a syllable's start
    result = replace(take.blank, speech_s=round(syllables.duration_s, 2), quality=quality)
    if syllables.snr_db < _LEAST_SYLLABLE_SNR_DB:
        return _inconclusive(result, _BLURRED_SYLLABLES)
    if len(syllables.onsets_s) < _LEAST_SYLLABLES:
        return _inconclusive(result, _FEW_SYLLABLES)
    if not (syllables.is_repeated and (syllables.is_plainly_voice or take.holds_speech())):
        return _inconclusive(result, _NOT_REPETITION)
    return _inconclusive(replace(result, repetition=measure_repetition(syllables)), _ONLY_MEASURED)


def _vowel_span(sound: Sound) -> Span | None:
    phonation = find_phonation(sound)
    if phonation is None or is_machine(sound, phonation):
        return None
    first, last = np.flatnonzero(phonation.frames)[[0, -1]].tolist()
    return first * HOP_S, last * HOP_S


def _repetition_span(sound: Sound) -> Span | None:
    found = find_syllables(sound)
    return (found.onsets_s[0], found.onsets_s[0] + found.duration_s) if found else None


@dataclass(frozen=True, slots=True)
class TaskRules:
    pause_s: float
    """The silence that ends a finished response in an exam."""
    longest_s: float
    """Of a response. A scripted one also gets time for each syllable."""
    finished_s: float | None = None
    """A response this long may be finished. None where the task has a text, which tells that."""
    measure: Callable[[VoiceTake], Result | None] | None = None
    """For a task without words: fills in a blank result, or gives None if it hears no response."""
    find_response: Callable[[Sound], Span | None] | None = None


# The times were chosen by hand, to give halting speech room and keep `stroke` under a minute.
TASKS: dict[Task, TaskRules] = {
    "free": TaskRules(pause_s=3, longest_s=45, finished_s=15),
    "reading": TaskRules(pause_s=3, longest_s=15),
    "word": TaskRules(pause_s=3, longest_s=15),
    "vowel": TaskRules(
        pause_s=2, longest_s=45, finished_s=1, measure=_vowel, find_response=_vowel_span
    ),
    "ddk": TaskRules(
        pause_s=2, longest_s=7, finished_s=3, measure=_repetition, find_response=_repetition_span
    ),
}
CONNECTED_TASKS: tuple[Task, ...] = ("free", "reading")
"""Connected speech, which alone has norms."""


def choose_task(task: str | None, text: str | None) -> Task:
    """A text implies `reading`."""
    chosen = (task or ("reading" if text else "free")).strip().lower()
    for known in TASKS:
        if known == chosen:
            return known
    raise PhonoscopeError(f"the task {task!r} is not one of {', '.join(TASKS)}")


def analyze_voice_task(
    blocks: Iterable[Floats],
    measure: Callable[[VoiceTake], Result | None],
    blank: Result,
    extractor: EvidenceExtractor,
    screener: Screener,
) -> Result:
    """`blank` is the result for no audio, which names the task, the source and the bundle."""
    rate = extractor.front_end.rate
    samples = whole_take(blocks, rate, blank.source)
    blank = replace(blank, duration_s=round(len(samples) / rate, 2))
    take = VoiceTake(describe_sound(samples, rate), blank, extractor, screener.voice_norms)
    if result := measure(take):
        person = read_person(screener.config.sex, screener.config.age)
        return with_ranges(result, person, take.norms)
    # Someone who can only whisper has still responded, which matters in an exam.
    return _inconclusive(blank, _UNVOICED if take.holds_speech() else usability.NO_SPEECH)
