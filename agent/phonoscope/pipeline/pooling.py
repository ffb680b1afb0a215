"""One result for all of a speaker's connected speech, or single words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from phonoscope.measures.evidence import Evidence
from phonoscope.messages.result import Result, Task
from phonoscope.models.speaker_encoder import Embedding, SpeakerEncoder
from phonoscope.pipeline.phrases import Doubt, confirmed, listed, pooled_doubt
from phonoscope.pipeline.screener import Screener
from phonoscope.pipeline.voices import HeardVoice, worst_voice
from phonoscope.speakers.diarization import MOST_VOICES
from phonoscope.verdict import usability
from phonoscope.verdict.judgement import read_the_prompt

_SAME_ALONE, _SAME_IN_COMPANY = -1.5, 0.0
"""The least similarity at which a voice joins a pool. A file of one voice has the manifest's word
that it is the speaker's, and a voice in a conversation does not. Of 343 files of speakers whom
the encoder never heard, one was below -0.3 against their earlier ones."""


@dataclass
class RecordingPool:
    """Takes recordings' evidence one at a time, in constant memory."""

    screener: Screener
    of_words: bool = False
    _everything: Evidence = field(default_factory=Evidence)
    _well_recorded: Evidence = field(default_factory=Evidence)
    _spoilt: Evidence = field(default_factory=Evidence)
    """Too poor to clear anyone, and good enough to show a disorder."""
    _read_right: Evidence = field(default_factory=Evidence)
    _unprompted_s: float = 0.0

    def add(self, evidence: Evidence) -> None:
        norms, rules = self.screener.norms, self.screener.rules
        self._everything += evidence
        if usability.recording_faults(evidence, rules.limits):
            if not usability.recording_faults(evidence, rules.limits.utmost()):
                self._spoilt += evidence
            return
        self._well_recorded += evidence
        if not evidence.is_prompted:
            self._unprompted_s += evidence.speech_s
        elif self.of_words or read_the_prompt(evidence, norms, rules):
            # One word's match says little, and to choose by it would keep the clearest words.
            self._read_right += evidence

    def result(
        self, *, source: str, language: str | None = None, first_language: str | None = None
    ) -> Result:
        """Spoilt recordings and misread prompts are left out, unless they are most of the speech.

        Where prompts were mostly not matched, all is judged as free speech: severe slurring can
        do that, and must not go unscreened.
        """
        judge = partial(
            self.screener.judge,
            task="word" if self.of_words else "free",
            source=source,
            language=language,
            first_language=first_language,
        )
        prompted: Task = "word" if self.of_words else "reading"
        evidence = self._well_recorded
        if evidence.speech_s < self._everything.speech_s / 4 or not evidence.speech_s:
            evidence = self._everything
        if self._spoilt.speech_s and evidence is not self._everything:
            # A patient's worst recordings may be the spoilt ones, as loud speech clips.
            whole = judge((evidence + self._spoilt).as_free_speech())
            if whole.screening.verdict == "atypical":
                return whole
        if self._read_right.speech_s > evidence.speech_s / 2:
            return judge(self._read_right, task=prompted)
        free = judge(evidence.as_free_speech())
        within_norms = free.screening.verdict == "typical" or free.screening.has_reason(
            usability.WHISPERED.code, usability.MUSIC.code
        )
        if within_norms and self._unprompted_s < evidence.speech_s / 4:
            return judge(evidence, task=prompted)
        return free


@dataclass
class _PooledVoice:
    pool: RecordingPool
    embedding: Embedding = field(default_factory=Embedding)
    sources: list[str] = field(default_factory=list)
    words: int = 0
    clear_words: int = 0


class VoicePools:
    """The recordings that are filed under one speaker, with a pool for each voice in them."""

    def __init__(
        self, screener: Screener, encoder: SpeakerEncoder, *, of_words: bool = False
    ) -> None:
        self._screener, self._encoder = screener, encoder
        self._new_pool = partial(RecordingPool, screener, of_words)
        self._voices: list[_PooledVoice] = []
        self._doubts: list[tuple[str, Doubt]] = []

    def add(self, source: str, voices: Sequence[HeardVoice], text: str | None = None) -> None:
        """Two voices of one recording never share a pool, until there are `MOST_VOICES`."""
        self._doubts.append((source, sum((voice.doubt for voice in voices), Doubt())))
        least = _SAME_IN_COMPANY if voices[1:] else _SAME_ALONE
        pairs = [
            (self._encoder.similarity(pooled.embedding, voice.embedding, "another_day"), new, old)
            for new, voice in enumerate(voices)
            for old, pooled in enumerate(self._voices)
        ]
        has_room = len(self._voices) < MOST_VOICES
        places: dict[int, int] = {}
        for score, new, old in sorted(pairs, reverse=True):
            if not has_room or (score >= least and old not in places.values()):
                places.setdefault(new, old)
        for new, voice in enumerate(voices):
            if new not in places:
                self._voices.append(_PooledVoice(self._new_pool()))
            pooled = self._voices[places.get(new, -1)]
            pooled.pool.add(voice.evidence)
            pooled.embedding += voice.embedding
            pooled.sources.append(source)
            if text and voice.words and self._screener.can_mark(voice.evidence):
                marked = self._screener.mark(voice.evidence, text, voice.words)
                pooled.words += len(marked)
                pooled.clear_words += sum(word.status == "clear" for word in marked)

    def result(self, *, language: str | None = None, first_language: str | None = None) -> Result:
        """The worst voice's."""
        voices = self._voices or [_PooledVoice(self._new_pool())]
        results = []
        for voice in voices:
            names = voice.sources
            source = listed(names) if voices[1:] or len(names) == 1 else f"{len(names)} recordings"
            result = voice.pool.result(
                source=source, language=language, first_language=first_language
            )
            if result.prompt and voice.words:
                ratio = round(voice.clear_words / voice.words, 3)
                result = replace(result, prompt=replace(result.prompt, clear_ratio=ratio))
            results.append(result)
        doubted = listed([source for source, doubt in self._doubts if doubt.phrases])
        doubt = pooled_doubt([doubt for _, doubt in self._doubts])
        return worst_voice(confirmed(results, doubt, f"in {doubted}"))


def either(connected: Result, words: Result) -> Result:
    """Connected speech tells more, so single words count only where they are the worse news."""

    def concern(result: Result) -> tuple[bool, bool, bool, bool]:
        screening = result.screening
        is_atypical, was_judged = screening.verdict == "atypical", result.severity is not None
        return is_atypical, screening.is_outside_norms, result.speech_s > 0, was_judged

    if connected.speech_s and words.screening.verdict == "typical":
        return connected  # it may have been too slurred to match its text
    return max(connected, words, key=concern)
