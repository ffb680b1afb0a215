"""Whether a live utterance is over after a short pause, or may be a halting speaker's."""

from phonoscope.features.segments import Segment
from phonoscope.measures.profile import compare
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.verdict import usability
from phonoscope.verdict.score import points

# Chosen on 70 sentences of the development speakers, of which 55 then end early. They cut none of
# 140 slowed or slurred copies, nor of 33 readings by the Italian patients of folds 0 to 2.
_LEAST_SYLLABLES_A_SECOND = 3.3
_MOST_POINTS = 1.0


def is_fluent(analyzer: Analyzer, segment: Segment) -> bool:
    """Enough to judge, and both brisk and clear. Anything else gets the long pause to go on in."""
    limits = analyzer.rules.limits
    if segment.end_s - segment.start_s < limits.free_speech_s:
        return False
    utterance = analyzer.extractor.hear(segment, voice=False)
    if not utterance or usability.shortage(utterance.evidence, limits):
        return False
    evidence, (start_s, end_s) = utterance.evidence, utterance.speech_span_s
    return (
        evidence.timing.syllables >= _LEAST_SYLLABLES_A_SECOND * (end_s - start_s)
        and points(compare(evidence, analyzer.norms), analyzer.rules.free) < _MOST_POINTS
    )
