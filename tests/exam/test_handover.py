import shutil
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from phonoscope.audio.speaker import synthesize
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import Moment
from phonoscope.exam.handover import LastKnownWell, handover, last_known_well, refuse_future
from phonoscope.messages import Observation
from support import made_up

NOW = datetime(2027, 3, 10, 14, 55).astimezone()
SUMMARY = replace(made_up.exam()[-1], time=NOW)


def observed(*outcomes):
    return [Observation(step="", question="", outcome=each, text="") for each in outcomes]


@pytest.mark.parametrize(
    ("written", "minutes"),
    [
        ("14:20", 35),
        ("2:20 PM", 35),
        ("22:00", 16 * 60 + 55),
        ("14:57", -2),
        ("12:05am", 14 * 60 + 50),
        ("45m", 45),
        (" 1h 30m ", 90),
        ("1.5 hours ago", 90),
        ("2027-03-09 14:55", 24 * 60),
    ],
)
def test_the_time_last_known_well_is_read_as_people_write_it(written, minutes):
    assert NOW - last_known_well(written, NOW).time == timedelta(minutes=minutes)


@pytest.mark.parametrize(
    "written", ["45", "1420", "14.20", "ago", "25:00", "14:20pm", "2027-13-01 10:00"]
)
def test_a_time_that_could_mean_two_things_is_refused(written):
    with pytest.raises(PhonoscopeError, match="such as 14:20"):
        last_known_well(written, NOW)


@given(st.text("0123456789:-hmapt .", max_size=18))
def test_any_text_gives_a_time_or_a_message(written):
    try:
        assert last_known_well(written, NOW).time.tzinfo
    except PhonoscopeError as error:
        assert "last known well" in str(error)


def test_a_time_in_the_future_is_refused_unless_the_clock_is_wrong():
    well = LastKnownWell(NOW + timedelta(hours=1))
    refuse_future(well, NOW, False)
    with pytest.raises(PhonoscopeError, match="future"):
        refuse_future(well, NOW, True)


def test_a_handover_has_the_finding_the_answers_and_the_time():
    answers = observed("heard", "heard", "unsure", "no_answer")
    assert handover(SUMMARY, observed("heard"), answers, last_known_well("14:20", NOW), True) == (
        "Speech exam at 14:55. Signs of slurring. Repeated the sentence. 2 of 4 answers right, "
        "1 unsure. Last known well 14:20, 35 minutes before."
    )
    assert "not recorded" in handover(SUMMARY, [], [], None, True)


@pytest.mark.parametrize(("written", "said"), [("14:20", "14:20"), ("45m", "45 minutes before")])
def test_with_a_wrong_clock_only_what_was_given_is_said(written, said):
    text = handover(SUMMARY, [], [], last_known_well(written, NOW), False)
    assert text == f"Speech exam. Signs of slurring. Last known well {said}."


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is missing")
@pytest.mark.parametrize("verdict", ["typical", "atypical"])
def test_a_handover_is_short_enough_to_say(verdict):
    well, answers = last_known_well("14:20", NOW), observed(*["heard"] * 4)
    text = handover(replace(SUMMARY, verdict=verdict), observed("heard"), answers, well, True)
    samples, rate = synthesize(text)
    assert len(samples) / rate <= 15


@pytest.mark.parametrize("is_trusted", [True, None, False])
@pytest.mark.parametrize("minutes", [-600, -7, 7])
def test_a_time_from_another_machine_is_judged_by_that_machines_clock(minutes, is_trusted):
    well = last_known_well("14:54", NOW)._replace(told_at=Moment(NOW, Moment.now().steady_s))
    by_device = NOW + timedelta(minutes=minutes)
    refuse_future(well, by_device, is_trusted)
    text = handover(replace(SUMMARY, time=by_device), [], [], well, is_trusted)
    assert text.startswith("Speech exam at 14:55.") and text.endswith("14:54, 1 minute before.")
