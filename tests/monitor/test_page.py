"""The page in Chromium."""

import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from phonoscope.config import MqttConfig
from phonoscope.messages.result import Reason
from phonoscope.monitor import chasing
from phonoscope.monitor.access import PASSWORD_VARIABLE
from phonoscope.store import Store
from support import made_up
from support.agent import COMMAND, phonoscope, running_agent, settings
from support.broker import Broker, wait_for
from support.browser import press
from support.data import CLEAR
from support.monitors import Puppet, ago

expect.set_options(timeout=90_000)


def test_after_a_weeks_outage_the_monitor_catches_up_from_a_real_agent(
    tmp_path, start_monitor, analyzer, room, monkeypatch
):
    monkeypatch.setattr(chasing, "GRACE_S", 0.5)
    with Store(tmp_path / "device") as store, store.transaction():
        week = [store.add(made_up.result(time=ago(hours=168 - n / 7))) for n in range(1100)]
        store._database.rows("DELETE FROM outbox")  # a broker had them, and then lost them
        store._database.rows("DELETE FROM messages WHERE sequence <= 10")  # past retention
    with Broker(tmp_path / "broker") as broker:
        monitor = start_monitor(broker.config())
        with running_agent(
            settings(tmp_path / "device", mqtt=MqttConfig(broker=broker.url)), analyzer
        ):
            wait_for(lambda: monitor.store.count() and not monitor.store.gap_tracker.gaps(), 180)
    assert [(m.id, m.late) for m in monitor.store.messages()] == [(m.id, True) for m in week[10:]]


def test_without_a_broker_the_page_serves_the_device_itself(
    tmp_path, start_monitor, analyzer, room, page, complaints
):
    state_dir = tmp_path / "monitor"
    ran = phonoscope("run", "--input", CLEAR, "--state-dir", state_dir, "--device-id", "bed-4")
    assert ran.returncode == 0, ran.stderr
    monitor = start_monitor()
    page.goto(monitor.url)
    expect(page.locator("tbody")).to_contain_text("Offline")
    page.locator(".finding").click()
    expect(page.locator("svg.spider")).to_be_visible()
    with running_agent(settings(state_dir), analyzer):
        page.goto(f"{monitor.url}device?id=bed-4")
        press(page, "Mute")
        expect(page.locator("#state")).to_contain_text("Muted on the device")


def test_text_from_a_message_stays_text_and_every_page_fits_a_phone(
    broker, start_monitor, page, complaints
):
    text, name = f"{made_up.MARKUP}/../?#{'W' * 150}", "W" * 64
    reasons = (Reason(code="microphone", text=text),)
    monitor = start_monitor(broker.config()).connected()
    *_, result, _ = Puppet(broker, name, note=text, faults=reasons, microphone=text).send(
        *(made_up.result(subject=text, source=text) for _ in range(2)),
        made_up.alert(subject=text, episode="past", state="acknowledged"),
        made_up.result(subject=text, source=text),
        made_up.alert(subject=text, reasons=reasons, urgent=True),
    )
    wait_for(lambda: monitor.store.count() == 5)
    subject, report = f"subject?{urlencode({'id': text})}", f"report?id={result.id}"
    for path in ("", "subjects", f"device?id={name}", subject, report):
        page.goto(monitor.url + path)
        assert text in page.locator("main").inner_text()
        assert page.locator("img").count() == 0
        for width in (360, 800):
            page.set_viewport_size({"width": width, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_the_keyboard_logs_in_and_acknowledges_and_keeps_its_place(
    start_monitor, page, monkeypatch, complaints
):
    def tab_to(words):
        for _ in range(20):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == words:
                return
        pytest.fail(f"{words} cannot be reached")

    monkeypatch.setenv(PASSWORD_VARIABLE, "a long pass phrase")
    monitor = start_monitor()
    monitor.store.receive([made_up.alert()])
    page.goto(monitor.url)
    expect(page.get_by_label("Password")).to_be_focused()
    page.keyboard.type("a long pass phrase\n")
    page.wait_for_url(monitor.url)
    tab_to("bed-4")
    monitor.store.receive([made_up.alert(device="bed-5", urgent=True)])
    expect(page.locator("tbody tr").first).to_contain_text("bed-5")
    page.keyboard.press("Enter")
    page.wait_for_url("**/device?id=bed-4")
    tab_to("Acknowledge")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text("The device has not been told yet")
    page.context.clear_cookies()
    expect(page.locator("#lost")).to_contain_text("shows no alerts until someone logs in")
    page.get_by_label("Password").fill("a long pass phrase")
    press(page, "Log in")
    page.wait_for_url("**/device?id=bed-4")


def test_a_form_on_another_site_does_nothing(start_monitor, page):
    monitor, other = start_monitor(), start_monitor(folder="other")
    (alert,) = monitor.store.receive([made_up.alert()])
    form = f"""<form method=post action="{monitor.url}acknowledge">
        <button name=alert value="{alert.id}">Press</button></form>"""
    page.route(other.url, lambda route: route.fulfill(body=form, content_type="text/html"))
    page.goto(other.url)
    read = "url => fetch(url).then(answer => answer.text(), () => 'refused')"
    assert page.evaluate(read, monitor.url) == "refused"
    press(page, "Press")
    expect(page.locator("main")).to_contain_text("Other sites cannot use this page")
    assert "Sudden change" in monitor.text()
