import shutil
from functools import partial

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given, settings
from hypothesis import strategies as st

from phonoscope.audio.files import read
from phonoscope.config import LimeConfig
from phonoscope.models.bundle import BILSTM, CNN, CNN_HALVES, shipped_folder
from phonoscope.models.cnn import Cnn
from phonoscope.verdict.explanation import attribute
from support.data import CLEAR, DATA, SLURRED, needs_data


def flatbuffer(name):
    return schema.ModelT.InitFromPackedBuf((shipped_folder() / name).read_bytes())


@pytest.mark.parametrize("name", [BILSTM, CNN])
def test_the_models_have_int8_weights_and_built_in_operators_only(name):
    model = flatbuffer(name)
    assert not any(code.customCode for code in model.operatorCodes)
    weights = [
        tensor.type
        for graph in model.subgraphs
        for tensor in graph.tensors
        if (data := model.buffers[tensor.buffer].data) is not None
        and len(data) > 4096
        and data.any()
    ]
    assert weights
    assert set(weights) == {schema.TensorType.INT8}


def test_the_cnn_has_no_float_tensor():
    (graph,) = flatbuffer(CNN).subgraphs
    assert {tensor.type for tensor in graph.tensors} == {
        schema.TensorType.INT8,
        schema.TensorType.INT32,
    }


def test_the_bilstm_keeps_nothing_between_calls(analyzer):
    first = np.concatenate([posteriors for _, posteriors in analyzer.frames(CLEAR)])
    list(analyzer.frames(SLURRED))
    again = np.concatenate([posteriors for _, posteriors in analyzer.frames(CLEAR)])
    assert np.array_equal(first, again)


def test_masking_in_int8_equals_masking_the_input(analyzer):
    cnn = analyzer.extractor.cnn
    window = cnn.windows(read(CLEAR, rate=16000)[None, 16000:32000])[0]
    masks = np.random.default_rng(0).random((20, 13, 11)) < 0.5
    masked = window * np.repeat(masks, 4, axis=2)
    assert np.array_equal(cnn.masked_logits(window, masks), cnn.logits(masked))


@pytest.fixture(scope="module")
def halved(analyzer, tmp_path_factory):
    from phonoscope_training.models.cnn.halves import write_halves

    folder = tmp_path_factory.mktemp("halves")
    shutil.copy(shipped_folder() / CNN, folder)
    write_halves(folder)
    return Cnn(folder / CNN, analyzer.extractor.cnn.spec, [folder / name for name in CNN_HALVES])


def test_the_shipped_halves_are_those_of_the_shipped_cnn(analyzer, halved):
    window = np.random.default_rng(0).standard_normal((13, 44), np.float32)
    shipped, cut = (
        attribute(partial(cnn.masked_logits, window), LimeConfig()).weights
        for cnn in (analyzer.extractor.cnn, halved)
    )
    assert set(CNN_HALVES) <= set(analyzer.bundle.manifest.checksums)
    assert np.array_equal(shipped, cut)


@settings(max_examples=20)
@given(seed=st.integers(0, 1000), patterns=st.integers(1, 4), inversions=st.integers(1, 30))
def test_masks_that_share_the_front_half_get_the_whole_cnns_logits(
    analyzer, halved, seed, patterns, inversions
):
    rng = np.random.default_rng(seed)
    window = rng.standard_normal((13, 44), np.float32)
    inverted = rng.random((patterns, inversions, 1, 11)) < 0.5
    masks = ((rng.random((patterns, 1, 13, 11)) < 0.5) ^ inverted).reshape(-1, 13, 11)
    expected = halved.logits(window * np.repeat(masks, 4, axis=2))
    assert np.array_equal(halved.masked_logits(window, masks), expected)
    assert np.array_equal(analyzer.extractor.cnn.masked_logits(window, masks), expected)


def test_the_default_explanation_runs_the_front_half_on_a_sixth_of_its_masks(halved, monkeypatch):
    front, seen = halved._halves[0], []
    run = front.run_quantized
    monkeypatch.setattr(front, "run_quantized", lambda few: run(seen.append(len(few)) or few))
    found = attribute(partial(halved.masked_logits, np.ones((13, 44), np.float32)), LimeConfig())
    assert (found.evaluations, seen) == (480, [80])


@needs_data
def test_the_bilstm_is_accurate_on_speakers_that_it_never_met(analyzer):
    from phonoscope_training.corpora.corpus import load_corpus
    from phonoscope_training.evaluation.frames import accuracy_by_feature, confusions

    test = [r for r in load_corpus(DATA / "librispeech/manifest.csv") if r.split == "test"][::4]
    cases = confusions(analyzer.extractor, test, lambda each: read(each.path, rate=16000))
    assert accuracy_by_feature(sum(case.outcome for case in cases)).mean() >= 0.95
