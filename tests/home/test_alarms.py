from datetime import time, timedelta

import msgspec
import pytest

from phonoscope.config import HomeConfig
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import HOUR_S
from support.disk import small_disk
from support.home import House
from support.messages import an_alert

NIGHT = timedelta(hours=11)


def test_an_alert_sounds_and_repeats_through_a_restart_until_acknowledged(house, speech):
    house.hear(speech.altered(0.7), 4)
    (alert,) = house.alerts
    house.said.clear()
    house.wait(60, 11)
    assert [(r.episode, r.reminder) for r in house.reminders] == [
        (alert.episode, n) for n in (1, 2)
    ]
    assert len(house.said) == 2
    house.restart()
    house.wait(0)
    assert len(house.said) == 3 and house.open_alerts == 1
    house.acknowledge(alert.episode)
    house.restart()
    house.wait(60, 30)
    assert len(house.said) == 3 and len(house.reminders) == 2
    assert house.store.episodes()[0].state == "acknowledged"


def test_an_exam_s_alert_from_another_process_repeats_with_nobody_enrolled(empty_house):
    empty_house.wait(0)
    empty_house.store.add(an_alert(kind="exam", urgent=True, subject="p17"))
    empty_house.wait(100, 4)
    assert [reminder.subject for reminder in empty_house.reminders] == ["p17"]
    assert "Urgent" in empty_house.said[0].text
    empty_house.store.erase("p17")
    empty_house.wait(100, 8)
    assert not empty_house.store.count()


def test_another_device_s_alert_in_a_shared_store_is_left_alone(empty_house):
    empty_house.store.receive([an_alert(device="bed-9", stream="s", sequence=1)])
    empty_house.wait(HOUR_S, 2)
    assert not empty_house.messages and not empty_house.said


@pytest.mark.parametrize(
    ("kind", "urgent", "trusted", "sounds"),
    [
        ("sudden_change", False, True, True),
        ("exam", True, True, True),
        ("drift", False, True, False),
        ("drift", False, False, True),
    ],
)
def test_quiet_hours_hold_back_only_what_can_wait(empty_house, kind, urgent, trusted, sounds):
    empty_house.time, empty_house.trusted = empty_house.time + NIGHT, trusted
    empty_house.store.add(an_alert(kind=kind, urgent=urgent))
    empty_house.wait_hours(3)
    assert bool(empty_house.said) == bool(empty_house.reminders) == sounds
    empty_house.wait_hours(6)
    assert empty_house.said and empty_house.reminders


@pytest.mark.parametrize("ids", [("a", "b"), ("b", "a")])
def test_an_alert_stays_acknowledged_after_the_device_s_id_changes(empty_house, ids):
    house, (old, new) = empty_house, ids
    alert = house.store.add(an_alert(device=old))
    house.store.add(msgspec.structs.replace(alert, id="seen", device=new, state="acknowledged"))
    house.restart()
    assert not house.open_alerts


def test_an_unknown_episode_is_refused(house):
    with pytest.raises(PhonoscopeError, match="no alert"):
        house.acknowledge("e9")


def test_an_alert_lost_in_a_power_cut_is_raised_again(house, speech):
    lost = [m for u in speech.altered(0.7) * 4 for m in house.home.hear(u, house.now)]
    assert any(getattr(message, "kind", None) == "sudden_change" for message in lost)
    house.restart()
    house.hear(speech.altered(0.7), 4)
    assert len(house.alerts) == 1


def test_a_full_disk_silences_nothing(analyzer, speech, small_disk):
    house = House(analyzer, small_disk.path / "state")
    with house.store:
        house.enrol(speech.usual)
        small_disk.fill()
        house.keep = house.messages.extend
        house.hear(speech.altered(0.7), 4)
        assert house.home.announcement().alarm
        house.wait(301)
        assert len(house.alerts) == len(house.reminders) == 1


@pytest.mark.parametrize(
    ("hours", "at", "quiet"),
    [
        ("22:00-07:00", 3, True),
        ("22:00-7:00", 7, False),
        ("13:00 - 15:00", 14, True),
        ("off", 3, False),
    ],
)
def test_quiet_hours_may_span_midnight(hours, at, quiet):
    assert msgspec.convert({"quiet_hours": hours}, HomeConfig).is_quiet(time(at)) == quiet
