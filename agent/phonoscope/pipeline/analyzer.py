"""The one pipeline, from audio to a result, that every command and the Python API use."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from os import PathLike
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from phonoscope.audio import files
from phonoscope.audio.excerpt import WHOLE, Excerpt
from phonoscope.config import AnalysisConfig
from phonoscope.core.arrays import Doubles, Floats
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.utterance import Utterance
from phonoscope.messages.result import Result, Task
from phonoscope.models.bundle import load_bundle
from phonoscope.models.norms import Norms
from phonoscope.models.rules import Rules
from phonoscope.models.speaker_encoder import SpeakerEncoder, load_speaker_encoder
from phonoscope.pipeline.extraction import EvidenceExtractor, Heard, combine
from phonoscope.pipeline.phrases import Doubt, PhraseCheck, confirmed
from phonoscope.pipeline.recordings import Recording
from phonoscope.pipeline.screener import load_screener
from phonoscope.pipeline.tasks import TASKS, analyze_voice_task, choose_task
from phonoscope.pipeline.voices import HeardVoice, each_voice, gather_voices, worst_voice
from phonoscope.text.language import ENGLISH, language_code, place_spoken_language
from phonoscope.text.lexicon import Word, pronounce_text

_FRAMES_BLOCK_S = 10.0  # 8% faster than the usual blocks, and nothing else is held meanwhile

_CHANNELS_NOTE = "The channels hold different sound, so each was screened. --channel chooses one."


def _worst(results: Sequence[Result]) -> Result:
    if not results[1:]:
        return replace(results[0], turns=())
    worst = worst_voice(results)
    if all(result.channel == worst.channel for result in results):
        return worst
    *others, voices = worst.screening.reasons
    reasons = (*others, replace(voices, text=f"{voices.text} {_CHANNELS_NOTE}"))
    return replace(worst, screening=replace(worst.screening, reasons=reasons))


class Analyzer:
    """Its `extractor` measures speech, and its `screener` decides.

    It holds a bundle's models: make one and reuse it, from one thread at a time.
    """

    def __init__(self, config: AnalysisConfig | None = None) -> None:
        self.config = config or AnalysisConfig()
        self.bundle = load_bundle(Path(self.config.models) if self.config.models else None)
        self.extractor = EvidenceExtractor(self.bundle.folder, self.bundle.manifest)
        self.screener = load_screener(self.bundle, self.config, self.extractor.cnn)
        self.rate = self.extractor.front_end.rate

    @cached_property
    def speaker_encoder(self) -> SpeakerEncoder:
        return load_speaker_encoder(self.bundle)

    @property
    def norms(self) -> Norms:
        return self.screener.norms

    @property
    def rules(self) -> Rules:
        return self.screener.rules

    def analyze_file(
        self,
        path: str | PathLike[str],
        *,
        task: Task | None = None,
        text: str | None = None,
        language: str | None = None,
        first_language: str | None = None,
        excerpt: Excerpt = WHOLE,
    ) -> Result:
        recording = Recording.of_file(Path(path), self.rate, excerpt)
        return _worst(self._each(recording, task, text, language, first_language))

    def analyze_samples(
        self,
        samples: ArrayLike,
        rate: int,
        *,
        task: Task | None = None,
        text: str | None = None,
        language: str | None = None,
        first_language: str | None = None,
    ) -> Result:
        """`samples` is (samples,) or (samples, channels): floats, or integers at full scale."""
        recording = Recording.of_samples(samples, rate, self.rate)
        return _worst(self._each(recording, task, text, language, first_language))

    def analyze_blocks(
        self,
        blocks: Iterable[Floats],
        *,
        task: Task | None = None,
        text: str | None = None,
        language: str | None = None,
        first_language: str | None = None,
        source: str = "samples",
    ) -> Result:
        """One recording, as mono blocks at `self.rate`. Of several voices, the worst counts."""
        recording = Recording(source, lambda **_: blocks)
        return _worst(self._each(recording, task, text, language, first_language))

    def analyze_voices(
        self,
        path: str | PathLike[str],
        *,
        task: Task | None = None,
        text: str | None = None,
        language: str | None = None,
        first_language: str | None = None,
        excerpt: Excerpt = WHOLE,
    ) -> list[Result]:
        """A result for each voice in a file, with its turns, in the order that they first spoke."""
        recording = Recording.of_file(Path(path), self.rate, excerpt)
        return each_voice(self._each(recording, task, text, language, first_language))

    def _each(
        self,
        recording: Recording,
        task: Task | None,
        text: str | None,
        language: str | None,
        first_language: str | None,
    ) -> list[Result]:
        task = choose_task(task, text)
        screen = partial(self._screen, task, text, language, first_language)
        results = [
            result
            for channel in recording.apart()
            for result in screen(channel)
            if result.speech_s or result.turns  # or the channel holds only noise
        ]
        results.sort(key=lambda result: result.turns[0].start_s if result.turns else 0)
        return results or screen(recording)

    def _screen(
        self,
        task: Task,
        text: str | None,
        language: str | None,
        first_language: str | None,
        recording: Recording,
    ) -> list[Result]:
        judge = partial(self.screener.judge, task=task, language=language, source=recording.source)
        if measure := TASKS[task].measure:
            blocks, blank = recording.blocks(), judge(Evidence())
            results = [analyze_voice_task(blocks, measure, blank, self.extractor, self.screener)]
        else:
            words = self.prompt_words(task, text, language)
            results, doubt = [], Doubt()
            heard = self.voices(recording.blocks(), words, task, language)
            for voice in map(recording.voice_in_file, heard):
                result = judge(voice.evidence, first_language=first_language)
                results.append(replace(self._marked(result, voice, text), turns=voice.turns))
                doubt += voice.doubt
            results = confirmed(results, doubt)
        stretches = recording.stretches(results[0].duration_s)
        return [replace(each, channel=recording.channel, stretches=stretches) for each in results]

    def analyze_utterances(
        self, utterances: Iterable[Utterance], *, task: Task, text: str | None, source: str
    ) -> Result:
        """Connected speech that the caller knows to be one person's."""
        words = self.prompt_words(task, text, None)
        heard = combine(utterances, words)
        result = self.screener.judge(heard.evidence, task=task, source=source)
        return self._marked(result, heard, text)

    def _marked(self, result: Result, heard: Heard | HeardVoice, text: str | None) -> Result:
        if text and heard.words:
            return self.screener.with_words(result, heard.evidence, text, heard.words)
        return self.screener.with_stretches(result, heard.evidence, heard.stretches)

    def voices(
        self, blocks: Iterable[Floats], words: Sequence[Word], task: Task, language: str | None
    ) -> list[HeardVoice]:
        """The evidence of each person in one recording of words or connected speech."""
        extractor = self.extractor.for_words() if task == "word" else self.extractor
        encoder = self.speaker_encoder
        # Anyone says single words slowly, so the norms of phrases do not fit them.
        check = None if task == "word" else PhraseCheck(extractor, self.screener, encoder)
        judge = partial(self.screener.judge, task=task, language=language, source="")
        first, *others = gather_voices(extractor, encoder, blocks, words, check, judge)
        return [dataclasses.replace(first, doubt=check.doubt) if check else first, *others]

    def prompt_words(self, task: Task, text: str | None, language: str | None) -> list[Word]:
        """None for free speech, nor for another language than the dictionary's."""
        declared = place_spoken_language(language or self.config.language)
        spoken = declared or language_code(self.norms.language)
        return pronounce_text(text) if text and task != "free" and spoken == ENGLISH else []

    def frames(self, path: str | PathLike[str]) -> Iterator[tuple[Doubles, Floats]]:
        """Every 10 ms frame of a file, in chunks: centres in seconds, and (frames, 15)."""
        front_end, done = self.extractor.front_end, 0
        blocks = files.read_blocks(Path(path), rate=self.rate, block_s=_FRAMES_BLOCK_S)
        for features in self.extractor.features(blocks):
            times = front_end.centres(len(features)) + done * front_end.hop / front_end.rate
            done += len(features)
            yield np.asarray(times), features
