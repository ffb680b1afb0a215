"""Cuts what a device hears into turns, and tells how like an enrolled person a voice is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property

import numpy as np

from phonoscope.core.arrays import Sums
from phonoscope.device.clock import Moment
from phonoscope.features.segments import Segment
from phonoscope.home.records import Enrolment, StoredEmbedding
from phonoscope.measures.utterance import Pool, Utterance
from phonoscope.messages.result import Span
from phonoscope.models.speaker_encoder import Embedding
from phonoscope.models.voiceprint import (
    VoiceModel,
    Voiceprint,
    VoiceSums,
    load_voice_model,
    measure_voice,
)
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.phrases import Doubt
from phonoscope.speakers.diarization import Diarizer, Voice

# Log-likelihood ratios, tuned by `evaluate --only home --tuning`.
RESEMBLES = 0.0
LIKELY = 1.0
"""For a turn to be pooled with a subject's."""
SAME_PERSON = 2.0
"""For a sample to be filed under them."""
SURE = 3.0
_SHORT_SPEECH_BIAS_S = 1.6
"""The voiceprint was calibrated on 10 s, and finds shorter speech more like everyone's."""


@dataclass(frozen=True, slots=True)
class Traits(Sums):
    """What the speaker encoder and the voiceprint's model make of some speech."""

    voice: Voice = field(default_factory=Voice)
    voiceprint: VoiceSums = field(default_factory=VoiceSums)


@dataclass(frozen=True, slots=True)
class HeardTurn:
    speaker: int
    """The same number for the same voice, while it is remembered."""
    utterance: Utterance
    voice: Voice
    remembered: Embedding
    """Of up to a minute of that speaker, which tells more than a short turn does."""
    after_s: float
    """When its audio starts, from the start of the utterance that it was cut from."""


@dataclass(slots=True)
class Talk(Pool):
    """One voice's turns, until there are enough to judge."""

    traits: Traits = field(default_factory=Traits)
    doubt: Doubt = field(default_factory=Doubt)
    turns: tuple[Span, ...] = ()
    """From `began`."""

    def join(self, turn: HeardTurn, traits: Traits, start: Moment, lost_s: float = 0.0) -> None:
        """`start` is that of the utterance that the turn was cut from."""
        if not self.turns:
            time = start.time + timedelta(seconds=turn.after_s)
            self.began = Moment(time, start.steady_s + turn.after_s, start.trusted)
        shift_s = (
            start.steady_s + turn.after_s - self.began.steady_s - turn.utterance.segment.start_s
        )
        start_s, end_s = (round(each + shift_s, 2) for each in turn.utterance.speech_span_s)
        self.add(turn.utterance, lost_s)
        self.traits += traits
        self.turns += (Span(start_s=start_s, end_s=end_s),)


class Voices:
    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self.encoder = analyzer.speaker_encoder
        self._diarizer = Diarizer(self.encoder)
        self._until_s = -np.inf

    @cached_property
    def model(self) -> VoiceModel:
        return load_voice_model(self._analyzer.bundle)

    def turns(
        self,
        sound: Utterance | Segment,
        steady_s: float = 0.0,
        can_skip: Callable[[Voice], bool] = lambda _: False,
    ) -> Iterator[HeardTurn]:
        """Without the talk in the background. `steady_s` outlasts a stream that starts anew.

        Telling voices apart costs far less than measuring them, so it comes first.
        """
        segment = sound if isinstance(sound, Segment) else sound.segment
        hear = self._analyzer.extractor.hear

        def whole() -> Utterance | None:
            return hear(sound) if isinstance(sound, Segment) else sound

        dated = replace(segment, start_s=max(steady_s, self._until_s))
        self._until_s = dated.end_s
        (turns,) = self._diarizer.label([dated])
        if not turns and (utterance := whole()):  # it may be too disordered for the encoder
            yield HeardTurn(-1, utterance, Voice(), Embedding(), 0.0)
        for turn in turns:
            if turn.speaker is None or can_skip(turn.voice):
                continue
            if part := hear(segment[turn.frames]) if len(turns) > 1 else whole():
                after_s = part.segment.start_s - segment.start_s
                remembered = self._diarizer.voices.get(turn.speaker, turn.voice.embedding)
                yield HeardTurn(turn.speaker, part, turn.voice, remembered, after_s)

    def traits(self, turn: HeardTurn) -> Traits:
        part = turn.utterance
        return Traits(turn.voice, measure_voice(self.model, part.segment, part.speech))

    def knows(self, enrolment: Enrolment) -> bool:
        return enrolment.voice_model == self.model.id or bool(self.embedding(enrolment))

    def stored(self, embedding: Embedding) -> StoredEmbedding:
        vector = tuple(embedding.direction.tolist())
        return StoredEmbedding(encoder=self.encoder.id, vector=vector, seconds=embedding.seconds)

    def embedding(self, enrolment: Enrolment) -> Embedding | None:
        stored = enrolment.embedding
        if not stored or stored.encoder != self.encoder.id:
            return None
        return Embedding(np.array(stored.vector, np.float32), stored.seconds)

    def similarity(self, enrolment: Enrolment, traits: Traits, known: Embedding | None) -> float:
        """A log-likelihood ratio. `known` is the enrolled voice, as the encoder has heard it."""
        heard = self.model.voiceprint(traits.voiceprint)
        return self._similarity(enrolment, known, traits.voice.embedding, heard)

    def are_different(self, earlier: Enrolment, new: Enrolment) -> bool:
        known, embedding = self.embedding(earlier), self.embedding(new) or Embedding()
        similarity = self._similarity(earlier, known, embedding, new.voiceprint)
        return self.knows(earlier) and similarity < LIKELY

    def _similarity(
        self, enrolment: Enrolment, known: Embedding | None, embedding: Embedding, heard: Voiceprint
    ) -> float:
        """The mean of the models that know the enrolled voice."""
        ratios = []
        if known and known.seconds:
            ratios.append(self.encoder.similarity(known, embedding, "another_day"))
        if enrolment.voice_model == self.model.id:
            ratio = self.model.similarity(enrolment.voiceprint, heard)
            ratios.append(ratio - _SHORT_SPEECH_BIAS_S / heard.seconds)
        return float(np.mean(ratios)) if ratios else -np.inf
