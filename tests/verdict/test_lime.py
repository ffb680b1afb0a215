from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lime.lime_image import LimeImageExplainer

from phonoscope.audio.files import read
from phonoscope.config import LimeConfig
from phonoscope.verdict.explanation import attribute, from_masks
from support.data import CLEAR, SLURRED


def test_given_the_same_masks_the_weights_equal_the_lime_packages(analyzer):
    cnn = analyzer.extractor.cnn
    window = cnn.windows(read(SLURRED, rate=16000)[None, 16000:32000])[0]
    seen = []

    def predict(images):
        inputs = images[..., 0].astype(np.float32)
        seen.append((inputs.reshape(-1, 143, 4) != 0).any(axis=2))
        return cnn.logits(inputs)[:, None]

    theirs = LimeImageExplainer(feature_selection="none", random_state=1).explain_instance(
        window,
        predict,
        labels=(0,),
        top_labels=None,
        hide_color=0,
        num_samples=400,
        segmentation_fn=lambda _: np.repeat(np.arange(143).reshape(13, 11), 4, axis=1),
    )
    masks = np.concatenate(seen)
    ours = from_masks(masks, cnn.masked_logits(window, masks.reshape(-1, 13, 11)))
    expected = [weight for _, weight in sorted(theirs.local_exp[0])]
    np.testing.assert_allclose(ours.weights.ravel(), expected, atol=1e-5)
    assert ours.fit == pytest.approx(theirs.score, abs=1e-5)


@given(st.integers(0, 1000), st.sampled_from([None, 286, 288, 301, 1000, 2500]))
def test_reduced_masks_see_through_interactions_of_two_cells(seed, evaluations):
    rng = np.random.default_rng(seed)
    weights, pairs = rng.normal(0, 0.1, 143), rng.normal(0, 0.05, (143, 143))
    planted = rng.choice(143, 5, replace=False)
    weights[planted] = [2, -2, 1.5, -1.5, 1]

    def predict(masks):
        shown = masks.reshape(-1, 143) - 0.5
        return shown @ weights + np.sum(shown @ pairs * shown, axis=1)

    found = attribute(predict, LimeConfig(evaluations=evaluations))
    assert {11 * row + column for row, column in found.top_cells()} == set(planted)
    assert (evaluations or 480) - 1 <= found.evaluations <= (evaluations or 480)


def test_a_model_that_ignores_its_input_has_no_weights_and_no_nan():
    found = attribute(lambda masks: np.full(len(masks), 3, np.float32), LimeConfig())
    assert (np.abs(found.weights).max() < 1e-9, found.fit) == (True, 0)


def test_reduced_masks_find_most_of_a_converged_runs_top_cells(analyzer):
    cnn = analyzer.extractor.cnn
    clips = np.concatenate([read(path, rate=16000)[16000:96000] for path in (CLEAR, SLURRED)])
    shared = []
    for window in cnn.windows(clips.reshape(-1, 16000)):
        predict = partial(cnn.masked_logits, window)
        converged = attribute(predict, LimeConfig(sampling="paper", evaluations=6000))
        shared.append(
            len({*attribute(predict, LimeConfig()).top_cells()} & {*converged.top_cells()})
        )
    assert np.mean(shared) >= 3.5
