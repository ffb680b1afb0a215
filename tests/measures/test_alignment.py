from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from phonoscope.core.phonology import SILENCE
from phonoscope.measures.reading import align
from phonoscope.measures.words import find_words
from phonoscope.models.posteriors import Joined, packed
from phonoscope.text.lexicon import Word


def posteriors(labels):
    phones = np.full((len(labels), 40), 0.001, np.float32)
    phones[np.arange(len(labels)), labels] = 0.96
    return phones, np.array(labels) != SILENCE


@st.composite
def readings(draw):
    """Words, and the frames of a reading of them. No phone follows itself."""
    steps = draw(st.lists(st.integers(1, 38), min_size=1, max_size=30))
    phones = (np.cumsum(steps) % 39 + 1).tolist()
    words, labels, spans = [], [], []
    while phones:
        size = draw(st.integers(1, 4))
        word, phones = tuple(phones[:size]), phones[size:]
        labels += [SILENCE] * draw(st.sampled_from([0, 0, 3, 90]))
        for phone in word:
            length = draw(st.integers(2, 40))
            spans.append((phone, len(labels), len(labels) + length))
            labels += [phone] * length
        words.append([word])
    return words, [*labels, SILENCE], spans


@given(readings())
def test_a_clean_reading_is_aligned_exactly(reading):
    words, labels, spans = reading
    alignment = align(*posteriors(labels), words)
    assert [(span.phone, span.start, span.stop) for span in alignment.spans] == spans
    assert alignment.cost < 0.01


def test_the_pronunciation_that_was_said_is_chosen():
    alignment = align(*posteriors([5] * 4 + [9] * 4), [[(5, 6), (5, 9), (5,)]])
    assert [span.phone for span in alignment.spans] == [5, 9]


def test_a_word_that_is_not_in_the_text_is_passed_over():
    alignment = align(*posteriors([5] * 4 + [20] * 30 + [9] * 4), [[(5,)], [(9,)]])
    assert [(span.start, span.stop) for span in alignment.spans] == [(0, 4), (34, 38)]


def test_speech_too_short_for_the_text_has_no_alignment():
    assert align(*posteriors([5] * 9), [[(5, 6, 7)], [(8, 9)]]) is None


def test_a_long_reading_at_a_changing_pace_is_aligned_throughout():
    phones = (np.arange(2400) * 7 % 39 + 1).tolist()
    lengths = np.where(np.arange(2400) < 1200, 7, 9)
    words = [[tuple(phones[index : index + 4])] for index in range(0, 2400, 4)]
    alignment = align(*posteriors(np.repeat(phones, lengths)), words)
    assert [span.stop for span in alignment.spans] == np.cumsum(lengths).tolist()


def found_in(labels, words):
    spelt = [Word("", tuple(variants), guessed=False) for variants in words]
    return find_words(*posteriors(labels), np.arange(len(labels)) / 100, spelt)


@given(readings(), st.data())
def test_a_word_that_was_left_out_is_missing_and_moves_no_other(reading, data):
    words, labels, spans = reading
    at = data.draw(st.integers(0, len(words)))
    unsaid = tuple(sorted(set(range(1, 40)) - set(labels))[:3])
    found = list(found_in(labels, [*words[:at], [unsaid], *words[at:]]))
    assert found.pop(at).sounds == ()
    sounds = [sound for word in found for sound in word.sounds]
    assert [(s.phone, round(100 * s.start_s), round(100 * s.end_s)) for s in sounds] == spans


def test_other_speech_in_a_words_place_is_an_attempt_at_it():
    labels = [5] * 9 + [20] * 30 + [9] * 9
    _, tried, _ = found_in(labels, [[(5,)], [(11, 12, 13)], [(9,)]])
    assert (tried.sounds[0].start_s, tried.sounds[-1].end_s) == (0.09, 0.39)
    assert max(sound.precision for sound in tried.sounds) < 0.01


def test_a_long_reading_that_stops_halfway_keeps_its_first_half():
    phones = (np.arange(1600) * 7 % 37 + 1).tolist()
    words = [[tuple(phones[at : at + 4])] for at in range(0, 800, 4)] + [[(38, 39) * 2]] * 200
    found = found_in(np.repeat(phones[:800], 10).tolist(), words)
    assert [bool(word.sounds) for word in found] == [True] * 200 + [False] * 200


@given(readings(), st.sampled_from([None, 7.0]))
def test_batches_of_words_and_frames_do_not_move_an_alignment(reading, skip_cost):
    words, labels, spans = reading
    with patch.multiple("phonoscope.measures.reading", _BATCH_WORDS=2, _BATCH_FRAMES=50):
        alignment = align(*posteriors(labels), words, skip_cost=skip_cost)
    assert [(span.phone, span.start, span.stop) for span in alignment.spans] == spans
    assert sorted({span.word for span in alignment.spans}) == list(range(len(words)))


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(0, 50), st.integers(0, 50))
def test_joined_posteriors_slice_as_an_array_does(lengths, start, stop):
    parts = [np.random.default_rng(n).random((n, 3), np.float32) for n in lengths]
    joined = Joined([packed(part) if n % 2 else part for n, part in enumerate(parts)])
    expected = np.concatenate(parts)[start:stop][1:]
    assert len(joined[start:stop][1:]) == len(expected)
    np.testing.assert_allclose(np.asarray(joined[start:stop][1:]), expected, atol=0.004)
