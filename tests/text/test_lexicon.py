import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonoscope.core import PhonoscopeError
from phonoscope.core.phonology import PHONES
from phonoscope.text.language import language_code
from phonoscope.text.lexicon import (
    dictionary,
    pronounce,
    pronounce_text,
    spoken_words,
    written_words,
)

LINES = dictionary()[:].decode().splitlines()


def said(word):
    return [" ".join(PHONES[phone] for phone in each) for each in pronounce(word).pronunciations]


def test_the_dictionary_is_in_the_order_that_bisection_needs():
    words = [line.split()[0].partition("(")[0] for line in LINES]
    assert words == sorted(words)


@given(st.sampled_from([LINES[0], LINES[-1]]) | st.sampled_from(LINES))
def test_every_entry_is_found(line):
    word, _, phones = line.partition(" ")
    assert phones in said(word.partition("(")[0])


@given(st.text("abcdefghijklmnopqrstuvwxyz'", min_size=1, max_size=20))
def test_any_spelling_gets_a_pronunciation(spelling):
    assert all(pronounce(spelling).pronunciations)


def test_a_word_outside_the_dictionary_is_guessed_and_says_so():
    assert said("phlorbish") == ["F L AO R B IH SH"]
    assert pronounce("phlorbish").guessed
    assert not pronounce("the").guessed


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("You CAN\u2019T teach\u2014an old dog!", "you can't teach an old dog"),
        ("Caf\u00e9 tip-top", "cafe tip top"),
        (
            "93 years, 1,204 & 2.5%",
            "ninety three years one thousand two hundred four and two point five percent",
        ),
        ("the 20th, 3rd, in 1984", "the twentieth third in nineteen eighty four"),
        ("'Lead' [as in the metal]", "lead"),
    ],
)
def test_text_becomes_the_words_that_a_reader_says(text, words):
    assert spoken_words(text) == words.split()


@given(st.text(max_size=60))
def test_any_text_is_pronounced_or_refused_clearly(text):
    try:
        assert pronounce_text(text)
    except PhonoscopeError as error:
        assert "no English word" in str(error)


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(PhonoscopeError, match="may have 8000"):
        pronounce_text("word " * 2000)


@pytest.mark.parametrize("written", ["en", "EN", " en-GB", "en_US", "eng", "English (UK)"])
def test_english_is_recognised_however_it_is_written(written):
    assert language_code(written) == "en"


def test_words_are_kept_as_they_were_written():
    words = written_words("\u201cTip-top,\u201d said O'Neil \u2014 25 times [slowly] one,two")
    assert [written for written, _ in words] == [
        "\u201cTip-top,\u201d", "said", "O'Neil \u2014", "25", "times", "one,", "two",
    ]  # fmt: skip
    assert (words[0][1], words[3][1]) == (["tip", "top"], ["twenty", "five"])


@given(st.text("ab1 ,-\u2014\u0436\n", max_size=30))
def test_no_part_of_a_text_is_lost_and_every_word_can_be_said(text):
    words = written_words(text)
    assert all(spoken for _, spoken in words)
    kept = "".join(written for written, _ in words).replace(" ", "")
    assert kept == ("".join(text.split()) if set(text) & set("ab1") else "")


def test_a_text_is_pronounced_while_memory_is_locked_as_on_a_microphone():
    script = (
        "from phonoscope.audio.swap import lock_memory; lock_memory();"
        "from phonoscope.text.lexicon import pronounce_text as said; print(len(said('red lorry')))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2\n"
