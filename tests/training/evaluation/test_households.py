import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonoscope.audio.files import read
from phonoscope.home.baseline import BaselineStats
from phonoscope.home.changes import DRIFT
from phonoscope_training.evaluation import home_trials
from phonoscope_training.evaluation.home_scenes import Acoustics, Tape, levelled
from phonoscope_training.evaluation.home_variation import highest_drift, variances
from phonoscope_training.simulate.held_out import slur
from support.data import CLEAR
from support.voices import RATE, join, quiet, spoken


@given(st.lists(st.floats(2, 10), min_size=1, max_size=5))
def test_a_tape_s_turns_follow_one_another_and_are_about_as_long_as_asked(lengths):
    tape = Tape(np.arange(3 * RATE, dtype=np.float32), np.random.default_rng(0))
    turns = [tape.turn(seconds) for seconds in lengths]
    assert [len(turn) / RATE for turn in turns] == pytest.approx(lengths, abs=0.51)
    assert set(np.diff(np.concatenate(turns))) <= {1, 1 - 3 * RATE}


def test_the_variances_of_made_up_speakers_are_recovered():
    rng, between, within = np.random.default_rng(0), 0.05, 0.2

    def session(person):
        values = person + rng.normal(0, between, 3) + rng.normal(0, within / 8**0.5, (5, 3))
        return [
            BaselineStats(samples=1, seconds=8, excess=tuple(8 * row), squares=tuple(8 * row**2))
            for row in values
        ]

    found = variances([[session(own) for _ in range(3)] for own in rng.normal(0, 1, (300, 3))])
    assert np.sqrt(found[0]) == pytest.approx([between] * 3, rel=0.12)
    assert np.sqrt(found[1]) == pytest.approx([within] * 3, rel=0.05)


def test_a_month_drifts_only_if_it_slows():
    sample, rng = BaselineStats(samples=1, seconds=8), np.random.default_rng(0)
    sessions = [[sample] * 8] * 2
    assert highest_drift(sessions, 0, 1, rng) == 0
    assert highest_drift(sessions, 0.3, 1, rng) > DRIFT


def test_a_staged_household_files_the_resident_and_alerts_on_an_onset(analyzer, monkeypatch):
    monkeypatch.setattr(home_trials, "_ONSETS", 1)
    monkeypatch.setattr(home_trials, "ROUTINE", home_trials.ROUTINE[1:2])
    own, other = np.tile(read(CLEAR, rate=RATE), 3), join(spoken("man", "sentence"), 0.3)
    room = Acoustics(np.ones(1, np.float32), levelled(other), [quiet(5)])
    rng = np.random.default_rng(0)
    household = home_trials.Household(analyzer, room, own, [own], [other], slur, rng)
    outcome = household.run("ada", 1, with_drift=False)
    shares = {who: outcome.filed_s[who] / seconds for who, seconds in outcome.spoken_s.items()}
    assert shares["resident"] > 0.7 and shares["visitor"] < 0.05
    assert not outcome.false_alerts and outcome.onsets_s[0] and outcome.onset_in_company_s
