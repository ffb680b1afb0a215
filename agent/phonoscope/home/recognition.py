"""Tells a subject's voice from the others in their home, with what was lately heard of both.

It is kept in memory alone, since other people have not consented to being stored.
"""

import math
from dataclasses import dataclass

from phonoscope.device.clock import HOUR_S
from phonoscope.home.records import Enrolment
from phonoscope.home.voices import LIKELY, SURE, Traits, Voices
from phonoscope.models.speaker_encoder import Embedding

# Chosen, not measured.
_MOST_OTHERS, _KEPT_S = 16, 6 * HOUR_S
_OWN_S, _OTHER_S = 120.0, 60.0
"""The most speech that a remembered voice weighs, so that it follows the newest."""

# Tuned by `evaluate --only home --tuning`. Similarities are log-likelihood ratios.
_ONE_VOICE, _PLAINLY_OTHER = 2.0, 0.0
_TURN_TAKING_S, _BESIDE_S = 20.0, 12.0
_LEAST_TURN_S, _LEAST_OTHER_S = 2.0, 6.0
_AS_GOOD_AS_ENROLMENT_S = 20.0
_LEAD = 1.0
"""How much more like the subject than like anyone else a voice is to be, or it loses the rest."""


@dataclass(slots=True)
class _Other:
    embedding: Embedding
    heard_s: float
    beside_s: float
    """Of its speech, that which took turns with the subject's."""


class Recognition:
    def __init__(self, enrolment: Enrolment, voices: Voices) -> None:
        self._enrolment, self._voices, self._encoder = enrolment, voices, voices.encoder
        self._enrolled = voices.embedding(enrolment)
        self._lately, self._own = Embedding(), self._enrolled or Embedding()
        self._own_heard_s = -math.inf
        self._others: list[_Other] = []
        """The one heard last comes last."""

    def resemblance(self, embedding: Embedding) -> float:
        """By the encoder alone, for speech that is not measured yet. 0 if it cannot tell."""
        return self._encoder.similarity(self._own, embedding, "another_day")

    def similarity(self, traits: Traits) -> float:
        """To the subject, less whatever another voice that is known here explains as well."""
        heard = traits.voice.embedding
        ratio = self._voices.similarity(self._enrolment, traits, self._own)
        if not (heard.seconds and self._own.seconds):
            return ratio
        rivals = (
            self._encoder.similarity(other.embedding, heard, "another_day")
            for other in self._others
            if self._is_someone_else(other)
        )
        own = self.resemblance(heard)
        return ratio - max((0.0, *(rival + _LEAD - own for rival in rivals)))

    def learn(self, traits: Traits, steady_s: float, *, may_be_changed: bool) -> None:
        """By the enrolment alone, so that mistakes cannot add up.

        Speech that `may_be_changed` is never made another's, since it may be the subject's.
        """
        heard = traits.voice.embedding
        if heard.seconds < _LEAST_TURN_S:
            return
        ratio = self._voices.similarity(self._enrolment, traits, self._enrolled)
        if ratio >= SURE:
            self._learn_own(heard)
            self._own_heard_s = steady_s
        elif ratio < LIKELY and not may_be_changed:
            self._learn_other(heard, steady_s)

    def forget_old(self, steady_s: float) -> None:
        self._others = [each for each in self._others if steady_s - each.heard_s < _KEPT_S]

    def _is_someone_else(self, other: _Other) -> bool:
        """Or else it may be the subject, badly heard, who must not become their own rival."""
        if other.embedding.seconds < _LEAST_OTHER_S:
            return False
        return other.beside_s >= _BESIDE_S or self.resemblance(other.embedding) < _PLAINLY_OTHER

    def _learn_own(self, heard: Embedding) -> None:
        self._own = self._lately = lately = (self._lately + heard).at_most(_OWN_S)
        if enrolled := self._enrolled:
            weight = min(lately.seconds / _AS_GOOD_AS_ENROLMENT_S, 1.0)
            total = enrolled.direction + weight * lately.direction
            self._own = Embedding(total, enrolled.seconds + lately.seconds)

    def _learn_other(self, heard: Embedding, steady_s: float) -> None:
        alike = [
            self._encoder.similarity(each.embedding, heard, "same_recording")
            for each in self._others
        ]
        beside_s = heard.seconds * (steady_s - self._own_heard_s < _TURN_TAKING_S)
        if alike and max(alike) >= _ONE_VOICE:
            known = self._others.pop(alike.index(max(alike)))
            heard, beside_s = heard + known.embedding, beside_s + known.beside_s
        other = _Other(heard.at_most(_OTHER_S), steady_s, beside_s)
        self._others = [*self._others, other][-_MOST_OTHERS:]
