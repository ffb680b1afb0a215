from functools import partial

import numpy as np
import pytest

from phonoscope.audio.files import read
from phonoscope.pipeline.endpointing import is_fluent
from support.data import CLEAR, SLURRED

RATE = 16_000


def heard(analyzer, speech, pause_s, block=4000):
    """The segments that are over `pause_s` after the speech, which follows a quiet room."""
    extractor = analyzer.extractor
    end_s = list(extractor.utterances([speech]))[-1].speech_span_s[1]
    sound = np.pad(speech[: int(end_s * RATE)], (6 * RATE, int(pause_s * RATE)))
    sound += np.random.default_rng(0).normal(0, 3e-4, len(sound)).astype(np.float32)
    segmenter = extractor.segmenter()
    segmenter.ends_early = partial(is_fluent, analyzer)
    blocks = (sound[at : at + block] for at in range(0, len(sound), block))
    return [s for each in blocks for s in segmenter.push(each) if s.end_s > 6.5]


@pytest.mark.parametrize("block", [777, 40_000])
def test_clear_speech_is_over_after_a_short_pause_and_loses_nothing(analyzer, block):
    speech = read(CLEAR, rate=RATE)
    early, late = heard(analyzer, speech, 0.8, block), heard(analyzer, speech, 3)
    assert early
    assert [(s.start_s, s.end_s) for s in early] == [(s.start_s, s.end_s) for s in late]


@pytest.mark.parametrize(("path", "seconds"), [(SLURRED, 8), (CLEAR, 2)])
def test_slurred_or_brief_speech_gets_the_long_pause(analyzer, path, seconds):
    speech = read(path, rate=RATE)[: seconds * RATE]
    assert not heard(analyzer, speech, 1.3)
    assert len(heard(analyzer, speech, 1.8)) == 1
