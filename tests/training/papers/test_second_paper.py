import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from phonoscope.core import PhonoscopeError
from phonoscope.core.phonology import FEATURES
from phonoscope.samples import TEXT
from phonoscope_training.papers.ratings import evaluator_weighted, leave_one_out
from phonoscope_training.simulate.held_out import slur
from support.cohorts import RATE, cohort, cohort_rows, run, voice, write_table


def rows_of(printed):
    cells = (line.strip("| ").split(" | ") for line in printed.splitlines() if line[:1] == "|")
    return {row[0]: row[1:] for row in cells}


def test_a_careless_rater_counts_for_less_and_a_contrary_one_for_nothing():
    rng = np.random.default_rng(0)
    truth = rng.uniform(1, 7, 200)
    raters = [*(truth + rng.normal(0, 0.3, (3, 200))), rng.uniform(1, 7, 200), 8 - truth]
    combined, weights = evaluator_weighted(np.transpose(raters))
    assert weights[0] > weights[3] > weights[4] == 0
    assert np.abs(combined - truth).mean() < 0.7 * np.abs(np.mean(raters, axis=0) - truth).mean()


@given(arrays(float, (6, 3), elements=st.sampled_from([1.0, 2.0, 5.0, 7.0, np.nan])))
def test_a_combined_rating_lies_among_those_that_were_given(ratings):
    ratings[:, 0] = np.nan_to_num(ratings[:, 0], nan=4)
    combined, _ = evaluator_weighted(ratings)
    assert np.all(combined >= np.nanmin(ratings, axis=1) - 1e-9)
    assert np.all(combined <= np.nanmax(ratings, axis=1) + 1e-9)


def test_a_speakers_own_rating_never_reaches_their_prediction():
    rng = np.random.default_rng(0)
    distances = rng.random((20, 15))
    ratings = 3 * distances[:, 2] + rng.normal(0, 0.1, 20)
    before = leave_one_out(distances, ratings, choose_inside=True)
    assert np.corrcoef(before, ratings)[0, 1] > 0.95
    ratings[0] = 100
    assert leave_one_out(distances, ratings, choose_inside=True)[0] == pytest.approx(before[0])


def test_table_2_follows_several_raters_of_worsening_speech(tmp_path):
    rows = []
    for number in range(7):
        samples = slur(voice(number)[: 7 * RATE], np.random.default_rng(0), number / 5)
        soundfile.write(tmp_path / f"{number}.wav", samples, RATE)
        given = {"Rater 1": number + 1, "rater_2": "NA" if number == 3 else f"{number},5"}
        rows.append({"path": f"{number}.wav", "speaker": number, **given})
    printed = run("ratings", "--manifest", write_table(tmp_path / "m.csv", rows))
    table = rows_of(printed)
    assert "evaluator-weighted" in printed and set(FEATURES) < set(table)
    assert float(table["`articulation_rate`"][0].split("**")[1]) < -0.8


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "no column is named 'rating'"),
        ({"rating": "mild"}, "line 2: the rating 'mild' is not a number"),
        ({"rating": ""}, "no reading or free speech has a rating"),
        ({"rating": 3}, "too few speakers: 1 of 1"),
    ],
)
def test_ratings_that_cannot_be_used_say_why(tmp_path, columns, message):
    with pytest.raises(PhonoscopeError, match=message):
        run("ratings", "--manifest", cohort(tmp_path, controls=1, seconds=4, **columns))


def test_ratings_are_of_the_part_that_the_manifest_names(tmp_path):
    manifest = cohort(tmp_path, controls=1, seconds=4, rating=3, start=1, end=60)
    with pytest.raises(PhonoscopeError, match="from 1 to 60 s goes past the end"):
        run("ratings", "--manifest", manifest)


def test_table_1_scores_the_test_split_beside_the_majority(tmp_path):
    manifest = cohort(tmp_path, controls=2, text=TEXT, split=lambda n: "test" if n else "train")
    arguments = ("accuracy", "--manifest", manifest, "--work", tmp_path / "work")
    with pytest.raises(PhonoscopeError, match="no recording has phone labels"):
        run(*arguments)
    run("align", "--manifest", manifest)
    printed = run(*arguments)
    majority, accuracy, f1 = map(float, rows_of(printed)["**mean**"])
    assert "of 1 speakers" in printed and set(FEATURES) < set(rows_of(printed))
    assert 50 < majority < 85 < accuracy and 0.7 < f1 < 1
