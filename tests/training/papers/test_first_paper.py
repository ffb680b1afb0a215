import json

import librosa
import numpy as np
import pytest
import soundfile

from phonoscope import Analyzer
from phonoscope.audio.files import read
from phonoscope.audio.manifest import Row
from phonoscope.config import AnalysisConfig, LimeConfig
from phonoscope.core import PhonoscopeError
from phonoscope.models.bundle import load_bundle
from phonoscope.models.cnn import window_cepstra
from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.finetune.clips import Clip, as_examples, hear_clips
from phonoscope_training.finetune.cohort import load_cohort
from phonoscope_training.finetune.presets import SCHEDULES
from phonoscope_training.finetune.study import Method, Scored, Study
from phonoscope_training.papers import baselines, biomarkers
from phonoscope_training.papers.descriptors import describe
from phonoscope_training.workspace import Workspace
from support.cohorts import RATE, run, voice, write_table
from support.data import CLEAR

STEPS = ("--cnn-steps", 160, "--men-first")


def person(tmp_path, speaker, group, **cells):
    return Recording(tmp_path, Row(tmp_path, 0, {"speaker": speaker, "group": group, **cells}))


def test_the_presets_front_end_is_librosas():
    word = np.pad(voice(0)[RATE:][:11000], (0, 5000))
    resampled = librosa.resample(word, orig_sr=RATE, target_sr=22050)
    expected = librosa.feature.mfcc(y=resampled, sr=22050, n_mfcc=13, n_fft=2048, hop_length=512)
    assert expected.shape == (13, 44)
    assert window_cepstra(word[None], SCHEDULES["word"].spec)[0] == pytest.approx(
        expected, abs=0.02
    )


def test_the_descriptors_are_the_papers_and_measure_what_they_name():
    time = np.arange(RATE // 2) / RATE
    buzz = sum(np.sin(2 * np.pi * 150 * n * time) / n for n in range(1, 20)).astype(np.float32)
    found = describe(np.pad(0.2 * buzz, (0, RATE // 2)))
    assert len(found) == 72 + 12 * 3 * 7
    assert found["pitch median"] == pytest.approx(150, abs=1)
    assert found["unvoiced share"] == found["voice breaks"] == 0
    assert found["jitter local"] < 0.005 and found["HNR mean"] > 25
    assert np.isnan(describe(np.zeros(RATE, np.float32))["pitch mean"])


def test_algorithm_1_counts_the_cells_that_decide_and_only_for_correct_samples(tmp_path):
    class Planted:
        def masked_logits(self, window, masks):
            return (masks[:, 1, 5:10].sum(axis=1) - 2.0 * masks[:, 7, :5].sum(axis=1)).astype("f")

    def scored(group, logit):
        clip = Clip(person(tmp_path, "a", group, sex="female"), np.zeros(RATE), ())
        return Scored(clip, Planted(), np.zeros((13, 44)), logit)

    samples = [
        scored("patient", 1),
        scored("patient", 2),
        scored("patient", -1),
        scored("control", -1),
    ]
    explained = biomarkers.explain_correct(samples, LimeConfig(sampling="paper"))
    patient, control = (
        biomarkers.counts(biomarkers.of_class(explained, patient=each)) for each in (True, False)
    )
    assert patient[1, 5:10].tolist() == [2] * 5 and patient.sum() == 10
    assert control[7, :5].tolist() == [1] * 5 and control.sum() == 5
    table = biomarkers.significance_table(explained, "Patient", by_time=True)
    assert "| Women | Control | 0.200 " in table and "| -0.83, p = " in table and "Men" not in table


@pytest.mark.parametrize("kind", ["SVM", "Random forest"])
def test_baselines_cannot_score_by_knowing_the_speaker_or_which_group_is_one_short(tmp_path, kind):
    rng, owners = np.random.default_rng(0), np.repeat(np.arange(20), 3)
    people = [person(tmp_path, str(n), "patient" if n % 2 else "control") for n in owners]
    values = rng.normal(size=(20, 30))[owners] + rng.normal(0, 0.01, (60, 30))
    samples = baselines.Samples(people, list(map(str, range(30))), values)
    scores = baselines.leave_one_speaker_out(kind, samples, "")
    assert np.mean((scores > 0) == samples.patient) <= 0.8  # a leak would give 1


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """Ten people, who each say a word of 0.5 s as a control and of 0.9 s as a patient."""
    folder, rows = tmp_path_factory.mktemp("words"), []
    for number in range(10):
        for patient in (False, True):
            speech = voice(number, patient=patient)
            onset = np.argmax(np.abs(speech) > 0.05)
            word = speech[onset : onset + int((0.9 if patient else 0.5) * RATE)]
            soundfile.write(folder / f"{len(rows)}.wav", np.pad(word, RATE // 4), RATE)
            rows.append(
                {
                    "path": f"{len(rows)}.wav",
                    "speaker": number,
                    "group": "patient" if patient else "control",
                    "diagnosis": "simulated dysarthria" if patient else "",
                    "sex": "M" if number % 5 < 3 else "F",
                    "task": "word",
                    "split": f"fold{number % 2}",
                }
            )
    return write_table(folder / "manifest.csv", rows), folder / "work"


def test_the_word_preset_hears_lone_words_as_well_as_the_agent(analyzer, tmp_path):
    speech, who = read(CLEAR, rate=RATE), person(tmp_path, "a", "control")
    words = [np.pad(word, RATE // 2) for word in np.array_split(speech, 40)]
    in_sentences, in_words = (
        [bool(list(extractor.utterances([word]))) for word in words]
        for extractor in (analyzer.extractor, analyzer.extractor.for_words())
    )
    found = [bool(list(hear_clips(analyzer.extractor, who, word, "word"))) for word in words]
    assert found == in_words != in_sentences


def test_the_agent_runs_a_word_bundle_on_just_what_training_saw(words, tmp_path, analyzer):
    manifest, work = words
    run("train", manifest, "--preset", "word", *STEPS, "--work", work, "--output", tmp_path)
    agent = Analyzer(AnalysisConfig(models=str(tmp_path)))
    cnn = agent.extractor.cnn
    assert (cnn.spec.front_end.rate, agent.rules.free.cnn) == (22050, 0)
    control, patient = (
        agent.analyze_file(manifest.with_name(f"{n}.wav"), task="word") for n in "01"
    )
    assert control.screening.cnn < patient.screening.cnn and len(patient.explanation.top) == 5

    samples = soundfile.read(manifest.with_name("1.wav"), dtype="float32")[0]
    clips = list(hear_clips(analyzer.extractor, person(tmp_path, "a", "patient"), samples, "word"))
    seen = agent.extractor.for_words().gather([samples]).evidence.cnn.top_window.inputs
    restored = seen * np.array(cnn.spec.scale)[:, None] + np.array(cnn.spec.mean)[:, None]
    assert as_examples(clips, cnn.spec).cepstra[0] == pytest.approx(restored, abs=0.01)
    assert "half on the men" in (tmp_path / "README.md").read_text()
    with pytest.raises(PhonoscopeError, match="was trained on these speakers"):
        run(
            "biomarkers",
            "--manifest",
            manifest,
            "--models",
            tmp_path,
            "--work",
            work,
            "--output",
            work,
        )


def test_biomarkers_writes_figure_7_and_its_tables_and_calls_simulation_so(words, tmp_path):
    manifest, work = words
    printed = run(
        "biomarkers", "--manifest", manifest, *STEPS, "--work", work, "--output", tmp_path
    )
    assert "Of 20 held-out samples from 10 speakers" in printed
    assert "| Women | Simulated patient |" in printed and "Table 4" in printed
    counts = json.loads((tmp_path / "biomarkers.json").read_text())["counts"]
    assert np.array_equal(
        np.add(counts["men"]["patient"], counts["women"]["patient"]), counts["all"]["patient"]
    )
    assert (tmp_path / "biomarkers.png").read_bytes().startswith(b"\x89PNG")


def test_baselines_gives_table_2_and_both_figures(words, tmp_path):
    manifest, work = words
    printed = run("baselines", "--manifest", manifest, *STEPS, "--work", work, "--output", tmp_path)
    rows = [line.split(" | ") for line in printed.splitlines() if line.count("|") == 9][2:]
    assert [row[1] for row in rows] == ["Women", "Women", "Men", "Men", "All", "All", "All"]
    assert rows[-1][0] == "| CNN" and float(rows[-2][2]) >= 0.9
    assert (tmp_path / "importance.png").exists() and (tmp_path / "prediction.png").exists()


def test_a_held_out_speakers_speech_cannot_change_their_cnn(words):
    manifest, work = words

    def weights(name, spoil):
        study = Study(load_cohort([manifest], None), load_bundle(), Method(8), Workspace(work))
        study.examples.cepstra[study.examples.speaker == "3"] += spoil
        return np.concatenate([each.ravel() for each in study.fit(name, ["3"]).weights]), study

    first, study = weights("same", 0)
    (study.work.folder / "cnn-same.pickle").unlink()
    assert np.array_equal(first, weights("same", 100)[0])
