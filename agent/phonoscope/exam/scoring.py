"""From a take to its result, with the faults that only an exam can know of."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from phonoscope.core.arrays import Floats
from phonoscope.exam.protocol import Step
from phonoscope.exam.takes import Take
from phonoscope.exam.voices import Voices, extra_speech
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.profile import compare
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Result, Screening
from phonoscope.models.speaker_encoder import Embedding
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.tasks import TASKS
from phonoscope.verdict import usability
from phonoscope.verdict.judgement import read_the_prompt
from phonoscope.verdict.score import contributions

_MOST_LOST_S = 0.25  # one block of the microphone's, which is about a syllable
# Training speakers' sentences, cut into words, gave 0.7 ± 0.7, and 3.2 ± 0.5 once slurred.
_SLURRED_Z = 2.0
# Of the healthy range's top, which is of one syllable. No healthy train of pa-ta-ka or of spliced
# syllables passed it in quiet, and 2 of 44 real ones of pa or ta did.
_CLEARLY_IRREGULAR = 1.25
# None of the tuning speakers' own takes was below, and 1% in rooms. Over half were with a second
# voice 6 dB down.
_LEAST_BACKGROUND_DB = 22.0

NO_RESPONSE = Reason(
    code=ReasonCode.NO_RESPONSE,
    text="No speech followed the prompt. Check on the person now.",
)
_ONLY_EXAMINER = Reason(
    code=ReasonCode.VOICE_IN_DOUBT,
    text="The answer was in the examiner's voice. Let the patient answer, and check on them now if "
    "they cannot.",
)
_ONLY_OVERHEARD = Reason(
    code=ReasonCode.VOICE_IN_DOUBT,
    text="The answer was in the voice heard before the beep, which is taken for the examiner's. If "
    "that was the patient, start the exam again, and have them wait for each beep.",
)
_TWO_VOICES = Reason(
    code=ReasonCode.TWO_VOICES,
    text="Two voices were heard. Take it again, with only the patient speaking after the beep.",
)
_EXTRA_SPEECH = Reason(
    code=ReasonCode.EXTRA_SPEECH,
    text="The prompt was said twice, or with other speech, so two people may have spoken. Take it "
    "again, with only the patient speaking after the beep.",
)
_TALKED_OVER = Reason(
    code=ReasonCode.BACKGROUND_SPEECH,
    text="Someone else spoke at the same time. Take it again, with only the patient speaking, and "
    "any television turned off.",
)
_TOO_EARLY = Reason(
    code=ReasonCode.TOO_EARLY,
    text="The speech began before the beep, so its start was missed. Wait for the beep.",
)
# A retry shows these to the patient.
_PLAIN_WORDS: dict[str, str] = {
    ReasonCode.TEXT_MISMATCH: "The words were not those of the prompt. Ask for all of them, once.",
    ReasonCode.CANNOT_RULE_OUT: "This recording is not enough to be sure. Take it again, closer to "
    "the microphone and with other sounds turned off.",
}
_UNMATCHED = (ReasonCode.TEXT_MISMATCH, ReasonCode.TEXT_UNVERIFIED)
_BLURS_ANYONE = (ReasonCode.WHISPERED, ReasonCode.GATED, ReasonCode.MUSIC)


@dataclass(frozen=True, slots=True)
class Attempt:
    """A take's result. The rest is of a take of words, and is forgotten when the exam ends."""

    result: Result
    evidence: Evidence = field(default_factory=Evidence)
    voice: Embedding | None = None
    imprecision: float = 0.0
    """A z-score against sentences, which a take has even where it gets no verdict."""
    left_out_examiner: bool = False

    def has(self, *codes: str) -> bool:
        return self.result.screening.has_reason(*codes)

    @property
    def faults(self) -> list[Reason]:
        """Why the take is unusable. A task without norms is no fault of the take.

        Nor is a finding short of `atypical`: a second take must not wipe it out.
        """
        screening = self.result.screening
        if screening.verdict != "inconclusive" or screening.is_outside_norms:
            return []
        if self.result.task == "vowel" and self.has(
            ReasonCode.NO_NORMS, ReasonCode.BORDERLINE_VOICE
        ):
            return []
        no_faults = [ReasonCode.NO_NORMS, ReasonCode.UNKNOWN_LANGUAGE]
        if self.result.task == "word":  # a few words seldom rule a disorder out, however often said
            no_faults.append(ReasonCode.CANNOT_RULE_OUT)
        return [reason for reason in screening.reasons if reason.code not in no_faults]

    @property
    def is_finding(self) -> bool:
        """Of the speech. A hoarse voice alone is none."""
        return self.result.screens_speech and self.result.screening.is_outside_norms

    @property
    def repetition_sign(self) -> Reason | None:
        """Syllables that were clearly slow or irregular. That alone is never `atypical`."""
        repetition, signs = self.result.repetition, []
        if not repetition:
            return None
        rate, norm = repetition.rate, repetition.rate_norm
        if rate and norm and rate < norm.low:
            signs.append(f"slow ({rate:.1f} a second, where {norm.low:.1f} or more is healthy)")
        spread, norm = repetition.irregularity_percent, repetition.irregularity_percent_norm
        if spread and norm and spread > _CLEARLY_IRREGULAR * norm.high:
            signs.append(f"irregular ({spread:.0f}%, where up to {norm.high:.0f}% is healthy)")
        text = (
            f"The syllables were {' and '.join(signs)}. A disorder can do this, and so can a pause "
            "or an echo. They should be as quick and even as possible, in one breath."
        )
        return Reason(code=ReasonCode.BORDERLINE, text=text) if signs else None

    @property
    def sounds_slurred(self) -> bool:
        return self.imprecision > _SLURRED_Z

    @property
    def needs_more_speech(self) -> bool:
        """Unusable alone, but good to add to other takes."""
        codes = {fault.code for fault in self.faults}
        return bool(codes) and codes <= {ReasonCode.CANNOT_RULE_OUT, ReasonCode.TOO_LITTLE_SPEECH}

    @property
    def has_wrong_words(self) -> bool:
        """A poor recording lowers the match by itself, so it proves nothing of the words."""
        return self.has(*_UNMATCHED) and not self.has(*usability.RECORDING_FAULTS)


def _with_reasons(result: Result, reasons: Iterable[Reason]) -> Result:
    return replace(result, screening=replace(result.screening, reasons=tuple(reasons)))


def _plainly(result: Result) -> Result:
    reasons = result.screening.reasons
    return _with_reasons(
        result, (replace(r, text=_PLAIN_WORDS.get(r.code, r.text)) for r in reasons)
    )


def _unmeasured(result: Result, *reasons: Reason) -> Result:
    """Without its measures, which may be another person's, or of part of the response."""
    return replace(
        result,
        screening=Screening(verdict="inconclusive", reasons=reasons),
        severity=None,
        profile=None,
        timing=None,
        voice=None,
        repetition=None,
        explanation=None,
    )


def _doubted(doubts: Sequence[Reason], candidates: Sequence[Attempt]) -> Attempt:
    """Any of `candidates` may be the patient's, so the worst finding among them stands."""
    worst = max(
        (each.result for each in candidates),
        key=lambda r: (r.screening.verdict == "atypical", r.screening.is_outside_norms),
    )
    if worst.screening.is_outside_norms:
        unproven = (*_UNMATCHED, ReasonCode.SEVERAL_VOICES)
        signs = [reason for reason in worst.screening.reasons if reason.code not in unproven]
        result = _with_reasons(worst, [*signs, *doubts])
    else:
        faults = [r for r in worst.screening.reasons if r.code in usability.RECORDING_FAULTS]
        result = _unmeasured(worst, *doubts, *faults)
    result = replace(result, voices=(), voice_number=None)  # or one of them may show as typical
    return Attempt(result, imprecision=max(each.imprecision for each in candidates))


def _may_hide_a_voice(attempt: Attempt) -> bool:
    """Behind speech that could help to clear the patient. That voice may be the patient's own."""
    background_db = attempt.result.quality.background_db
    could_clear = not attempt.is_finding and (not attempt.faults or attempt.needs_more_speech)
    return could_clear and background_db is not None and background_db < _LEAST_BACKGROUND_DB


def lost_sound(take: Take, *, is_silent: bool) -> bool:
    return take.lost_s > _MOST_LOST_S or bool(take.fault and is_silent)


def _is_partial(result: Result) -> bool:
    return any(word.status == "missing" for word in (result.prompt.words if result.prompt else ()))


def _microphone_failed(take: Take) -> Reason:
    cause = take.fault or f"{take.lost_s:g} s of sound was lost; check its cable"
    return Reason(
        code=ReasonCode.MICROPHONE_FAILED,
        text=f"The microphone failed, so this says nothing of the person: {cause}.",
    )


class Scorer:
    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self.voices = Voices(analyzer)

    def score(self, step: Step, take: Take) -> Attempt:
        self.voices.overhear(take.before)
        if TASKS[step.task].measure:
            attempt = Attempt(self._analyzer.analyze_blocks([take.samples], task=step.task))
        else:
            attempt = self._score_words(step, take)
        result = replace(
            attempt.result,
            source=take.source,
            step=step.id,
            time=take.time,
            duration_s=round(len(take.samples) / self._analyzer.rate, 2),
            microphone=take.microphone,
            quality=replace(attempt.result.quality, lost_s=take.lost_s),
        )
        is_silent = attempt.has(ReasonCode.NO_SPEECH)
        if lost_sound(take, is_silent=is_silent):
            return Attempt(_unmeasured(result, _microphone_failed(take)))
        if is_silent:
            return Attempt(_unmeasured(result, NO_RESPONSE))
        return dataclasses.replace(attempt, result=result)

    def _score_words(self, step: Step, take: Take) -> Attempt:
        parted = self.voices.part(take.samples)
        attempt = self._score_voices(step, parted.rest)
        if take.began_early and attempt.has(*_UNMATCHED):
            attempt = _doubted([_TOO_EARLY], [attempt])
        if not len(parted.examiner):
            return attempt
        theirs, is_set_up = self._score_voices(step, parted.examiner), self.voices.is_set_up
        if attempt.has(ReasonCode.NO_SPEECH):
            # An examiner who urges a silent patient on must not hold back the alert.
            if theirs.has(ReasonCode.NO_SPEECH) or (
                is_set_up and theirs.has(ReasonCode.TEXT_MISMATCH)
            ):
                return attempt
            return _doubted([_ONLY_EXAMINER if is_set_up else _ONLY_OVERHEARD], [theirs])
        # The voice that was left out may be the patient's: even a set-up can be done by them.
        is_unclear = theirs.result.screening.is_outside_norms or theirs.sounds_slurred
        if is_unclear or self.voices.examiner_is_unclear:
            return _doubted([_TWO_VOICES], [attempt, theirs])
        return dataclasses.replace(attempt, left_out_examiner=True)

    def _score_voices(self, step: Step, samples: Floats) -> Attempt:
        """Of speech that should all be the patient's."""
        analyzer, attempt = self._analyzer, self._judge(step, samples)
        words = analyzer.prompt_words(step.task, step.script, None)
        utterances = list(analyzer.extractor.utterances([samples]))
        least_match = analyzer.rules.limits.clear_match
        pauses = extra_speech(utterances, words, least_match) if words and utterances else None
        if attempt.has(ReasonCode.SEVERAL_VOICES):
            # It may be one voice, cut into parts that are each too short to judge or to match.
            as_one = _plainly(
                analyzer.analyze_utterances(utterances, task=step.task, text=step.script, source="")
            )
            wrong = [r for r in as_one.screening.reasons if r.code in _UNMATCHED and pauses is None]
            return _doubted([_TWO_VOICES, *wrong], [attempt, Attempt(as_one)])
        if pauses is None:
            return _doubted([_TALKED_OVER], [attempt]) if _may_hide_a_voice(attempt) else attempt
        sides = (side for at in pauses for side in np.split(samples, [round(at * analyzer.rate)]))
        return _doubted([_EXTRA_SPEECH], [attempt, *(self._judge(step, side) for side in sides)])

    def _judge(self, step: Step, samples: Floats) -> Attempt:
        analyzer, text = self._analyzer, step.script
        result = analyzer.analyze_blocks([samples], task=step.task, text=text)
        voices = analyzer.voices(
            [samples], analyzer.prompt_words(step.task, text, None), step.task, None
        )
        is_whole = len(voices) == 1 and not _is_partial(result)
        if result.screening.is_outside_norms and not is_whole:
            # Words that were not said count as imprecise, so a finding must hold without the text.
            free = (
                analyzer.screener.judge(v.evidence.as_free_speech(), task=step.task, source="")
                for v in voices
            )
            if not any(each.screening.is_outside_norms for each in free):
                several = [
                    r for r in result.screening.reasons if r.code == ReasonCode.SEVERAL_VOICES
                ]
                result = _unmeasured(result, usability.TEXT_MISMATCH, *several)
        imprecision = max(self._imprecision(v.evidence, is_whole=is_whole) for v in voices)
        if result.screening.has_reason(*_BLURS_ANYONE):
            imprecision = 0
        return Attempt(_plainly(result), voices[0].evidence, voices[0].embedding, imprecision)

    def _imprecision(self, evidence: Evidence, *, is_whole: bool) -> float:
        """Anyone says single words slowly, so only precision counts.

        With the text and without it: their mean moved least when sentences were cut into words.
        """
        norms, rules = self._analyzer.norms, self._analyzer.rules
        if not evidence.speech_s or usability.recording_faults(evidence, rules.limits.utmost()):
            return 0.0
        ways = [(evidence.as_free_speech(), rules.free)]
        if is_whole and evidence.is_prompted and read_the_prompt(evidence, norms, rules):
            ways.append((evidence, rules.prompted))
        return fmean(contributions(compare(each, norms), fusion)[0].z for each, fusion in ways)
