from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phonoscope.audio.files import read
from phonoscope.device.clock import DAY_S, HOUR_S
from phonoscope.home import changes, wording
from phonoscope.home.baseline import WATCHED, Baseline, BaselineStats, stats
from phonoscope.home.check import ANSWER_S
from phonoscope.home.records import load_enrolments, load_state
from support.data import SLURRED
from support.home import codes

CHANGED, MARKED, SEVERE = 0.7, 0.45, 0.2
"""Paces."""


def learned_days(house):
    return len(load_state(house.store, load_enrolments(house.store, "ada")[0]).learned)


def test_usual_speech_is_compared_and_raises_nothing(house, speech):
    house.hear(speech.usual, 8)
    assert {(r.subject, r.comparison.state) for r in house.results} == {("ada", "unchanged")}
    assert tuple(shift.measure for shift in house.results[0].comparison.shifts) == WATCHED
    assert not house.alerts and not house.said


def test_a_voice_that_starts_to_slur_is_kept_and_alerted(house, speech):
    house.hear(speech.usual)
    typical_until = house.time
    house.hear(speech.of(read(SLURRED, rate=16000)), 3)
    alert = house.alerts[0]
    assert (alert.kind, alert.urgent, alert.subject) == ("sudden_change", False, "ada")
    assert {"slower", "last_typical", "exam_requested"} <= set(codes(alert))
    assert alert.last_typical == typical_until
    assert len(alert.results) >= 2 and all(map(house.store.get, alert.results))
    assert any(announcement.alarm for announcement in house.said)


def test_someone_who_always_slurs_sets_off_nothing(empty_house, speech):
    slurred = speech.of(read(SLURRED, rate=16000))
    empty_house.enrol(slurred)
    for _ in range(3):
        empty_house.live_a_day(slurred)
    assert {result.screening.verdict for result in empty_house.results} == {"atypical"}
    assert not empty_house.alerts and not empty_house.said


def test_one_changed_sample_is_not_enough(house, speech):
    house.hear(speech.altered(CHANGED))
    house.hear(speech.usual, 6)
    assert house.results[0].comparison.state == "changed"
    assert not house.alerts


def test_slowing_alone_alerts_and_says_by_how_much(house, speech):
    house.hear(speech.altered(CHANGED), 4)
    (alert,) = house.alerts
    rate = alert.shifts[0]
    assert rate.value / rate.baseline == pytest.approx(CHANGED, abs=0.02)
    assert "30% slower" in alert.reasons[0].text


def test_faster_speech_is_no_alarm(house, speech):
    house.hear(speech.altered(1.5), 6)
    assert house.results and not house.alerts


def test_the_repeat_is_counted_across_a_power_cut(house, speech):
    house.hear(speech.altered(0.62))
    house.restart()
    house.hear(speech.altered(0.62))
    assert [alert.kind for alert in house.alerts] == ["sudden_change"]


def test_a_marked_change_asks_at_once_and_no_answer_is_urgent(house, speech):
    house.hear(speech.altered(MARKED))
    assert [said.text for said in house.said] == [wording.ASK] and not house.alerts
    house.wait(ANSWER_S, 2)
    (alert,) = house.alerts
    assert alert.urgent and "no_response" in codes(alert) and "worsened" not in codes(alert)
    assert [said.alarm for said in house.said] == [False, False, True]


def test_a_repeated_change_is_checked_too_and_the_same_alert_becomes_urgent(house, speech):
    house.hear(speech.altered(CHANGED), 2)
    house.wait(ANSWER_S, 2)
    first, second = house.alerts
    assert (first.urgent, second.urgent) == (False, True)
    assert (first.episode, first.results) == (second.episode, second.results)


def test_the_television_cannot_answer_the_check(house, speech):
    house.hear(speech.altered(MARKED))
    house.hear(speech.visitor)
    house.wait(ANSWER_S, 2)
    assert [alert.urgent for alert in house.alerts] == [True]


def test_a_usual_answer_ends_the_check(house, speech):
    house.hear(speech.altered(MARKED))
    house.hear(speech.usual)
    house.wait(ANSWER_S, 4)
    assert house.said[-1].text == wording.THANKS and not house.alerts


def test_a_short_answer_that_leans_towards_a_disorder_clears_nobody(house, speech, monkeypatch):
    house.hear(speech.altered(MARKED))
    monkeypatch.setattr("phonoscope.home.watch.points", lambda *_: changes.LEANING)
    house.hear(speech.of(speech.audio[: 5 * 16000]))
    assert wording.THANKS not in [said.text for said in house.said]
    house.hear(speech.usual)
    assert house.said[-1].text == wording.THANKS


def test_a_changed_answer_is_the_repeat(house, speech):
    house.hear(speech.altered(MARKED), 2)
    house.wait(ANSWER_S, 3)
    assert [(alert.kind, alert.urgent) for alert in house.alerts] == [("sudden_change", False)]


def test_an_answer_too_short_to_judge_alerts_without_urgency(house, speech):
    house.hear(speech.altered(MARKED))
    house.hear(speech.word)
    house.wait(ANSWER_S, 2)
    (alert,) = house.alerts
    assert not alert.urgent and "brief_response" in codes(alert)


def test_a_check_cut_short_by_a_restart_is_asked_again(house, speech):
    house.hear(speech.altered(MARKED))
    house.restart()
    house.wait(1)
    assert [said.text for said in house.said] == [wording.ASK] * 2 and not house.alerts


def test_an_acknowledged_change_alerts_again_only_on_worsening(house, speech):
    house.hear(speech.altered(CHANGED), 4)
    house.acknowledge()
    house.restart()
    for _ in range(10):
        house.live_a_day(speech.altered(CHANGED))
    assert len(house.alerts) == 1
    house.hear(speech.altered(SEVERE), 2)
    assert len(house.alerts) == 2 and "worsened" in codes(house.alerts[1])


def test_a_change_that_passed_and_comes_back_alerts_again(house, speech):
    house.hear(speech.altered(CHANGED), 4)
    house.acknowledge()
    house.hear(speech.usual, 8)
    house.hear(speech.altered(CHANGED), 4)
    first, second = house.alerts
    assert first.episode != second.episode and "worsened" not in codes(second)


def test_a_slow_decline_is_not_absorbed_and_is_called_drift(house, speech):
    for day in range(30):
        house.live_a_day(speech.altered(1 - 0.25 * day / 29))
        if day % 7 == 3:
            house.restart()
    assert {alert.kind for alert in house.alerts} == {"drift"}
    assert house.alerts[0].last_typical < house.alerts[0].time - timedelta(days=2)
    first, last = (house.results[index].comparison.shifts[0].baseline for index in (0, -1))
    assert last > 0.96 * first


def test_everyday_speech_joins_the_baseline_unless_it_is_changed(house, speech):
    house.live_a_day(speech.altered(1.1))
    house.live_a_day(speech.altered(0.6))
    assert learned_days(house) == 1
    assert house.results[-1].comparison.shifts[0].baseline > (
        1.03 * house.results[0].comparison.shifts[0].baseline
    )


def test_a_device_that_is_on_for_minutes_a_day_still_counts_days(house, speech):
    for _ in range(3):
        house.hear(speech.usual, 2)
        house.time += timedelta(days=1)
        house.restart()
        house.wait(1)
    house.keep(house.home.finish(house.now))
    assert learned_days(house) == 3 and not house.alerts


def test_a_long_silence_raises_not_heard_once_and_survives_restarts(house, speech):
    house.hear(speech.usual)
    for _ in range(4):
        assert not house.alerts
        house.hear(speech.visitor)
        house.wait_hours(7)
        house.restart()
        house.wait(0)
    house.acknowledge()
    house.wait_hours(30)
    assert [alert.kind for alert in house.alerts] == ["not_heard"]
    house.hear(speech.usual)
    house.wait_hours(25)
    assert [alert.kind for alert in house.alerts] == ["not_heard"] * 2


def test_the_silence_that_alerts_is_learned_from_the_person(house, speech):
    for _ in range(7):
        house.live_a_day(speech.usual)
    house.hear(speech.usual)
    house.wait_hours(11)
    assert not house.alerts
    house.wait_hours(2)
    assert [alert.kind for alert in house.alerts] == ["not_heard"]


@pytest.mark.parametrize("jump", [timedelta(days=400), timedelta(days=-400)])
def test_a_jumping_clock_neither_raises_nor_hides_an_alert(house, speech, jump):
    house.hear(speech.usual)
    house.time, house.trusted = house.time + jump, False
    house.wait(1)
    assert not house.alerts
    house.hear(speech.altered(CHANGED), 4)
    (alert,) = house.alerts
    assert alert.clock_trusted is False
    assert timedelta(0) < alert.time - alert.last_typical < timedelta(minutes=2)


@given(st.lists(st.floats(0, 10 * DAY_S), max_size=14))
def test_the_silence_limit_stays_between_half_a_day_and_three(silences):
    assert 12 * HOUR_S <= changes.longest_usual_silence_s(silences) <= 3 * DAY_S


@given(paces=st.lists(st.floats(0.7, 1.3), min_size=1, max_size=8), pace=st.floats(0.3, 0.6))
def test_slower_speech_never_scores_lower(analyzer, speech, paces, pace):
    def at(pace):
        return sum(
            (stats(u.evidence, analyzer.norms) for u in speech.altered(pace)), BaselineStats()
        )

    baseline = Baseline([at(each) for each in paces])
    assert baseline.change([at(0.9 * pace)]).score > baseline.change([at(pace)]).score > 0


def test_a_person_who_varies_more_gets_wider_limits(analyzer, speech):
    def days(*paces):
        return [stats(speech.altered(pace)[0].evidence, analyzer.norms) for pace in paces]

    steady, uneven = Baseline(days(*[1] * 8)), Baseline(days(*[0.8, 1.25] * 4))
    assert uneven.change(days(0.7)).score < 0.7 * steady.change(days(0.7)).score
