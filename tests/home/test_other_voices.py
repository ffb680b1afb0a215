"""Televisions, visitors, and a resident whose voice is no longer recognised."""

import numpy as np
import pytest

from phonoscope.audio.files import read
from phonoscope.device.clock import MINUTE_S
from phonoscope.home import wording
from phonoscope.home.check import ANSWER_S
from phonoscope_training.augment import channel, noises
from phonoscope_training.simulate.held_out import slur
from support.data import SLURRED
from support.home import codes
from support.voices import RATE, join, quiet


@pytest.fixture(scope="module")
def stranger(speech):
    """Slurred, and not in the resident's voice."""
    return speech.of(slur(speech.visitor_audio[: 6 * RATE], np.random.default_rng(0), 1.3))


def short_turns(samples, between):
    starts = range(0, len(samples) - 2 * RATE, 3 * RATE)
    return join(
        *(part for start in starts for part in (samples[start : start + 3 * RATE], between))
    )


def over_television(samples, speech):
    return noises.mix(samples, np.resize(speech.visitor_audio, len(samples)), 15)


def test_atypical_speech_in_an_unknown_voice_alerts_and_stores_nothing_of_it(house, stranger):
    house.hear(stranger)
    assert [said.text for said in house.said] == [wording.ASK]
    house.wait(ANSWER_S, 2)
    (alert,) = house.alerts
    assert (alert.kind, alert.urgent) == ("unknown_voice", True)
    assert codes(alert)[:2] == ["unknown_voice", "no_response"]
    assert not (house.results or alert.results or alert.shifts) and house.said[-1].alarm


def test_an_answer_in_that_voice_spares_the_second_question(house, stranger):
    house.hear(stranger, 2)
    house.wait(ANSWER_S)
    assert [alert.kind for alert in house.alerts] == ["unknown_voice"]
    assert wording.ASK_AGAIN not in [said.text for said in house.said]


def test_a_usual_answer_clears_a_slurring_visitor_for_a_while(house, speech, stranger):
    house.hear((stranger + speech.usual) * 3)
    house.wait(ANSWER_S, 3)
    assert [said.text for said in house.said] == [wording.ASK, wording.THANKS]
    assert not house.alerts and len(house.results) == 3
    house.wait(30 * MINUTE_S)
    house.hear(stranger)
    assert house.said[-1].text == wording.ASK


def test_what_the_resident_said_before_the_question_is_no_answer(house, speech, stranger):
    house.hear(speech.of(speech.audio[: 5 * RATE]))
    house.hear(stranger)
    house.wait(ANSWER_S, 2)
    assert len(house.results) == 1
    assert [(alert.kind, alert.urgent) for alert in house.alerts] == [("unknown_voice", True)]


def test_a_changed_answer_in_the_resident_s_voice_is_a_sudden_change(house, speech, stranger):
    house.hear(stranger + speech.altered(0.6))
    assert [alert.kind for alert in house.alerts] == ["sudden_change"]


def test_a_brief_answer_alerts_without_urgency(house, speech, stranger):
    house.hear(stranger + speech.word)
    house.wait(ANSWER_S, 2)
    assert [(alert.kind, alert.urgent) for alert in house.alerts] == [("unknown_voice", False)]


def test_that_check_outlasts_a_power_cut(house, stranger):
    house.hear(stranger)
    house.restart()
    house.wait(ANSWER_S, 3)
    assert [alert.kind for alert in house.alerts] == ["unknown_voice"]


def test_hours_of_other_voices_alone_are_shown_until_the_resident_speaks(house, speech):
    for _ in range(10):
        assert not house.home.notices
        house.hear(speech.visitor)
        house.wait(14 * MINUTE_S)
        if house.home.notices:
            break
    assert [notice.code for notice in house.home.notices] == ["only_other_voices"]
    assert "none of it" in house.home.status and not house.said
    house.hear(speech.usual)
    assert not house.home.notices


def test_two_visits_with_a_night_between_are_not_hours_of_speech(house, speech):
    for _ in range(2):
        house.hear(speech.visitor)
        house.wait_hours(10)
    assert not house.home.notices


def test_short_turns_between_a_partner_s_are_pooled_without_them(house, speech):
    house.hear(
        speech.of(short_turns(speech.audio, join(0.4, speech.visitor_audio[: 3 * RATE], 0.4)))
    )
    house.wait(60)
    own = speech.usual[0].evidence.speech_s
    assert sum(result.speech_s for result in house.results) == pytest.approx(own, abs=2)
    assert len(house.results[0].turns) >= 3 and not house.alerts


def test_sudden_slurring_in_short_turns_over_a_television_alerts(house, speech):
    house.hear(speech.of(over_television(short_turns(speech.audio, quiet(3)), speech)), 2)
    assert house.results and not house.alerts
    house.hear(
        speech.of(over_television(short_turns(read(SLURRED, rate=RATE), quiet(3)), speech)), 2
    )
    assert house.alerts and house.alerts[0].kind in ("sudden_change", "unknown_voice")


def test_a_noise_gate_raises_no_alert(house, speech):
    for seed in range(6):
        house.hear(speech.of(channel.gate(speech.audio, np.random.default_rng(seed))), 2)
    house.wait(ANSWER_S, 3)
    assert len(house.results) >= 6 and not house.alerts


def test_with_nobody_enrolled_a_result_holds_one_voice(empty_house, speech):
    slurred = read(SLURRED, rate=RATE)
    carer = speech.visitor_audio[: int(2.5 * RATE)]
    empty_house.hear(speech.of(join(carer, 2.0, slurred[: 6 * RATE], 0.4, carer)))
    empty_house.keep(empty_house.home.finish(empty_house.now))
    patient, other = empty_house.results
    assert patient.screening.verdict == "atypical" and len(patient.turns) == 1
    assert other.screening.verdict != "atypical" and len(other.turns) == 2


def test_a_voice_far_quieter_than_the_resident_s_must_stay_atypical(house, speech, monkeypatch):
    monkeypatch.setattr("phonoscope.home.strangers.Strangers._is_marked", lambda *_: False)
    house.hear(speech.usual)
    house.wait(2 * MINUTE_S)
    distant = speech.of(0.1 * slur(speech.visitor_audio[: 6 * RATE], np.random.default_rng(0), 1.3))
    house.hear(distant)
    house.wait(ANSWER_S)
    assert not house.said
    house.hear(distant, 4)
    assert house.said[0].text == wording.ASK


def test_only_the_resident_s_turns_are_passed_on(house, speech):
    passed = []
    house.home.on_turn = lambda whose, utterance: passed.append(whose)
    house.hear(speech.visitor)
    assert not passed
    house.hear(speech.usual)
    assert set(passed) == set(house.home.subjects) == {"ada"}
