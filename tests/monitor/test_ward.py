"""What the pages show of a store."""

import time_machine
from msgspec.structs import replace

from phonoscope.messages.result import TYPICAL_CAVEAT, Reason
from phonoscope.store import Store
from phonoscope.store.overview import spread_results
from support import made_up
from support.monitors import ago


def test_an_old_verdict_shows_its_age(start_monitor):
    monitor = start_monitor()
    monitor.store.add(made_up.result(time=ago(days=3)))
    for path in ("/", "/subjects", "/subject?id=p017", "/device?id=bed-4"):
        assert "Was typical 3 days ago" in monitor.text(path)
        assert TYPICAL_CAVEAT in monitor.text(path)


def test_a_long_ward_is_cut_short_but_never_its_alerts(start_monitor):
    monitor = start_monitor()
    monitor.store.receive(made_up.alert(device=f"alarm-{number}") for number in range(210))
    monitor.store.receive(made_up.repetition(device=f"calm-{number}") for number in range(5))
    rows = monitor.text().partition("Last verdict")[2]
    assert (rows.count("alarm-"), rows.count("calm-")) == (210, 0)
    assert monitor.text("/?all=1").count("calm-") == 5
    assert monitor.text("/?find=CALM-3").count("calm-") == 1


def test_a_report_overlays_the_chosen_visit_and_downloads_whole(start_monitor):
    monitor = start_monitor()
    first, _, last = monitor.store.receive(made_up.result(day=day) for day in (0, 5, 9))
    path = f"/report?id={last.id}"
    assert "dashed line is from 7 Nov" in monitor.text(path)
    assert "dashed line is from 2 Nov" in monitor.text(f"{path}&earlier={first.id}")
    assert "dashed line" not in monitor.text(f"{path}&earlier=")
    download = monitor.fetch(f"{path}&download=1")
    assert "attachment" in download.headers["Content-Disposition"]
    assert "<style>" in download.body
    assert "<link" not in download.body


def test_every_result_can_be_paged_to(start_monitor):
    monitor = start_monitor()
    results = monitor.store.receive(made_up.repetition(day=day) for day in range(30))
    assert results[0].id not in monitor.fetch("/subject?id=p017").body
    assert results[0].id in monitor.fetch("/subject?id=p017&page=2").body


def test_odd_but_valid_messages_break_no_page(start_monitor):
    monitor, usual = start_monitor(), made_up.result()
    odd = monitor.store.receive(
        [
            made_up.result(profile=replace(usual.profile, features={})),
            made_up.result(explanation=replace(usual.explanation, weights=((), (0.0,)), end_s=3.0)),
            made_up.result(screening=replace(usual.screening, threshold=None, reasons=())),
            made_up.result(timing=replace(usual.timing, articulation_rate=1.7e308)),
            made_up.result(timing=replace(usual.timing, articulation_rate=-1.7e308), day=1),
            replace(made_up.exam(day=2)[-1], reasons=()),
        ]
    )
    monitor.store.receive([made_up.alert(reasons=())])
    paths = ["/", "/subjects", "/device?id=bed-4", "/subject?id=p017&days=3650&page=x"]
    for path in paths + [f"/report?id={message.id}" for message in odd]:
        assert monitor.fetch(path).status == 200, path
    assert [monitor.fetch(path).status for path in ("/device?id=x", "/report")] == [404, 400]


def test_a_subjects_page_has_trends_and_the_latest_usable_profile(start_monitor):
    monitor = start_monitor()
    _, usable, _ = monitor.store.receive(
        made_up.result(verdict, time=ago(days=days))
        for verdict, days in (("typical", 3), ("atypical", 2), ("inconclusive", 1))
    )
    trends, profile = monitor.fetch("/subject?id=p017").body.split('id="profile"')
    assert "Screening score: 2 results, from 0.12 to 0.93" in trends
    assert "plot spider" in profile
    assert profile.split("report?id=")[1].startswith(usable.id)


def test_an_alert_shows_on_every_page_whatever_the_search(start_monitor):
    monitor = start_monitor()
    _, other, _ = monitor.store.receive(
        [
            made_up.alert(subject="Carl", urgent=True, time=ago(minutes=40)),
            made_up.result(device="bed-5", subject="Müller"),
            made_up.alert(subject="Carl", urgent=True, time=ago(minutes=1), reminder=8),
        ]
    )
    pages = ("/?find=nobody", "/subjects?find=x", "/device?id=bed-5", f"/report?id={other.id}")
    for path in (*pages, "/subject?id=M%C3%BCller"):
        for refresh in (None, "1"):
            text = monitor.text(path, X_Refresh=refresh)
            assert text.startswith("(1) Urgent · "), path
            assert "bed-4, Carl Urgent: sudden change waiting 40 min" in text, path
    assert "Carl bed-4 Urgent: sudden change" in monitor.text("/subjects")
    assert "Müller" in monitor.text("/?find=muller")
    # The third is this machine.
    assert "1 with alerts 3 offline or faulty 0 not monitoring 0 listening" in monitor.text()


def test_an_emergency_stays_until_resolved_and_its_history_until_erased(start_monitor):
    monitor, path = start_monitor(), "/device?id=bed-4"
    (alert,) = monitor.store.receive([made_up.alert(urgent=True, time=ago(hours=1))])
    form = {"device": "bed-4", "alert": alert.id}
    monitor.fetch("/resolve", form)
    assert "Urgent: sudden change" in monitor.text()
    for _ in range(2):
        monitor.fetch("/acknowledge", form)
    monitor.close()
    monitor = start_monitor()
    assert "Unresolved: sudden change" in monitor.text("/subjects")
    monitor.fetch("/resolve", form)
    text = monitor.text(path)
    assert "Unresolved" not in text
    assert "p017 Sudden change, urgent Resolved" in text
    assert text.count("Acknowledge p017 127.0.0.1") == text.count("resolved p017 127.0.0.1") == 1
    assert "Sudden change, urgent Resolved" in monitor.text("/subject?id=p017")
    monitor.store.receive([made_up.result(subject="p018")])
    monitor.store.erase("p017")
    assert "p017" not in monitor.text(path)
    assert b"p017" not in monitor.store.path.read_bytes()


def test_the_report_of_a_step_says_while_its_exam_has_not_ended(start_monitor):
    monitor, (_, step, _, summary) = start_monitor(), made_up.exam()
    monitor.store.receive([step])
    assert "no verdict on the person" in monitor.text(f"/report?id={step.id}")
    monitor.store.receive([summary])
    assert "no verdict on the person" not in monitor.text(f"/report?id={step.id}")


def test_without_a_clock_an_alert_has_waited_at_least_since_it_was_noticed(start_monitor):
    monitor = start_monitor()
    monitor.store.receive([made_up.alert(clock_trusted=False)])
    assert "Sudden change wait unknown" in monitor.text()
    monitor.store.receive([made_up.alert(clock_trusted=False, reminder=1)])
    with time_machine.travel(ago(minutes=-12, seconds=-1)):
        assert "Sudden change waiting at least 12 min" in monitor.text()


def test_alert_text_has_no_backticks_or_missing_spaces(start_monitor):
    monitor = start_monitor()
    reasons = (Reason(code="exam_requested", text="Run `phonoscope exam <b>`."),)
    monitor.store.receive([made_up.alert(reasons=reasons, reminder=2, late=True)])
    for path in ("/", "/device?id=bed-4", "/subject?id=p017"):
        assert "Run <code>phonoscope exam &lt;b&gt;</code>." in monitor.fetch(path).body
    assert "on bed-4. Reminders so far: 2. Delivered late." in monitor.text(path)


def test_a_crowded_period_is_thinned_but_keeps_its_ends_its_exams_and_quiet_days(tmp_path):
    small = made_up.repetition()
    busy = [replace(small, id=f"busy-{n}", time=ago(days=30, minutes=n)) for n in range(1500)]
    busy[701] = replace(busy[701], exam="exam-1")
    quiet = [replace(small, id=f"quiet-{n}", time=ago(days=n)) for n in range(25)]
    with Store(tmp_path, durable=False) as store:
        store.receive([*busy, *quiet, replace(small, subject="p018", exam="exam-2")])
        drawn = spread_results(store, "p017", ago(days=365))
        ids = {result.id for result in drawn.results}
    assert (drawn.total, drawn.chosen) == (1525, len(ids))
    assert ids >= {result.id for result in (busy[701], busy[-1], *quiet)}
    assert 25 + 12 < len(ids) < 100
