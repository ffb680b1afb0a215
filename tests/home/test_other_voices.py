"""Televisions, visitors, and a resident whose voice is no longer recognised."""

import numpy as np
import pytest

from phonoscope.audio.files import read
from phonoscope.device.clock import DAY_S, MINUTE_S
from phonoscope.home import wording
from phonoscope.home.check import ANSWER_S
from phonoscope.home.recognition import Recognition
from phonoscope.home.records import load_enrolments
from phonoscope.home.voices import Traits, Voices
from phonoscope.speakers import diarization
from phonoscope_training.augment import channel, noises
from phonoscope_training.simulate.held_out import slur
from support.data import SLURRED
from support.home import codes
from support.voices import RATE, join, quiet, tone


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


def test_a_patient_merged_with_a_carer_is_not_cleared(empty_house, speech, monkeypatch):
    monkeypatch.setattr(diarization, "_ONE_VOICE", -99)
    patient = read(SLURRED, rate=RATE)[: 4 * RATE] / 5
    empty_house.hear(speech.of(join(speech.audio, 0.4, patient)))
    (result,) = empty_house.results
    assert (result.screening.verdict, codes(result.screening)) == (
        "inconclusive",
        ["several_voices"],
    )


@pytest.fixture(scope="module")
def distant(speech):
    return speech.of(0.1 * slur(speech.visitor_audio[: 6 * RATE], np.random.default_rng(0), 1.3))


def test_a_voice_far_quieter_than_the_resident_s_must_stay_atypical(house, speech, distant):
    house.hear(speech.usual)
    house.wait(2 * MINUTE_S)
    house.hear(distant)
    house.wait(ANSWER_S)
    assert not house.said
    house.hear(distant, 4)
    assert house.said[0].text == wording.ASK


def test_the_resident_s_level_outlasts_a_restart(empty_house, speech, distant):
    house = empty_house
    house.enrol(speech.of(0.1 * speech.audio))
    house.hear(speech.usual, 8)
    house.keep(house.home.finish(house.now))
    house.restart()
    house.hear(distant)
    assert not house.said


def test_the_resident_s_own_change_counts_from_a_distance(house, speech):
    house.hear(speech.usual)
    house.hear(speech.of(0.2 * read(SLURRED, rate=RATE)), 2)
    assert house.alerts


def test_a_television_is_sampled_and_the_resident_is_always_measured(house, speech, monkeypatch):
    extractor, measured = house.analyzer.extractor, []
    television = next(extractor.segments([0.15 * speech.visitor_audio[: 5 * RATE]]))
    resident = speech.usual[0].segment
    hear = extractor.hear
    monkeypatch.setattr(extractor, "hear", lambda s, **k: measured.append(s) or hear(s, **k))
    for segment in [television] * 12:
        house.wait(5)
        house.keep(house.home.hear(segment, house.now, microphone="usb"))
    assert 2 <= len(measured) <= 4
    for _ in range(3):
        house.wait(15)
        house.keep(house.home.hear(resident, house.now, microphone="usb"))
    assert len(house.results) == 3


def test_slurring_between_the_resident_s_usual_turns_is_a_visitor_s(house, speech, stranger):
    talk = join(stranger[0].segment.samples, 0.4, speech.audio[: 6 * RATE])
    house.hear(speech.of(talk), 3)
    house.wait(ANSWER_S, 3)
    assert house.results and not house.alerts and not house.said


def test_a_slurring_visitor_hides_no_change_in_the_resident(house, speech, stranger):
    house.hear((stranger + speech.usual) * 2)
    house.hear(speech.of(read(SLURRED, rate=RATE)), 3)
    assert house.alerts


def test_a_healthy_partner_s_turns_hide_no_change_and_answer_no_check(house, speech):
    between = join(0.4, speech.visitor_audio[: 4 * RATE], 0.4)
    house.hear(speech.of(short_turns(read(SLURRED, rate=RATE), between)), 2)
    assert house.alerts and house.said[0].text == wording.ASK


def test_an_onset_is_not_diluted_by_the_usual_speech_before_it(house, speech):
    house.hear(speech.of(speech.audio[: 8 * RATE]))
    assert not house.results
    house.hear(speech.of(read(SLURRED, rate=RATE)[: 6 * RATE]))
    assert [said.text for said in house.said] == [wording.ASK]


def test_a_voice_that_was_met_is_less_like_the_resident_s_until_forgotten(house, speech):
    voices = Voices(house.analyzer)
    recognition = Recognition(load_enrolments(house.store, "ada")[0], voices)
    visitor, own = (
        sum((voices.traits(turn) for each in said for turn in voices.turns(each)), Traits())
        for said in (speech.visitor, speech.usual)
    )
    at_first, own_at_first = map(recognition.similarity, (visitor, own))
    recognition.learn(visitor, 0, may_be_changed=True)
    assert recognition.similarity(visitor) == at_first
    recognition.learn(visitor, 0, may_be_changed=False)
    assert recognition.similarity(visitor) < at_first - 1
    assert recognition.similarity(own) == own_at_first
    recognition.forget_old(DAY_S)
    assert recognition.similarity(visitor) == at_first


def test_a_badly_heard_resident_does_not_become_their_own_rival(house, speech, monkeypatch):
    voices = Voices(house.analyzer)
    recognition = Recognition(load_enrolments(house.store, "ada")[0], voices)
    own = sum((voices.traits(turn) for turn in voices.turns(speech.usual[0])), Traits())
    monkeypatch.setattr(voices, "similarity", lambda *_: 0.5)
    recognition.learn(own, 0, may_be_changed=False)
    assert recognition.similarity(own) == 0.5


def test_lost_audio_is_told_with_the_next_speech(house, speech):
    hum = next(speech.extractor.segments([tone(200, 1.0)]))
    house.keep(house.home.hear(hum, house.now, microphone="usb", lost_s=0.5))
    house.hear(speech.usual, 2)
    assert [result.quality.lost_s for result in house.results] == [0.5, 0]


def test_only_the_resident_s_turns_are_passed_on(house, speech):
    passed = []
    house.home.on_turn = lambda whose, utterance: passed.append(whose)
    house.hear(speech.visitor)
    assert not passed
    house.hear(speech.usual)
    assert set(passed) == set(house.home.subjects) == {"ada"}
