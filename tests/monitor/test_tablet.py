"""A therapist and a carer at a browser, with a real agent, microphone and broker."""

from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from playwright.sync_api import expect

from phonoscope.audio.speaker import Speaker
from phonoscope.config import ExamConfig, HomeConfig
from phonoscope.core import PhonoscopeError
from phonoscope.device.local import ask_agent
from phonoscope.home import enrolling
from phonoscope.messages import ExamSummary
from phonoscope.messages.protocol import NOBODY_ENROLLED
from phonoscope.monitor.access import PASSWORD_VARIABLE
from phonoscope.monitor.names import subject_for, suggestions
from phonoscope.store import Store
from support.agent import DEVICE, running_agent, settings
from support.broker import wait_for
from support.data import CLEAR
from support.messages import a_result, a_summary, an_alert
from support.microphones import no_devices

PASSWORD = "a long enough password"
PHONE = {"width": 360, "height": 740}
expect.set_options(timeout=60_000)


def press(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def sees(page, words):
    expect(page.locator("main")).to_contain_text(words)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture
def bed(tmp_path):
    with Store(tmp_path / "bed") as store:
        yield store


@pytest.fixture
def monitor(start_monitor, secure_broker, page, monkeypatch):
    """Over TLS, with the shipped ACL and a login."""
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monitor = start_monitor(secure_broker.config("monitor"))
    page.set_viewport_size(PHONE)
    page.goto(monitor.url)
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Subjects")).to_be_visible()
    expect(page.locator("#fault")).to_be_empty()
    return monitor


@pytest.fixture
def start_agent(bed, secure_broker, analyzer, monitor):
    @contextmanager
    def start(**sections):
        config = settings(bed.state_dir, mqtt=secure_broker.config(DEVICE), **sections)
        with running_agent(config, analyzer):
            wait_for(lambda: monitor.store.count() == bed.count())
            yield

    return start


@pytest.mark.usefixtures("complaints")
def test_an_exam_starts_once_keeps_the_patient_in_and_stops_without_an_alert(
    room, page, monitor, bed, start_agent, tmp_path
):
    room.hiss()
    (tmp_path / "slow.yaml").write_text(
        "{name: slow, steps: [{id: a, task: free, instruction: Talk of today, wait_s: 60}]}"
    )
    bed.add(a_result(device=DEVICE, subject="Jürgen Müller"))
    bed.add(a_result(device=DEVICE, subject="Carl"))
    with start_agent(exam=ExamConfig(protocol=str(tmp_path / "slow.yaml"), spoken_prompts=False)):
        other_tab = page.context.new_page()
        other_tab.goto(f"{monitor.url}subject?id=Carl")
        page.goto(f"{monitor.url}device?id={DEVICE}")
        page.get_by_label("Subject", exact=True).fill("muller")
        expect(page.get_by_role("button", name="Jürgen Müller")).to_be_visible()
        page.get_by_label("Subject", exact=True).fill("jurgen  muller")
        sees(page, "Known subject: Jürgen Müller")
        page.locator("[name=protocol]").select_option("")
        page.get_by_role("button", name="Start exam").evaluate(
            "button => { button.click(); setTimeout(() => button.click(), 140) }"
        )
        sees(page, "Talk of today")
        for path in ("", "subjects", "subject?id=Carl", "names?typed=c", "exam", "nowhere"):
            page.goto(monitor.url + path)
            sees(page, "Talk of today")
        assert "Carl" not in page.content() and not page.locator("a").count()
        monitor.store.receive([an_alert(device="bed-9", subject="Carl", urgent=True)])
        expect(other_tab).to_have_title("(1) Urgent · Covered · Phonoscope")
        assert "Carl" not in other_tab.content() + other_tab.url
        page.get_by_text("Clinician: press").click()
        expect(page.get_by_label("Password")).to_be_hidden()

        def leave(password):
            page.get_by_text("Clinician: press").click(delay=1500)
            page.get_by_label("Password").fill(password)
            page.keyboard.press("Enter")

        leave("a guess")
        sees(page, "That is not the password")
        leave(PASSWORD)
        sees(page, "An exam is running")
        expect(other_tab.locator("#calls")).to_contain_text("Carl")
        other_tab.close()
        page.goto(f"{monitor.url}subject?id=Jürgen Müller")
        expect(page.locator("select[name=device]")).to_have_value("")  # Carl was there last
        page.locator("select[name=device]").select_option(DEVICE)
        press(page, "Start exam")
        sees(page, "Talk of today")
        page.get_by_text("Clinician: press").click(delay=1500)
        press(page, "Stop exam")
        sees(page, "The exam was stopped")
        leave(PASSWORD)
        sees(page, "Move this visit")
    (summary,) = bed.messages(type="exam_summary")
    assert (summary.subject, summary.verdict, bed.episodes()) == (
        "Jürgen Müller",
        "inconclusive",
        [],
    )


@pytest.mark.usefixtures("no_devices")
def test_a_visit_moves_while_its_device_is_away_and_no_replay_undoes_it(
    page, monitor, bed, start_agent, secure_broker
):
    right = "Ben Ode " + "x" * 100
    visit = [a_result(exam="x1"), a_summary(), an_alert(kind="exam", episode="x1")]
    _, summary, _ = (bed.add(replace(each, device=DEVICE, subject="Anna")) for each in visit)
    bed.add(a_result(device=DEVICE, subject=right))
    with start_agent():
        page.goto(f"{monitor.url}report?id={summary.id}")
    page.get_by_text("Move this visit").click()
    page.get_by_label("Whose visit").fill("ode")
    press(page, right)
    assert fits(page)
    press(page, "Move visit")
    sees(page, "still has this visit under the earlier name")
    assert (monitor.store.subjects(), bed.subjects()) == ([right], ["Anna", right])
    listener = secure_broker.subscriber()
    with start_agent():
        wait_for(lambda: bed.subjects() == [right])
        listener.request(DEVICE, "replay", first=1)
        assert {result["subject"] for result in listener.wait("result", 2)} == {right}
        wait_for(lambda: monitor.store.get(summary.id).moves)
        wait_for(lambda: not monitor.store.documents.names("unsent_move"))
    assert monitor.store.subjects() == [right]


def test_a_carer_enrols_a_person_with_consent_and_withdraws_it(
    room, page, monitor, bed, start_agent, monkeypatch
):
    said = []
    monkeypatch.setattr(Speaker, "speak", lambda self, text, cancel: said.append(text))
    monkeypatch.setattr(enrolling, "WANTED_S", 6.0)  # the room runs in real time
    monkeypatch.setattr(enrolling, "LEAST_S", 6.0)
    room.hiss()
    with start_agent(home=HomeConfig(require_enrolment=True)):
        press(page, DEVICE)
        press(page, "Start exam")
        expect(page.locator(".notice")).to_have_text(f"The exam did not begin: {NOBODY_ENROLLED}.")
        press(page, "Enrolment and consent")
        sees(page, "I can withdraw at any time")
        form = {"enrolment": "e1", "subject": "ada", "consent": "Ada Obi", "agrees": "on"}
        stranger = monitor.fetch(f"/enrolment?device={DEVICE}", form)
        assert stranger.headers["Location"].startswith("/login")
        page.get_by_label("Subject (").fill("ada")
        page.get_by_label("agree to it").check()
        page.get_by_label("Full name").fill("no")
        press(page, "Start enrolment")
        sees(page, "there is no consent")
        assert not room.listeners() and fits(page)
        page.get_by_label("Full name").fill("Ada Obi")
        press(page, "Start enrolment")
        sees(page, "Speak now")
        assert said[0].startswith("Enrolment begins")
        room.play(CLEAR)
        sees(page, "ada is enrolled")
        sees(page, "Agreed by Ada Obi")
        assert wait_for(monitor.store.episodes)[0].kind == "test"
        assert "ada" not in page.locator("#calls").inner_text()
        press(page, "Withdraw consent")
        sees(page, "They have an alert that is not yet dealt with")
        press(page, "Withdraw and erase")
        sees(page, "Consent is withdrawn")
        assert ask_agent(bed.state_dir, "status").health.state == "waiting"
        assert "ada" not in page.locator("main").inner_text()
    assert (bed.count(), monitor.store.count(), bed.documents.names("enrolment")) == (0, 0, [])


def test_an_enrolment_that_a_restart_ends_does_not_just_vanish(
    room, start_monitor, analyzer, tmp_path, monkeypatch
):
    monkeypatch.setattr(Speaker, "speak", lambda self, text, cancel: None)
    room.hiss()
    monitor, config = start_monitor(), settings(tmp_path / "monitor")
    form = {"enrolment": "e1", "subject": "ada", "consent": "Ada Obi", "agrees": "on"}
    with running_agent(config, analyzer):
        path = monitor.fetch(f"/enrolment?device={DEVICE}", form).headers["Location"]
        assert "Enrolling ada" in monitor.text(path)
    with running_agent(config, analyzer):
        assert "The enrolment is no longer running" in monitor.text(path)


def test_a_monitor_on_the_device_moves_a_visit_with_no_agent_running(start_monitor):
    monitor = start_monitor()
    summary = monitor.store.add(a_summary(subject="Anna"))
    for _ in range(2):
        assert monitor.fetch("/move_visit", {"id": summary.id, "subject": "Ben"}).status == 303
    moved = monitor.store.get(summary.id)
    assert (moved.subject, moved.moves, monitor.store.documents.names("unsent_move")) == (
        "Ben",
        1,
        [],
    )


@given(st.text("abcéüÖ -'", min_size=1).filter(str.strip).map(lambda name: " ".join(name.split())))
def test_a_name_is_found_in_any_case(name):
    known = [name, "zed"]
    assert subject_for(f" {name.swapcase()} ", known) == name
    assert suggestions(name.upper(), known) == [name]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("o\N{RIGHT SINGLE QUOTATION MARK}brien", "O'Brien"),
        ("Smith\N{EN DASH}Ray", "Smith-Ray"),
        ("\N{LEFT-TO-RIGHT MARK}Ben Ode\N{ZERO WIDTH SPACE}", "Ben Ode"),
        ("lukasz sorensen", "Łukasz Sørensen"),
    ],
)
def test_a_keyboard_or_a_paste_makes_no_second_person(typed, name):
    assert subject_for(typed, [name]) == name


def test_a_name_that_fits_two_people_is_refused_unless_it_is_exact():
    known = ["René", "Rene"]
    assert [subject_for(name, known) for name in (*known, "Renée", " ")] == [*known, "Renée", ""]
    with pytest.raises(PhonoscopeError, match="René or Rene"):
        subject_for("rene", known)
