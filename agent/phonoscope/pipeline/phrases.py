"""Finds slurred speech that a voice's verdict would miss, without asking whose it is.

A patient can be taken for the interviewer or for a television, and the BiLSTM takes a quiet person
beside a loud one for silence. So every few seconds of speech are also judged by themselves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from phonoscope.core.arrays import Doubles, Sums
from phonoscope.features.segments import Segment
from phonoscope.measures.profile import compare
from phonoscope.measures.utterance import Utterance
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Result
from phonoscope.models.speaker_encoder import STEP_S, SpeakerEncoder
from phonoscope.pipeline.extraction import EvidenceExtractor
from phonoscope.pipeline.screener import Screener
from phonoscope.verdict.score import points

_SHORTEST_FRAMES, _LONGEST_FRAMES, _PAUSE_FRAMES = 150, 400, 25  # chosen by hand: a phrase
_QUIET = 10 ** (-6 / 10)  # the BiLSTM learned to leave out talk from 7 dB down
_USUAL_POINTS = 1.75
_MOST_EXCESS, _MOST_EXCESS_PER_S, _BURST_S, _MOST_IN_BURST = 2.0, 0.08, 30.0, 6.0
"""Of recordings that would be `typical`, these doubt 2 of 174 healthy ones, 6 of 62 with a
television, and 37 of 42 simulated patients' interviews whose voices were merged on purpose. None
was of a test split."""
_LEAST_FOUND, _LOST_BY_CHANCE_S, _LOST_POINTS = 0.9, 0.4, 2.0  # chosen by hand
_SPEECH_IN_NOISE = 0.08  # so that the chance hits in hours of noise do not add up
_MOST_NAMED = 6


@dataclass(frozen=True, slots=True, order=True)
class Phrase:
    excess: float
    """Its points above the usual, times its seconds of speech."""
    start_s: float
    end_s: float


@dataclass(frozen=True, slots=True)
class Doubt(Sums):
    """Some speech, and those of its phrases that were worse than usual."""

    speech_s: float = 0.0
    phrases: tuple[Phrase, ...] = ()

    @property
    def is_too_much(self) -> bool:
        """In all, or at once: a patient may say little in a long interview."""
        phrases = sorted(self.phrases, key=lambda phrase: phrase.start_s)
        totals = np.cumsum([0, *(phrase.excess for phrase in phrases)])
        starts = np.array([phrase.start_s for phrase in phrases] or [0.0])
        ends = np.searchsorted(starts, starts + _BURST_S).clip(max=len(self.phrases))
        burst = (totals[ends] - totals[: len(ends)]).max()
        most = max(_MOST_EXCESS, _MOST_EXCESS_PER_S * self.speech_s)
        return bool(totals[-1] > most or burst > _MOST_IN_BURST)


def _phrases(power: Doubles, start: int, stop: int) -> Iterator[slice]:
    """Cut at the quietest moments, which is where voices change."""
    if stop - start <= _LONGEST_FRAMES:
        yield slice(start, stop)
        return
    first = start + _SHORTEST_FRAMES
    cut = first + int(power[first : stop - _SHORTEST_FRAMES].argmin())
    yield from _phrases(power, start, cut)
    yield from _phrases(power, cut, stop)


def doubt_phrases(
    extractor: EvidenceExtractor, screener: Screener, sound: Utterance | Segment, spoken_s: float
) -> Doubt:
    """Of an utterance, only the quiet phrases need the BiLSTM again.

    `spoken_s` is the speech that the speaker encoder found. What the BiLSTM then takes for no
    speech at all may be the most slurred.
    """
    segment = sound.segment if isinstance(sound, Utterance) else sound
    bands = segment.frames.bands
    power = bands[:, : bands.shape[1] // 2].sum(axis=1, dtype=np.float64)  # vowels, and no hiss
    smoothed = np.convolve(power, np.ones(_PAUSE_FRAMES), "same")
    doubt = Doubt()
    for frames in _phrases(smoothed, 0, len(power)):
        if isinstance(sound, Utterance) and smoothed[frames].max() > _QUIET * smoothed.max():
            part = extractor.part(sound, frames)
        else:
            part = extractor.hear(segment[frames], voice=False)
        if part:
            above = points(compare(part.evidence, screener.norms), screener.rules.free)
            excess = (above - _USUAL_POINTS) * part.evidence.speech_s
            worse = (Phrase(excess, *part.speech_span_s),) if excess > 0 else ()
            doubt += Doubt(part.evidence.speech_s, worse)
    return doubt + _lost(segment, _LEAST_FOUND * spoken_s - doubt.speech_s)


def _lost(segment: Segment, seconds: float) -> Doubt:
    """Speech that could not be screened."""
    excess = _LOST_POINTS * (seconds - _LOST_BY_CHANCE_S)
    return Doubt(phrases=(Phrase(excess, segment.start_s, segment.end_s),) if excess > 0 else ())


@dataclass
class PhraseCheck:
    """Adds up the doubt about one recording."""

    extractor: EvidenceExtractor
    screener: Screener
    encoder: SpeakerEncoder
    doubt: Doubt = field(default_factory=Doubt)

    def hear(self, sound: Utterance | Segment, spoken_s: float) -> None:
        self.doubt += doubt_phrases(self.extractor, self.screener, sound, spoken_s)

    def hear_quiet(self, quiet: Segment) -> None:
        """A weak voice in a noisy room can stay under the loudness gate."""
        speech = self.encoder.track(quiet).speech
        if speech.mean() >= _SPEECH_IN_NOISE:
            self.doubt += _lost(quiet, float(speech.sum()) * STEP_S)


def pooled_doubt(recordings: Sequence[Doubt]) -> Doubt:
    """As if they were one recording, with a long pause after each."""
    phrases: list[Phrase] = []
    by_s = 0.0
    for doubt in recordings:
        phrases += (Phrase(p.excess, p.start_s + by_s, p.end_s + by_s) for p in doubt.phrases)
        by_s += max((phrase.end_s for phrase in doubt.phrases), default=0) + _BURST_S
    return Doubt(sum(doubt.speech_s for doubt in recordings), tuple(phrases))


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def confirmed(results: list[Result], doubt: Doubt, where: str | None = None) -> list[Result]:
    """The voices' results, of which none is `typical` if enough phrases were slurred.

    The phrases were picked for being the worst, so they show nobody to be `atypical`. `where`
    stands for their times, if those would mean nothing to the reader.
    """
    # Another voice's finding, or speech that could not be measured, accounts for the doubt.
    is_explained = any(one.screening.is_outside_norms or not one.speech_s for one in results)
    if is_explained or not doubt.is_too_much:
        return results
    times = [f"{p.start_s:.1f} to {p.end_s:.1f} s" for p in sorted(doubt.phrases, reverse=True)]
    reason = Reason(
        code=ReasonCode.SEVERAL_VOICES,
        text="Some speech is imprecise, slow or too faint when it is heard by itself: "
        f"{where or f'from {listed(times)}'}. It may be another person's. Record the person "
        "being screened alone, close to the microphone, and with other sounds turned off.",
    )
    return [
        replace(one, screening=replace(one.screening, verdict="inconclusive", reasons=(reason,)))
        if one.screening.verdict == "typical"
        else one
        for one in results
    ]
