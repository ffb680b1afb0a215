"""Short utterances, added up until there is enough speech to judge."""

from dataclasses import dataclass, field

from phonoscope.analysis.evidence import Evidence
from phonoscope.analysis.timing import pause
from phonoscope.analysis.voiceprint import VoiceSums
from phonoscope.care.home.moments import Moment
from phonoscope.hearing import Utterance

SAMPLE_S = 8.0
"""The speech that a comparison waits for, unless the person stops talking."""


@dataclass(slots=True)
class Pool:
    """It keeps sums, and no audio."""

    began: Moment
    evidence: Evidence = field(default_factory=Evidence)
    voice: VoiceSums = field(default_factory=VoiceSums)
    lost_s: float = 0.0
    waited_s: float = 0.0
    """Since the last utterance."""
    _end_s: float | None = None

    def add(self, utterance: Utterance, voice: VoiceSums, lost_s: float = 0.0) -> None:
        start_s, end_s = utterance.speech_span_s
        self.evidence += utterance.evidence
        if self._end_s is not None and start_s >= self._end_s:  # or the stream has started anew
            self.evidence += Evidence(timing=pause(start_s - self._end_s))
        self.voice += voice
        self.lost_s += lost_s
        self._end_s, self.waited_s = end_s, 0.0
