import numpy as np
import pytest
import python_speech_features as reference
from hypothesis import given
from hypothesis import strategies as st

from phonoscope.audio.files import read
from phonoscope.features.dynamics import centre, delta, quantile
from phonoscope.features.mfcc import MfccSettings, MfccStream, mfcc
from support.data import CLEAR

SPEECH = read(CLEAR, rate=16000)[8000:40000]


@pytest.mark.parametrize(("window", "hop"), [(320, 160), (512, 360)])
def test_cepstra_match_python_speech_features(window, hop):
    ours = mfcc(SPEECH, MfccSettings(window=window, hop=hop, centring="none")).cepstra
    theirs = reference.mfcc(
        SPEECH.astype(float),
        winlen=window / 16000,
        winstep=hop / 16000,
        lowfreq=60,
        highfreq=7600,
        ceplifter=0,
        appendEnergy=False,
        winfunc=np.hamming,
    )
    assert len(theirs) - len(ours) in (0, 1)  # it pads a last, partial frame
    np.testing.assert_allclose(ours, theirs[: len(ours)], atol=1e-3)


def test_deltas_match_python_speech_features():
    cepstra = mfcc(SPEECH, MfccSettings()).cepstra
    np.testing.assert_allclose(delta(cepstra), reference.delta(cepstra, 2), atol=1e-4)


@given(
    cuts=st.lists(st.integers(0, len(SPEECH)), max_size=40),
    centring=st.sampled_from(["none", "hop", "sample"]),
)
def test_a_stream_gives_the_same_frames_however_it_is_cut(cuts, centring):
    settings = MfccSettings(centring=centring)
    stream = MfccStream(settings)
    parts = [stream.push(block).cepstra for block in np.split(SPEECH, sorted(cuts))]
    streamed = np.concatenate([*parts, stream.finish().cepstra])
    np.testing.assert_allclose(streamed, mfcc(SPEECH, settings).cepstra, atol=1e-4)


@pytest.mark.parametrize("centring", ["none", "hop", "sample"])
def test_a_click_is_loudest_in_the_frame_centred_on_it(centring):
    settings = MfccSettings(centring=centring, preemphasis=0)
    click = np.zeros(4000, np.float32)
    click[round(settings.centres(12)[11] * 16000)] = 1
    assert np.argmax(mfcc(click, settings).cepstra[:, 0]) == 11


@given(st.floats(-50, 0), st.booleans())
def test_centring_removes_the_gain(decibels, from_peak):
    quiet = SPEECH * np.float32(10 ** (decibels / 20))
    loud, soft = (
        centre(mfcc(x, MfccSettings()).cepstra, 26, from_peak=from_peak) for x in (SPEECH, quiet)
    )
    assert np.median(np.abs(loud - soft)) < 0.01


@given(st.lists(st.floats(-100, 100, width=32), min_size=1, max_size=50), st.floats(0, 1))
def test_the_quantile_is_numpys(values, share):
    assert quantile(np.float32(values), share) == pytest.approx(
        np.quantile(values, share), abs=1e-9
    )
