import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from phonoscope import samples
from phonoscope.audio.files import read
from phonoscope.audio.manifest import read_manifest
from phonoscope.batch import analyze_each, analyze_pooled, speaker_groups
from phonoscope.core import PhonoscopeError
from phonoscope.jobs import Job, row_job
from phonoscope.measures.hoarseness import VOWEL, measure_hoarseness
from phonoscope.models.voice_norms import load_voice_norms
from phonoscope.verdict.dysphonia import screen_voice
from phonoscope.verdict.healthy_ranges import Person, read_person
from support.data import DATA, needs_data
from support.voices import RATE, join, pa_ta_ka, quiet, vowel

CLEAR, HOARSE, PVQD = join(0.4, vowel(2), 0.4), "BL03", DATA / "pvqd"


def jobs_of(manifest):
    return list(map(row_job, read_manifest(manifest)))


def saved(path, sound):
    soundfile.write(path, sound, RATE)
    return path


@settings(max_examples=10)
@given(gain=st.floats(0.01, 3))
def test_the_level_does_not_change_the_cues(gain):
    cues = (measure_hoarseness(CLEAR * np.float32(g), VOWEL).mean() for g in (1, gain))
    assert next(cues) == pytest.approx(next(cues), abs=0.02)


@given(st.floats(0, 100))
def test_the_verdict_follows_the_range_and_speaks_of_the_voice(analyzer, dysphonia):
    norms = analyzer.screener.voice_norms
    screening = screen_voice(dysphonia, norms)
    assert (screening.verdict == "atypical") == (dysphonia > norms.dysphonia["vowel"].high)
    assert (screening.verdict == "typical") == (dysphonia < norms.clear_below)
    assert screening.score >= 0.5 if screening.verdict == "atypical" else screening.score <= 0.5
    assert "voice alone" in screening.reasons[0].text


def test_an_uneven_voice_is_rated_higher(analyzer):
    rater = analyzer.screener.voice_norms.vowel
    takes = (vowel(2, jitter=0.003 * step, shimmer=0.02 * step) for step in (1, 4, 10))
    even, uneven, rough = (rater.rating(measure_hoarseness(t, VOWEL).mean()) for t in takes)
    assert even + 5 < uneven < rough - 5


@pytest.mark.parametrize("held", [CLEAR, vowel(2)[:-400]], ids=["with a pause", "without"])
def test_noise_is_not_called_hoarseness(analyzer, held):
    noise = quiet(len(held) / RATE, level=vowel(2).std() / 5, seed=1)
    result = analyzer.analyze_blocks([held + noise], task="vowel")
    assert result.screening.verdict == "inconclusive" and result.screening.has_reason("too_noisy")
    assert result.voice.dysphonia is None


@needs_data
def test_a_telephone_codec_gets_no_rating(analyzer, tmp_path):
    held = read(PVQD / f"{HOARSE}-vowel.flac", rate=8000)
    soundfile.write(tmp_path / "call.wav", held, 8000, subtype="GSM610")
    result = analyzer.analyze_file(tmp_path / "call.wav", task="vowel")
    assert result.screening.has_reason("processed_audio") and result.voice.dysphonia is None


@needs_data
def test_a_hoarse_voice_is_found_in_its_vowel_its_sentences_and_both(analyzer):
    jobs = [job for job in jobs_of(PVQD / "manifest.csv") if job.subject == HOARSE]
    held, sentences = analyze_each(analyzer, jobs)
    [pooled] = analyze_pooled(analyzer, [jobs])
    assert held.screening.verdict == "atypical" and held.screening.has_reason("hoarse_voice")
    voices = [held.voice, sentences.voice, pooled.voice]
    assert [voice.dysphonia_from for voice in voices] == ["vowel", "speech", "both"]
    assert all(voice.dysphonia > voice.dysphonia_norm.high for voice in voices)
    assert pooled.screening.verdict == sentences.screening.verdict


def test_a_clear_vowel_clears_no_pooled_speech(analyzer, tmp_path):
    held = saved(tmp_path / "aah.wav", CLEAR)
    jobs = [Job(held, "vowel", subject=name) for name in ("silent", "slurred")]
    groups = speaker_groups([*jobs, Job(samples.SLURRED, subject="slurred")])
    silent, slurred = analyze_pooled(analyzer, groups)
    assert (silent.screening.verdict, slurred.screening.verdict) == ("inconclusive", "atypical")
    assert silent.voice.dysphonia_from == "vowel"


def test_a_manifests_sex_and_age_choose_the_ranges(analyzer, tmp_path):
    saved(tmp_path / "aah.wav", CLEAR)
    saved(tmp_path / "ddk.wav", pa_ta_ka())
    people = ("F,25", "male,70", "n/a,", "F,8")
    rows = [
        f"{name}.wav,{task},{who}"
        for name, task in (("aah", "vowel"), ("ddk", "ddk"))
        for who in people
    ]
    (tmp_path / "list.csv").write_text("\n".join(["path,task,Gender,age", *rows]))
    results = list(analyze_each(analyzer, jobs_of(tmp_path / "list.csv")))
    woman, man, anyone, child = (result.voice.f0_hz_norm for result in results[:4])
    assert anyone.low <= man.low < 130 < man.high and man.mean < 150 < woman.mean
    assert anyone.high >= woman.high and child is None
    assert len({result.screening for result in results[:4]}) == 1
    young, old, anyone, child = (result.repetition.rate_norm for result in results[4:])
    assert (young.mean, old.mean, child) == (6.2, 5.07, None)
    assert (anyone.low, anyone.high) == (old.low, young.high)
    assert "Icht" in results[4].repetition.norms_source


@pytest.mark.parametrize(
    ("sex", "age", "person"),
    [
        (" Female ", "67,5", Person("female", 67.5)),
        ("M", "70 years", Person("male", 70)),
        ("2", "999", Person()),
        (None, "60-69", Person()),
    ],
)
def test_sex_and_age_as_people_write_them(sex, age, person):
    assert read_person(sex, age) == person


def test_norms_of_a_later_format_are_refused_by_name(tmp_path):
    (tmp_path / "voice.json").write_text('{"format": 2}')
    with pytest.raises(PhonoscopeError, match=r"voice\.json"):
        load_voice_norms(tmp_path / "voice.json")
