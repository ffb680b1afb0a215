import dataclasses
from copy import copy

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonoscope.core import PhonoscopeError
from phonoscope.features.mfcc import MfccSettings, mfcc
from phonoscope.features.segments import Segment
from phonoscope.features.voice_frames import voice_frames
from phonoscope.home.enrolling import against_earlier
from phonoscope.home.records import load_enrolments
from phonoscope.messages.result import Reason, Screening
from phonoscope.pipeline.screener import Screener
from support.home import codes
from support.voices import join, quiet, tone


def test_with_nobody_enrolled_anyone_is_screened_and_nothing_alerts(empty_house, speech):
    empty_house.hear(speech.usual + speech.visitor + speech.altered(0.4) * 3)
    empty_house.wait_hours(100)
    assert len(empty_house.results) >= 5 and not empty_house.alerts and not empty_house.said
    assert {(result.subject, result.comparison) for result in empty_house.results} == {(None, None)}
    assert "monitors no one" in empty_house.home.status


def test_the_installed_service_waits_for_an_enrolment(empty_house, speech):
    empty_house.restart(require_enrolment=True)
    empty_house.hear(speech.usual)
    assert not empty_house.home.listening and not empty_house.messages
    empty_house.enrol(speech.usual)
    assert empty_house.home.listening and empty_house.home.enrolled


def test_short_utterances_are_pooled_and_judged_when_the_talk_stops(house, speech):
    house.hear(speech.word)
    house.wait(60)
    assert not house.results
    house.hear(speech.word, 3)
    house.wait(60)
    (result,) = house.results
    assert result.speech_s == pytest.approx(4 * speech.word[0].evidence.speech_s, abs=0.01)
    assert result.screening.verdict != "inconclusive"


def test_yesterday_s_words_are_not_pooled_with_today_s(empty_house, speech):
    for _ in range(5):
        empty_house.hear(speech.word)
        empty_house.wait_hours(1)
    assert not empty_house.results


def test_a_visitor_leaves_no_trace_in_the_store(house, speech):
    def stored():
        return house.store.count(), house.store._database.rows("SELECT * FROM documents")

    before = stored()
    house.hear(speech.visitor, 3)
    house.wait(60)
    assert stored() == before and not house.messages


def test_a_visitor_s_turn_is_cut_out_of_a_conversation(house, speech):
    own = speech.audio[: 9 * 16000]
    (conversation,) = speech.of(join(own, 0.4, speech.visitor_audio[: 8 * 16000]))
    house.hear([conversation])
    house.wait(60)
    (result,) = house.results
    assert result.speech_s == pytest.approx(speech.of(own)[0].evidence.speech_s, abs=2)
    assert result.speech_s < conversation.evidence.speech_s - 3


def test_two_enrolled_people_each_get_their_own_results(house, speech):
    house.enrol(speech.visitor, "ben")
    house.hear(speech.usual + speech.visitor)
    house.wait(60)
    ada, *bens = (result.subject for result in house.results)
    assert (ada, set(bens)) == ("ada", {"ben"})
    house.restart(subject="ben")
    house.hear(speech.usual)
    assert len(house.results) == 1 + len(bens)


def test_a_new_microphone_suspends_until_enrolled_again_and_both_baselines_stay(house, speech):
    house.microphone = "hat"
    house.hear(speech.altered(0.5), 4)
    assert {codes(result.comparison)[0] for result in house.results} == {"new_microphone"}
    assert [alert.kind for alert in house.alerts] == ["suspended"]
    assert "suspended" in house.home.status
    house.enrol(speech.usual)
    old, new = load_enrolments(house.store, "ada")
    for house.microphone, enrolment in (("hat", new), ("usb", old)):
        house.hear(speech.usual)
        comparison = house.results[-1].comparison
        assert (comparison.state, comparison.baseline) == ("unchanged", enrolment.id)


def test_a_baseline_from_files_adopts_the_first_microphone(empty_house, speech):
    empty_house.microphone = None
    empty_house.enrol(speech.usual)
    for empty_house.microphone in ("usb", "hat"):
        empty_house.hear(speech.usual)
    assert [result.comparison.state for result in empty_house.results] == ["unchanged", "suspended"]


def test_another_room_suspends_and_the_old_one_resumes(empty_house, speech):
    house = empty_house
    house.enrol(speech.altered(clarity_db=20))
    house.hear(speech.usual, 25)
    assert {codes(result.comparison)[0] for result in house.results} == {"new_room"}
    assert [alert.kind for alert in house.alerts] == ["suspended"]
    house.hear(speech.altered(clarity_db=20))
    assert house.results[-1].comparison.state == "unchanged"
    assert "suspended" not in house.home.status


def test_speech_that_an_accent_may_explain_is_not_taken_for_another_room(
    empty_house, speech, monkeypatch
):
    house, judge = empty_house, Screener.judge
    house.enrol(speech.altered(clarity_db=20))
    doubt = Screening(verdict="inconclusive", reasons=(Reason(code="accent_or_disorder", text=""),))
    monkeypatch.setattr(
        Screener,
        "judge",
        lambda *a, **k: msgspec.structs.replace(judge(*a, **k), screening=doubt),
    )
    house.hear(speech.usual)
    assert house.results[-1].comparison.state != "suspended"


def test_erasing_makes_a_running_home_forget_and_stop_listening(house, speech):
    house.hear(speech.altered(0.7), 4)
    house.hear(speech.word)
    house.store.erase("ada")
    house.hear(speech.usual, 2)
    house.wait_hours(30)
    house.keep(house.home.finish(house.now))
    assert not house.home.listening and not house.open_alerts
    assert not house.store.count() and not house.store._database.rows("SELECT * FROM documents")


def test_enrolment_refuses_too_little_speech_and_noise(empty_house, speech):
    with pytest.raises(PhonoscopeError, match="20 s is needed"):
        empty_house.enrol(speech.word)
    clipped = speech.of(np.clip(speech.audio * 30, -1, 1))
    with pytest.raises(PhonoscopeError, match="clipped"):
        empty_house.enrol(clipped)


def test_enrolment_refuses_two_voices(empty_house, speech):
    with pytest.raises(PhonoscopeError, match="more than one voice"):
        empty_house.enrol(speech.usual + speech.visitor)


def test_enrolling_again_tells_of_a_decline_or_another_voice(house, speech):
    def told(utterances):
        enrolment = house.enrol(utterances)
        return [reason.code for reason in against_earlier(enrolment, house.store, house.analyzer)]

    assert told(speech.usual) == []
    assert told(speech.altered(0.7)) == ["slower"]
    assert "other_voice" in told(speech.visitor)


@pytest.mark.parametrize("hz", [80, 130, 220, 330])
def test_pitch_is_found_within_two_percent(hz):
    samples = tone(hz, 1.0, (1, 0.8, 0.6, 0.4, 0.2)) + quiet(1.0)
    frames = voice_frames(Segment(0.0, 16000, samples, mfcc(samples, MfccSettings())))
    assert 100 * 2 ** np.median(frames.pitch) == pytest.approx(hz, rel=0.02)
