import json

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from phonoscope.audio.files import read
from phonoscope.batch import analyze_pooled
from phonoscope.core import PhonoscopeError
from phonoscope.jobs import Job
from phonoscope.pipeline import voices
from phonoscope.pipeline.phrases import Doubt, Phrase, confirmed, pooled_doubt
from phonoscope.samples import TEXT
from phonoscope.speakers import diarization
from phonoscope.views.report import write_report
from support.cohorts import cohort_rows, run, write_table
from support.data import CLEAR, SLURRED
from support.voices import RATE, join, man, spoken, with_television

clear, slurred = read(CLEAR, rate=RATE), read(SLURRED, rate=RATE)
questions = np.array_split(spoken("man", "questions"), 3)


def interview(level_db=0):
    """A healthy man says twice as much as the patient."""
    first, second = np.array_split(slurred[: 8 * RATE] * np.float32(10 ** (level_db / 20)), 2)
    return join(questions[0], 0.4, first, 0.4, questions[1], 0.4, second, 0.4, questions[2])


def saved(folder, name, samples):
    soundfile.write(folder / name, samples, RATE)
    return folder / name


def codes(result):
    return [reason.code for reason in result.screening.reasons]


@pytest.mark.parametrize("level_db", [0, -14])
def test_an_interview_gets_the_patients_verdict_and_names_their_turns(analyzer, level_db):
    result = analyzer.analyze_samples(interview(level_db), RATE)
    assert (result.screening.verdict, result.voice_number) == ("atypical", 2)
    assert len(result.voices) == 2 and result.voices[0].verdict != "atypical"
    question_s = len(questions[0]) / RATE + 0.4
    starts = [turn.start_s for turn in result.turns]
    assert starts == pytest.approx([question_s, 2 * question_s + 4.4], abs=0.8)
    assert codes(result)[-1] == "several_voices"
    assert f"{starts[0]:.1f} to " in result.screening.reasons[-1].text


def test_a_voice_too_short_to_clear_keeps_the_other_from_being_typical(analyzer):
    assert analyzer.analyze_samples(clear, RATE).screening.verdict == "typical"
    brief = spoken("man", "sentence")[: 2 * RATE]
    result = analyzer.analyze_samples(join(clear, 0.4, brief), RATE)
    assert [voice.verdict for voice in result.voices] == ["typical", "inconclusive"]
    assert result.screening.verdict == "inconclusive" and "several_voices" in codes(result)


@pytest.mark.parametrize("samples", [clear, slurred], ids=["clear", "slurred"])
def test_one_person_split_in_two_is_measured_as_if_uncut(analyzer, monkeypatch, samples):
    whole = analyzer.analyze_samples(samples, RATE, text=TEXT)
    monkeypatch.setattr(diarization, "_ONE_VOICE", 99)
    monkeypatch.setattr(diarization, "_ROUNDS", 0)
    monkeypatch.setattr(diarization, "_TWO_PEOPLE", ((0, 1), (-99, -99)))
    (voice,) = voices.gather_voices(analyzer.extractor, analyzer.speaker_encoder, [samples])
    assert len(voice.parts) > 1
    split = analyzer.analyze_samples(samples, RATE, text=TEXT)
    assert replace(split, id=whole.id, time=whole.time) == whole


def test_a_text_that_is_whole_only_without_the_cuts_is_one_persons(analyzer, monkeypatch):
    monkeypatch.setattr(diarization, "_ONE_VOICE", 99)
    monkeypatch.setattr(diarization, "_ROUNDS", 0)
    monkeypatch.setattr(diarization, "_TWO_PEOPLE", ((0, 1), (99, 99)))
    assert analyzer.analyze_samples(clear, RATE).voices
    result = analyzer.analyze_samples(clear, RATE, text=TEXT)
    assert (result.screening.verdict, result.voices) == ("typical", ())


def test_marking_a_long_text_last_changes_no_result(analyzer, monkeypatch):
    samples = join(questions[0], 0.4, clear)
    at_once = analyzer.analyze_samples(samples, RATE, text=TEXT)
    assert at_once.voices and at_once.prompt.words
    monkeypatch.setattr(voices, "_LONG_TEXT_WORDS", 0)
    last = analyzer.analyze_samples(samples, RATE, text=TEXT)
    assert replace(last, id=at_once.id, time=at_once.time) == at_once


def test_voices_taken_for_one_person_cannot_hide_a_patient(analyzer, monkeypatch):
    samples = join(*[man()] * 6, 0.4, slurred[: 6 * RATE])
    pooled = analyzer.screener.judge(analyzer.extractor.gather([samples]).evidence, source="")
    assert pooled.screening.verdict != "atypical"
    monkeypatch.setattr(diarization, "_TWO_PEOPLE", ((0, 1), (-99, -99)))
    assert analyzer.analyze_samples(samples, RATE).screening.verdict == "atypical"


def test_a_quiet_patient_taken_for_a_television_is_still_screened(analyzer, monkeypatch):
    monkeypatch.setattr(diarization, "_LIKELY_TALK_DB", 99)
    assert analyzer.analyze_samples(interview(-14), RATE).screening.verdict == "atypical"


@pytest.mark.parametrize("fault", ["merged", "set aside"])
def test_a_patient_whom_the_diarizer_loses_is_not_cleared(analyzer, monkeypatch, fault):
    if fault == "merged":
        monkeypatch.setattr(diarization, "_ONE_VOICE", -99)
    else:
        monkeypatch.setattr(diarization, "_OUT_OF_EARSHOT_DB", 9)
    samples = join(clear, 0.4, slurred[: 4 * RATE] / 5, 0.4, clear)
    (voice,) = analyzer.voices([samples], (), "free", None)
    assert analyzer.screener.judge(voice.evidence, source="").screening.verdict == "typical"
    result = analyzer.analyze_samples(samples, RATE)
    assert (result.screening.verdict, codes(result)) == ("inconclusive", ["several_voices"])
    start_s = float(result.screening.reasons[0].text.split("from ")[1].split()[0])
    assert 0 < start_s - len(clear) / RATE < 4


def test_a_third_voice_does_not_clear_one_that_may_hide_a_patient(analyzer):
    typical = analyzer.analyze_samples(clear, RATE)
    brief = analyzer.analyze_samples(clear[: 2 * RATE], RATE)
    patient = analyzer.analyze_samples(slurred, RATE)
    doubt = Doubt(20.0, (Phrase(9.0, 1.0, 4.0),))
    doubted, other = confirmed([typical, brief], doubt)
    assert (doubted.screening.verdict, other) == ("inconclusive", brief)
    assert confirmed([typical, patient], doubt) == [typical, patient]


@pytest.mark.parametrize(
    "command", [["run"], ["exam"], ["enrol", "--subject", "a", "--consent", "A. Patient"]]
)
def test_a_command_that_hears_one_stream_refuses_to_mix_two_peoples_channels(tmp_path, command):
    answer = slurred[: 8 * RATE] / 10
    left, right = join(questions[0], 0.4, 0 * answer), join(0 * questions[0], 0.4, answer)
    hiss = np.random.default_rng(0).normal(0, 2e-4, (len(left), 2))
    talk = saved(tmp_path, "talk.wav", np.column_stack([left, right]) + hiss)
    with pytest.raises(PhonoscopeError, match="channels hold different sound"):
        run(*command, "--input", talk, "--state-dir", tmp_path / "state")


def test_by_speaker_does_not_clear_a_patient_whom_the_diarizer_loses(
    analyzer, monkeypatch, tmp_path
):
    monkeypatch.setattr(diarization, "_ONE_VOICE", -99)
    talk = saved(tmp_path, "talk.wav", join(clear, 0.4, slurred[: 4 * RATE] / 5, 0.4, clear))
    jobs = [Job(path=path, subject="a") for path in (CLEAR, talk, CLEAR)]
    (result,) = analyze_pooled(analyzer, [jobs], workers=1)
    assert (result.screening.verdict, codes(result)) == ("inconclusive", ["several_voices"])
    assert "talk.wav" in result.screening.reasons[0].text


def test_speech_that_only_the_speaker_encoder_hears_is_not_cleared(analyzer, monkeypatch):
    hear = analyzer.extractor.hear
    samples = join(clear, 2.0, clear[: 4 * RATE])
    assert analyzer.analyze_samples(samples, RATE).screening.verdict == "typical"

    def deaf_to_the_end(segment, **options):
        return None if segment.start_s > len(clear) / RATE else hear(segment, **options)

    monkeypatch.setattr(analyzer.extractor, "hear", deaf_to_the_end)
    result = analyzer.analyze_samples(samples, RATE)
    assert (result.screening.verdict, codes(result)) == ("inconclusive", ["several_voices"])


def test_a_patient_under_the_loudness_gate_is_not_cleared(analyzer):
    def in_hiss(answer):
        samples = join(clear, 2.0, answer, 2.0, clear)
        return samples + np.random.default_rng(0).normal(0, 0.01, len(samples)).astype(np.float32)

    assert analyzer.analyze_samples(in_hiss(0 * slurred), RATE).screening.verdict == "typical"
    samples = in_hiss(slurred / 6)
    assert len(list(analyzer.extractor.segments([samples]))) == 2
    result = analyzer.analyze_samples(samples, RATE)
    assert (result.screening.verdict, codes(result)) == ("inconclusive", ["several_voices"])


@settings(derandomize=True)
@given(st.floats(0, 36_000), st.integers(0, 3))
def test_no_amount_of_clear_speech_drowns_a_few_slurred_phrases(clear_s, place):
    slurring = Doubt(9.0, tuple(Phrase(3.0, 4.0 * n, 4.0 * n + 3) for n in range(3)))
    recordings = [Doubt(clear_s, (Phrase(0.1, 5.0, 7.0),))] * 3
    assert not pooled_doubt(recordings).is_too_much
    assert pooled_doubt([*recordings[:place], slurring, *recordings[place:]]).is_too_much


def test_a_voice_that_the_bilstm_cannot_hear_is_not_cleared(analyzer, monkeypatch):
    hear = analyzer.extractor.hear

    def deaf_to_the_second(segment, **options):
        return None if segment.start_s > 9 else hear(segment, **options)

    monkeypatch.setattr(analyzer.extractor, "hear", deaf_to_the_second)
    result = analyzer.analyze_samples(join(clear, 2.0, man(-12)), RATE)
    assert [voice.verdict for voice in result.voices] == ["typical", "inconclusive"]
    assert codes(result) == ["no_speech", "several_voices"]


def test_a_television_is_no_voice_and_is_not_measured(analyzer):
    result = analyzer.analyze_samples(with_television(join(clear, 25.0)), RATE)
    assert not result.voices and result.speech_s < len(clear) / RATE + 1


def test_voices_keep_their_numbers_from_batch_to_batch(analyzer, monkeypatch):
    monkeypatch.setattr(diarization, "BATCH_S", 5)
    result = analyzer.analyze_samples(join(*[man(), 2.0, clear, 2.0] * 3), RATE)
    assert [len(voice.turns) for voice in result.voices] == [3, 3]


def test_by_voice_gives_each_its_result_and_a_report_of_who_spoke(analyzer, tmp_path):
    talk, report = saved(tmp_path, "talk.wav", interview()), tmp_path / "report.html"
    printed = run("analyze", talk, CLEAR, "--by", "voice", "--json", "--report", report)
    first, second, alone = map(json.loads, printed.splitlines())
    assert [len(each["turns"]) for each in (first, second, alone)] == [3, 2, 1]
    assert [each["voice_number"] for each in (first, second, alone)] == [1, 2, None]
    assert second["screening"]["verdict"] == "atypical" != first["screening"]["verdict"]
    page = report.read_text()
    assert page.count("<h2>Who spoke when") == 2 and "talk.wav, voice 2" in page
    assert page.count('class="turn atypical"') == 2 * len(second["turns"])


def test_hours_of_turns_make_a_small_report(analyzer, tmp_path):
    result = analyzer.analyze_samples(interview(), RATE)
    turns = tuple(replace(result.turns[0], start_s=6 * n, end_s=6 * n + 3) for n in range(6000))
    long = replace(result, voices=tuple(replace(voice, turns=turns) for voice in result.voices))
    write_report(tmp_path / "report.html", [long])
    assert (tmp_path / "report.html").read_text().count('class="turn ') == 2


@pytest.mark.parametrize("is_cut_apart", [False, True])
def test_by_speaker_pools_each_voice_by_itself(tmp_path, is_cut_apart):
    parts = [man(), slurred[: 6 * RATE], man(), man()] if is_cut_apart else [interview()] * 2
    files = [saved(tmp_path, f"{index}.wav", part) for index, part in enumerate(parts)]
    printed = run("analyze", *files, "--by", "speaker", "--subject", "a", "--json")
    (result,) = map(json.loads, printed.splitlines())
    assert result["screening"]["verdict"] == "atypical" and len(result["voices"]) == 2
    assert result["source"] == ("1.wav" if is_cut_apart else "0.wav, 1.wav")


def test_norms_leave_out_a_recording_of_two_people(tmp_path):
    rows = cohort_rows(tmp_path, controls=6)
    saved(tmp_path, "talk.wav", join(clear, 0.4, man()))
    manifest = write_table(tmp_path / "m.csv", [*rows, {**rows[0], "path": "talk.wav"}])
    assert " 6 recordings" in run("norms", "--manifest", manifest, "--output", tmp_path / "n.json")
