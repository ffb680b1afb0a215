"""Whose speech a take holds: the examiner's voice, and signs of anyone else besides the patient.

Voices are kept as embeddings, in memory, until the exam ends.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from phonoscope.core.arrays import Floats, Sums, runs
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.profile import compare
from phonoscope.measures.reading import measure_reading
from phonoscope.measures.utterance import Utterance
from phonoscope.models.posteriors import FRAME_S
from phonoscope.models.speaker_encoder import Embedding
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.speakers.diarization import Diarizer
from phonoscope.text.lexicon import Word
from phonoscope.verdict.score import points

# Chosen by hand: less speech than this says too little of a voice.
_LEAST_SET_UP_S, _LEAST_OVERHEARD_S = 3.0, 1.5
# Similarities, from 56 exams staged with speakers whom the encoder never heard, half in rooms.
_EXAMINER = 2.0  # to the set-up: 95% of the examiners' takes were above, and 99% of others' below
_LIKE_EXAMINER = 0.0  # of all the answers together, which must be likelier another person's
_UNCLEAR_POINTS = 1.5  # between the tuning speakers' sentences as read, and slurred

# Chosen by hand: a word or two more is a slip, and not another speaker.
_SPLITS = 4
_LEAST_EXTRA_S, _LEAST_EXTRA_SHARE = 0.5, 0.2
_BETTER_MATCH = 0.08  # less can come of leaving out one word that was said unclearly


def extra_speech(
    utterances: Sequence[Utterance], words: Sequence[Word], least_match: float
) -> list[float] | None:
    """None unless the text was said twice, or in full with more speech before or after it.

    That gives away a second voice however alike it is. The times are of the longest pauses.
    """
    speech = np.concatenate([each.speech for each in utterances])
    phones = np.concatenate([each.posteriors.phones for each in utterances])
    features = np.concatenate([each.posteriors.features for each in utterances])

    def match(text: Sequence[Word], part: slice = slice(None)) -> float:
        return measure_reading(phones[part], features[part], speech[part], text)[0].match

    starts, stops = runs(~speech)
    before, least = np.cumsum(speech)[starts], _LEAST_EXTRA_SHARE * speech.sum()
    fits = np.minimum(before, speech.sum() - before) >= max(least, _LEAST_EXTRA_S / FRAME_S)
    longest = np.argsort((starts - stops)[fits], kind="stable")[:_SPLITS]
    splits = ((starts + stops) // 2)[fits][longest].tolist()
    parts = [part for at in splits for part in (slice(at), slice(at, None))]
    rivals = [match([*words, *words]), *(match(words, part) for part in parts)]
    if max(rivals) <= max(match(words) + _BETTER_MATCH, least_match):
        return None
    times = [each.segment.start_s + FRAME_S * np.arange(len(each.speech)) for each in utterances]
    return [float(time) for time in np.concatenate(times)[splits]]


class Parted(NamedTuple):
    """A take's samples."""

    examiner: Floats
    rest: Floats


@dataclass(frozen=True, slots=True)
class _Talker(Sums):
    voice: Embedding = field(default_factory=Embedding)
    evidence: Evidence = field(default_factory=Evidence)


class Voices:
    """Of one exam."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer, self._encoder = analyzer, analyzer.speaker_encoder
        self._set_up: _Talker | None = None
        self._overheard: list[_Talker] = []

    @property
    def is_set_up(self) -> bool:
        """If not, the examiner is a guess: whoever has spoken most before the beeps."""
        return self._set_up is not None

    @property
    def _examiner(self) -> _Talker | None:
        return self._set_up or _longest(self._overheard, _LEAST_OVERHEARD_S)

    @property
    def examiner_is_unclear(self) -> bool:
        """If so, the voice that was learned may be the patient's."""
        examiner, analyzer = self._examiner, self._analyzer
        if not (examiner and examiner.evidence.speech_s):
            return False
        measures = compare(examiner.evidence, analyzer.norms)
        return points(measures, analyzer.rules.free) > _UNCLEAR_POINTS

    def set_up(self, samples: Floats) -> bool:
        """False if no voice was heard for long enough."""
        self._set_up = _longest(self._heard([samples]), _LEAST_SET_UP_S)
        return self.is_set_up

    def overhear(self, blocks: Sequence[Floats]) -> None:
        for talker in self._heard(blocks) if blocks and not self.is_set_up else ():
            for index, earlier in enumerate(self._overheard):
                if self.similarity(earlier.voice, talker.voice) > 0:
                    self._overheard[index] += talker
                    break
            else:
                self._overheard.append(talker)

    def _heard(self, blocks: Sequence[Floats]) -> list[_Talker]:
        voices = self._analyzer.voices(blocks, (), "free", None)
        return [_Talker(each.embedding, each.evidence) for each in voices if each.embedding.seconds]

    def similarity(self, one: Embedding, other: Embedding) -> float:
        return self._encoder.similarity(one, other, "same_recording")

    def is_like_examiner(self, answers: Embedding) -> bool:
        """All of an exam's answers can show what was too unsure in each take to cut it out."""
        examiner = self._examiner
        return examiner is not None and self.similarity(answers, examiner.voice) > _LIKE_EXAMINER

    def part(self, samples: Floats) -> Parted:
        """Cuts the examiner's turns out of a take."""
        examiner = self._examiner and self._examiner.voice
        is_theirs, rate = np.zeros(len(samples), bool), self._analyzer.rate
        if examiner:
            spans, voices = defaultdict(list), defaultdict[int | None, Embedding](Embedding)
            segments = self._analyzer.extractor.segments([samples])
            for segment, turns in Diarizer(self._encoder, [examiner]).turns(segments):
                for turn in turns:
                    heard = segment[turn.frames]
                    spans[turn.speaker].append(
                        slice(round(heard.start_s * rate), round(heard.end_s * rate))
                    )
                    voices[turn.speaker] += turn.voice.embedding
            for speaker, voice in voices.items():
                for span in spans[speaker]:
                    is_theirs[span] = self.similarity(voice, examiner) > _EXAMINER
        return Parted(samples[is_theirs], samples[~is_theirs])


def _longest(talkers: Iterable[_Talker], least_s: float) -> _Talker | None:
    enough = (talker for talker in talkers if talker.voice.seconds >= least_s)
    return max(enough, key=lambda talker: talker.voice.seconds, default=None)
