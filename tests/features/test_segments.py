import tracemalloc

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from phonoscope.audio.files import read
from phonoscope.core.arrays import runs
from phonoscope.features.mfcc import MfccSettings, mfcc
from phonoscope.features.segments import Segmenter
from support.data import CLEAR

RATE = 16000
SPEECH = read(CLEAR, rate=RATE)


def hiss(seconds, level=3e-4):
    return np.random.default_rng(0).normal(0, level, int(seconds * RATE)).astype(np.float32)


def segments(blocks):
    segmenter = Segmenter(MfccSettings())
    return [each for block in blocks for each in segmenter.push(block)] + segmenter.finish()


TALK = np.concatenate([hiss(9), SPEECH, SPEECH, SPEECH, hiss(7), SPEECH[:50000]])


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(TALK)), max_size=60))
def test_segments_do_not_depend_on_the_blocks(cuts):
    whole, cut = segments([TALK]), segments(np.split(TALK, sorted(cuts)))
    assert [(s.start_s, s.end_s) for s in cut] == [(s.start_s, s.end_s) for s in whole]
    assert all(np.array_equal(a.samples, b.samples) for a, b in zip(whole, cut, strict=True))


@settings(max_examples=10, derandomize=True)
@given(st.lists(st.integers(0, len(TALK)), max_size=60), st.integers(0, 25))
def test_the_quiet_and_the_segments_cover_a_recording_once(cuts, last_s):
    samples, segmenter, heard = np.concatenate([TALK, hiss(last_s)]), Segmenter(MfccSettings()), []
    segmenter.on_quiet = heard.append
    for block in np.split(samples, sorted(cuts)):
        heard += segmenter.push(block)
    heard += segmenter.finish()
    covered = np.zeros(len(samples), int)
    for each in heard:
        span = slice(round(each.start_s * RATE), round(each.end_s * RATE))
        assert np.array_equal(each.samples, samples[span])
        covered[span] += 1
    starts, stops = runs(covered == 0)
    assert covered.max() == 1 and np.all(stops - starts <= 1.1 * RATE)


def test_a_segment_holds_the_audio_and_frames_of_its_own_time():
    cepstra = mfcc(TALK, MfccSettings()).cepstra
    found = segments(np.array_split(TALK, 200))
    assert len(found) >= 3
    for segment in found:
        first = round(segment.start_s * 100)
        assert np.array_equal(segment.samples, TALK[first * 160 :][: len(segment.samples)])
        own = cepstra[first:][: len(segment.samples) // 160]
        np.testing.assert_allclose(segment.frames.cepstra, own, atol=1e-3)


def test_halting_speech_stays_in_one_segment():
    words = [part for word in np.split(SPEECH[8000:48000], 5) for part in (word, hiss(1.2))]
    found = segments([hiss(10), *words, hiss(3)])
    assert [round(each.start_s) for each in found if each.end_s > 10] == [10]


def test_unbroken_speech_is_cut_without_losing_any():
    found = segments([np.tile(SPEECH[7000:-7000], 6)])
    assert max(each.end_s - each.start_s for each in found) <= 20
    assert [each.start_s for each in found[1:]] == [round(each.end_s, 6) for each in found[:-1]]


def test_steady_noise_does_not_hold_a_segment_open():
    found = segments([hiss(10), hiss(120, level=0.05)])
    assert max(each.end_s for each in found) < 17


def test_zeros_and_nothing_give_no_segment():
    assert segments([np.zeros(10 * RATE, np.float32)]) == segments([]) == []


def test_memory_is_flat_on_endless_input():
    segmenter, blocks = Segmenter(MfccSettings()), np.array_split(TALK, 100)
    tracemalloc.start()
    peaks = []
    for _ in range(8):
        tracemalloc.reset_peak()
        for block in blocks:
            segmenter.push(block.copy())
        peaks.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert max(peaks[4:]) < 1.3 * max(peaks[:4]) < 12e6
