"""Measures each voice of a recording by itself, and finds the one whose verdict stands."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from msgspec.structs import replace

from phonoscope.core.arrays import Floats
from phonoscope.features.segments import LONGEST_PAUSE_S, Segment
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.utterance import Utterance
from phonoscope.measures.words import FoundWord, Stretch
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Reason, Result, Span, Speaker
from phonoscope.models.speaker_encoder import Embedding, SpeakerEncoder
from phonoscope.pipeline.extraction import CountedBlocks, EvidenceExtractor, Speech
from phonoscope.pipeline.phrases import Doubt, PhraseCheck, listed
from phonoscope.speakers.diarization import Diarizer, Turn, Voice, people, televisions
from phonoscope.text.lexicon import Word

_SURELY_TWO = -3.5  # such turns are not also heard as one, which would double an interview's cost
_LEAST_UNMEASURED_S = 2.0  # chosen by hand: longer than a cough or a laugh
_LONG_TEXT_WORDS = 200  # longer than a word list, whose verdict needs the marks
_BILSTM_READS_HIGHER_DB = 2.0  # than the encoder, on staged speech with and without a television

Piece = tuple[Utterance | Segment, float]
"""A turn, measured if it could be, and the seconds for which a person spoke in it."""


@dataclass(frozen=True, slots=True)
class HeardVoice:
    evidence: Evidence
    embedding: Embedding = field(default_factory=Embedding)
    turns: tuple[Span, ...] = ()
    speakers: tuple[int, ...] = ()
    """The diarizer's numbers."""
    parts: tuple["HeardVoice", ...] = ()
    """Where this is probably one person, and could be several."""
    is_behind: bool = False
    """Whether it is probably a television, and could be a quiet person."""
    words: tuple[FoundWord, ...] = ()
    stretches: tuple[Stretch, ...] = ()
    doubt: Doubt = field(default_factory=Doubt)
    """A recording's first voice carries it for all, since it does not ask who spoke."""


def _with_second_opinion(voice: Voice, utterance: Utterance | None) -> Voice:
    """Both networks estimate the talk in the background, and their mean errs less."""
    background_db = utterance.evidence.quality.mean().background_db if utterance else None
    if background_db is None:
        return voice
    mean_db = (voice.background_db + background_db - _BILSTM_READS_HIGHER_DB) / 2
    return dataclasses.replace(voice, background_db_s=mean_db * voice.seconds)


class _Ledger:
    """What each of the diarizer's speakers said. Of free speech it keeps sums and times."""

    def __init__(
        self, extractor: EvidenceExtractor, encoder: SpeakerEncoder, words: Sequence[Word]
    ) -> None:
        self._extractor, self._encoder, self._words = extractor, encoder, words
        self.voices: dict[int, Voice] = defaultdict(Voice)
        self._speech: dict[int, Speech] = defaultdict(lambda: Speech(words))
        self._turns: list[tuple[int, float, float]] = []
        self._uncut = Speech(words)
        """The same speech as if it were one person's, so that a wrong cut changes nothing."""

    def add(self, segment: Segment, turns: Sequence[Turn]) -> list[Piece]:
        pieces: list[Piece] = [] if turns else [(segment, 0.0)]
        if not turns and (utterance := self._extractor.hear(segment)):
            # Speech that only the BiLSTM finds must not be lost, since it may be the worst.
            self._uncut.add(utterance)
            speaker = self._turns[-1][0] if self._turns else 0
            self._speech[speaker].add(utterance)
            self._turns.append((speaker, *utterance.speech_span_s))
            pieces = [(utterance, 0.0)]
        for is_background, group in groupby(turns, lambda turn: turn.speaker is None):
            run = list(group)
            heard = [None] * len(run) if is_background else self._add_run(segment, run)
            for turn, utterance in zip(run, heard, strict=True):
                spoken_s = 0.0 if is_background else turn.voice.seconds
                pieces.append((utterance or segment[turn.frames], spoken_s))
        return pieces

    def _add_run(self, segment: Segment, run: Sequence[Turn]) -> Sequence[Utterance | None]:
        heard = [self._extractor.hear(segment[turn.frames]) for turn in run]
        whole, embeddings = heard, (turn.voice.embedding for turn in run)
        scores = (self._encoder.similarity(*two, "same_recording") for two in pairwise(embeddings))
        if min(scores, default=_SURELY_TWO) > _SURELY_TWO:
            whole = [self._extractor.hear(segment[run[0].frames.start : run[-1].frames.stop])]
        for part in filter(None, whole):
            self._uncut.add(part)
        for turn, utterance in zip(run, heard, strict=True):
            assert turn.speaker is not None
            if utterance:
                is_new_turn = not self._turns or self._turns[-1][0] != turn.speaker
                self._speech[turn.speaker].add(utterance, after_another=is_new_turn)
            self.voices[turn.speaker] += _with_second_opinion(turn.voice, utterance)
            self._turns.append((turn.speaker, turn.start_s, turn.end_s))
        return heard

    def _spans(self, speakers: Sequence[int]) -> tuple[Span, ...]:
        spans: list[Span] = []
        goes_on = False
        for speaker, start_s, end_s in self._turns:
            if speaker in speakers:
                if goes_on and start_s - spans[-1].end_s <= LONGEST_PAUSE_S:
                    start_s = spans.pop().start_s
                spans.append(Span(start_s=round(start_s, 2), end_s=round(end_s, 2)))
            goes_on = speaker in speakers
        return tuple(spans)

    @property
    def _marks_later(self) -> bool:
        """A long text's words are sought only in the voices that stand, and not in every part."""
        return len(self._words) > _LONG_TEXT_WORDS and len(self._speech) > 1

    def _together(self, speakers: Sequence[int]) -> Speech:
        own = [self._speech[speaker] for speaker in speakers if speaker in self._speech]
        return self._uncut if len(own) == len(self._speech) else Speech.joined(own, self._words)

    def heard(self, speakers: Sequence[int], duration_s: float) -> HeardVoice:
        """`speakers` as one voice."""
        heard = self._together(speakers).heard(duration_s, marks=not self._marks_later)
        has_parts = sum(speaker in self._speech for speaker in speakers) > 1
        return HeardVoice(
            heard.evidence,
            sum((self.voices.get(speaker, Voice()) for speaker in speakers), Voice()).embedding,
            self._spans(speakers),
            tuple(speakers),
            tuple(self.heard([one], duration_s) for one in speakers) if has_parts else (),
            words=heard.words,
            stretches=heard.stretches,
        )

    def marked(self, voice: HeardVoice, duration_s: float) -> HeardVoice:
        if not self._marks_later:
            return voice
        heard = self._together(voice.speakers).heard(duration_s)
        return dataclasses.replace(voice, evidence=heard.evidence, words=heard.words)

    def groups(self) -> list[list[int]]:
        """A voice that is too faint or too slurred for the BiLSTM still counts, unless brief."""
        groups = [
            group
            for group in people(self._encoder, self.voices)
            if any(speaker in self._speech for speaker in group)
            or sum(self.voices[speaker].seconds for speaker in group) >= _LEAST_UNMEASURED_S
        ] or [[]]
        groups[0] += [speaker for speaker in self._speech if speaker not in self.voices]
        return groups


def gather_voices(
    extractor: EvidenceExtractor,
    encoder: SpeakerEncoder,
    blocks: Iterable[Floats],
    words: Sequence[Word] = (),
    check: PhraseCheck | None = None,
    judge: Callable[[Evidence], Result] | None = None,
) -> list[HeardVoice]:
    """At least one, which has no speech if the recording has none. `judge` settles the doubtful."""
    counted, ledger = CountedBlocks(blocks), _Ledger(extractor, encoder, words)
    segmenter = extractor.segmenter()
    segmenter.on_quiet = check.hear_quiet if check else None
    for segment, turns in Diarizer(encoder).turns(extractor.segments(counted, segmenter)):
        for piece in ledger.add(segment, turns):
            if check:
                check.hear(*piece)
    duration_s = counted.samples / extractor.front_end.rate
    groups = ledger.groups()
    voices = [ledger.heard(group, duration_s) for group in groups]
    if words and voices[1:]:
        whole = ledger.heard([speaker for group in groups for speaker in group], duration_s)
        if whole.evidence.reading.match > max(voice.evidence.reading.match for voice in voices):
            voices = [whole]  # the text is whole only without the cuts, so one person read it
    voices += [
        dataclasses.replace(ledger.heard([speaker], duration_s), is_behind=True)
        for speaker in televisions(ledger.voices)
    ]
    return [ledger.marked(v, duration_s) for v in (_settle(voices, judge) if judge else voices)]


def _settle(voices: Sequence[HeardVoice], judge: Callable[[Evidence], Result]) -> list[HeardVoice]:
    """In the order in which they first spoke.

    Parts that may be one person stay one, unless that would hide an `atypical`, or clear a part
    that is outside the norms. What may be a television is left out if it is brief or `typical`.
    """

    def hides_a_part(voice: HeardVoice) -> bool:
        parts = [judge(part.evidence).screening for part in voice.parts]
        if not any(part.is_outside_norms for part in parts):
            return False
        whole = judge(voice.evidence).screening.verdict
        has_atypical = any(part.verdict == "atypical" for part in parts)
        return whole == "typical" or (has_atypical and whole != "atypical")

    def is_television(voice: HeardVoice) -> bool:
        result = judge(voice.evidence)
        is_brief = result.severity is None and voice.embedding.seconds < _LEAST_UNMEASURED_S
        return is_brief or result.screening.verdict == "typical"

    settled: list[HeardVoice] = []
    for voice in voices:
        if not (voice.is_behind and is_television(voice)):
            settled += voice.parts if hides_a_part(voice) else [voice]
    return sorted(settled, key=lambda voice: voice.turns[0].start_s if voice.turns else 0)


def _concern(result: Result) -> tuple[bool, bool, bool, float, float]:
    screening = result.screening
    return (
        screening.verdict == "atypical",
        screening.is_outside_norms,
        screening.verdict != "typical",
        screening.score or 0,
        result.speech_s,
    )


def _when(result: Result) -> str:
    spans = [f"{turn.start_s:.1f} to {turn.end_s:.1f} s" for turn in result.turns]
    return f"from {listed(spans)}" if spans else f"in {result.source}"


def _noting(result: Result, text: str) -> Result:
    reasons = (*result.screening.reasons, Reason(code=ReasonCode.SEVERAL_VOICES, text=text))
    return replace(result, screening=replace(result.screening, reasons=reasons))


def _numbered(results: Sequence[Result]) -> list[Result]:
    voices = tuple(
        Speaker(number=n, verdict=one.screening.verdict, speech_s=one.speech_s, turns=one.turns)
        for n, one in enumerate(results, 1)
    )
    return [replace(one, voices=voices, voice_number=n) for n, one in enumerate(results, 1)]


def each_voice(results: Sequence[Result]) -> list[Result]:
    """The results of one recording's voices, each saying that it is one of several."""
    if len(results) == 1:
        return list(results)
    return [
        _noting(
            result,
            f"{len(results)} voices were heard. This result is of voice {result.voice_number} "
            f"alone, heard {_when(result)}.",
        )
        for result in _numbered(results)
    ]


def worst_voice(results: Sequence[Result]) -> Result:
    """`typical` only if every voice is, since any of them could be the patient's."""
    if len(results) == 1:
        return results[0]
    worst = max(_numbered(results), key=_concern)
    number, when = worst.voice_number, _when(worst)
    text = {
        "typical": f"Each was typical. This result is of voice {number}, heard {when}.",
        "atypical": f"This result is of voice {number}, the furthest from typical, heard {when}. "
        "Check whose voice that is.",
        "inconclusive": f"Voice {number}, heard {when}, could not be cleared. If that is the "
        "person being screened, record them alone. If not, `analyze --by voice` gives the others.",
    }[worst.screening.verdict]
    return _noting(worst, f"{len(results)} voices were heard. {text}")
