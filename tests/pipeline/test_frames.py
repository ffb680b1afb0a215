import json
import shutil

import numpy as np
import pytest
import soundfile

from phonoscope import AnalysisConfig, Analyzer, PhonoscopeError
from phonoscope.audio.files import read
from phonoscope.features.mfcc import mfcc
from support.data import CLEAR, SLURRED

RATE = 16_000


@pytest.mark.parametrize("after", [0, 77, 35 * RATE + 5])
def test_frames_are_the_posteriors_that_the_verdict_rests_on(analyzer, tmp_path, after):
    parts = read(CLEAR, rate=RATE), np.zeros(4 * RATE), read(SLURRED, rate=RATE) / 4
    samples = np.pad(np.concatenate(parts), (7 * RATE, after)).astype(np.float32)
    soundfile.write(tmp_path / "two.wav", samples, RATE, "FLOAT")
    times, features = map(np.concatenate, zip(*analyzer.frames(tmp_path / "two.wav"), strict=True))
    count = len(mfcc(samples, analyzer.extractor.front_end).cepstra)
    np.testing.assert_allclose(times, 0.005 + 0.01 * np.arange(count))
    utterances = list(analyzer.extractor.utterances([samples]))
    assert len(utterances) >= 2
    for utterance in utterances:
        first, heard = round(100 * utterance.segment.start_s), utterance.posteriors.features
        np.testing.assert_allclose(features[first : first + len(heard)], heard, atol=0.05)


@pytest.mark.parametrize("change", [{"hop": 200}, {"rate": 22050}])
def test_a_bundle_whose_frames_are_not_10_ms_is_refused(analyzer, tmp_path, change):
    folder = shutil.copytree(analyzer.bundle.folder, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["bilstm"]["front_end"] |= change
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(PhonoscopeError, match="needs 160 at 16000 Hz"):
        Analyzer(AnalysisConfig(models=str(folder)))


def test_parts_of_an_utterance_keep_its_posteriors_and_add_up_to_its_speech(analyzer):
    extractor = analyzer.extractor
    whole = next(extractor.utterances([read(CLEAR, rate=16000)]))
    first, rest = (extractor.part(whole, span) for span in (slice(0, 300), slice(300, 2000)))
    assert np.array_equal(rest.posteriors.phones, whole.posteriors.phones[300:])
    assert rest.segment.start_s == pytest.approx(whole.segment.start_s + 3)
    assert (first.evidence + rest.evidence).speech_s == whole.evidence.speech_s
    assert extractor.part(whole, slice(0, 10)) is None
