import tracemalloc
from itertools import repeat

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from phonoscope.audio.files import read
from phonoscope.core import PhonoscopeError
from phonoscope.features.pitch import track_pitch
from phonoscope.features.voicing import describe_sound, flat_top_ratio
from phonoscope.measures.vowel import find_phonation, is_held, is_machine, measure_vowel
from phonoscope.messages import decode, encode
from support.data import DATA, needs_data
from support.voices import RATE, join, pa_ta_ka, quiet, siren, spoken, tone, vowel

NOT_VOICES = {
    "nothing": np.zeros(0, np.float32),
    "one sample": np.ones(1, np.float32),
    "zeros": np.zeros(2 * RATE, np.float32),
    "noise": quiet(2, level=0.05),
    "50 Hz hum": tone(50, 2, (1, 0.5, 0.7, 0.2, 0.3)),
    "120 Hz hum": tone(120, 2, (1, 0.5, 0.7, 0.2, 0.3, 0.2)),
    "a tone": join(0.3, tone(220, 2), 0.3),
    "a monitor's beeps": join(*[0.3, tone(1000, 0.15)] * 6),
    "a siren": siren(),
    "a two-tone siren": tone(np.repeat([660, 880] * 2, RATE // 2), 2, (1, 0.3)) + tone(110, 2) / 5,
}


def measure(analyzer, samples, task="vowel"):
    return analyzer.analyze_blocks([samples], task=task)


def codes(result):
    return [reason.code for reason in result.screening.reasons]


@settings(max_examples=15)
@given(hz=st.floats(80, 400), gain=st.floats(0.01, 2))
def test_pitch_is_found_at_any_height_and_level(hz, gain):
    track = track_pitch(vowel(0.4, hz) * np.float32(gain), RATE)
    assert np.median(track.hz[track.voiced]) == pytest.approx(hz, rel=0.01)


def test_a_usable_vowel_has_its_measures_and_a_verdict_of_the_voice(analyzer):
    result = measure(analyzer, join(0.5, vowel(2, 130), 0.5))
    assert (result.screening.verdict, codes(result)) == ("typical", ["clear_voice"])
    assert result.severity is None and not result.screens_speech
    assert result.voice.f0_hz == pytest.approx(130, rel=0.01)
    assert result.voice.phonation_s == pytest.approx(2, abs=0.1)
    assert result.voice.hnr_db > 15 and result.voice.cpps_db > 12
    assert decode(encode(result)) == result


def test_a_very_deep_voice_is_a_voice(analyzer):
    assert measure(analyzer, join(0.3, vowel(1.5, 64))).voice.f0_hz == pytest.approx(64, rel=0.02)


@pytest.mark.parametrize("spread", [0.005, 0.02])
def test_jitter_and_shimmer_are_what_was_put_in(analyzer, spread):
    mean_step = 100 * 2 / np.sqrt(np.pi)  # between two draws of a unit normal
    jittered = measure(analyzer, join(0.3, vowel(2, 110, jitter=spread))).voice
    shimmered = measure(analyzer, join(0.3, vowel(2, 110, shimmer=4 * spread))).voice
    assert jittered.jitter_percent == pytest.approx(mean_step * spread, rel=0.15)
    # This seed's 220 gains differ by a tenth more than their expectation.
    assert shimmered.shimmer_percent == pytest.approx(1.1 * mean_step * 4 * spread, rel=0.15)


def test_breathiness_lowers_hnr_and_cpps(analyzer):
    clear = vowel(1.5, jitter=0.001)
    breathy = clear + quiet(len(clear) / RATE, level=clear.std() / 10 ** (12 / 20))
    first, second = (measure(analyzer, join(0.3, each)).voice for each in (clear, breathy))
    assert second.hnr_db == pytest.approx(12, abs=1.5)
    assert second.cpps_db < first.cpps_db - 2


def test_a_wavering_pitch_has_its_spread(analyzer):
    voice = measure(analyzer, join(0.3, vowel(2, vibrato=1))).voice
    assert voice.f0_sd_semitones == pytest.approx(1 / np.sqrt(2), rel=0.15)


def test_phonation_time_is_of_the_longest_breath(analyzer):
    voice = measure(analyzer, join(0.3, vowel(1.2), 0.8, vowel(2), 0.3)).voice
    assert voice.phonation_s == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("pause_s", [0.5, 0])
def test_noise_nulls_the_measures_that_it_spoils_and_says_so(analyzer, pause_s):
    clean = join(pause_s, vowel(2))[:-400]
    result = measure(analyzer, clean + quiet(len(clean) / RATE, level=clean.std() / 3, seed=1))
    voice = result.voice
    assert voice.f0_hz == pytest.approx(130, rel=0.02)
    assert [voice.jitter_percent, voice.shimmer_percent, voice.hnr_db, voice.cpps_db] == [None] * 4
    assert {reason.code for reason in voice.reasons} == {"too_noisy"} == set(codes(result))


def test_clipping_and_a_brief_vowel_are_unusable(analyzer):
    clipped = measure(analyzer, join(0.3, np.clip(30 * vowel(1.5), -1, 1)))
    assert codes(clipped) == ["clipped"] and clipped.voice.shimmer_percent is None
    assert codes(measure(analyzer, join(0.3, vowel(0.6), 0.3))) == ["too_little_speech"]


@pytest.mark.parametrize("task", ["vowel", "ddk"])
@pytest.mark.parametrize("name", NOT_VOICES)
def test_other_sounds_get_no_measures(analyzer, name, task):
    result = measure(analyzer, NOT_VOICES[name], task)
    assert result.voice is None and result.repetition is None
    assert result.screening.verdict == "inconclusive" and "no_norms" not in codes(result)


def test_a_sentence_is_not_a_vowel(analyzer):
    assert codes(measure(analyzer, spoken("woman", "sentence"))) == ["not_a_vowel"]


def test_a_tune_and_syllables_are_not_a_vowel(analyzer):
    tune = join(0.3, *(vowel(0.5, hz) for hz in (130, 165, 196, 147, 220)), 0.3)
    assert codes(measure(analyzer, tune)) == codes(measure(analyzer, pa_ta_ka())) == ["not_a_vowel"]


def test_an_endless_recording_is_refused(analyzer):
    with pytest.raises(PhonoscopeError, match="5 minutes"):
        analyzer.analyze_blocks(repeat(quiet(10)), task="vowel")


@needs_data
def test_a_real_vowel_agrees_with_praat(analyzer):
    pytest.importorskip("parselmouth")
    from phonoscope_training.evaluation.voice.praat import praat_vowel

    path = next((DATA / "italian-parkinson" / "audio").glob("PD09_*_VA*"))
    samples = read(path, rate=RATE)[RATE : 3 * RATE]
    ours, praat = measure(analyzer, samples).voice, praat_vowel(samples)
    assert ours.f0_hz == pytest.approx(praat.f0_hz, rel=0.005)
    assert ours.jitter_percent == pytest.approx(praat.jitter_percent, rel=0.1)
    assert ours.shimmer_percent == pytest.approx(praat.shimmer_percent, rel=0.1)
    assert ours.hnr_db == pytest.approx(praat.hnr_db, abs=0.5)
    assert ours.cpps_db == pytest.approx(praat.cpps_db, abs=1.5)


def test_a_long_vowel_is_measured_in_little_more_memory_than_its_samples():
    samples = np.resize(vowel(4, 150), 120 * RATE)
    tracemalloc.start()
    sound = describe_sound(samples, RATE)
    phonation = find_phonation(sound)
    assert is_held(sound, phonation) and not is_machine(sound, phonation)
    assert flat_top_ratio(samples) == pytest.approx(flat_top_ratio(samples[: 4 * RATE]), abs=0.002)
    voice = measure_vowel(sound, phonation)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert voice.phonation_s > 119 and voice.f0_hz == pytest.approx(150, abs=2)
    assert peak < 16e6  # what 100 MB leaves beside the program and five minutes of samples
