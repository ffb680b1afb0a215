"""Headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

_OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
# So that a test does not sit out the seconds between two of live.js's refreshes.
_HURRY = """
const wait = setTimeout;
window.setTimeout = (act, ms, ...rest) =>
  wait(act, act.name === "refresh" ? Math.min(ms, 500) : ms, ...rest);
"""


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=executable, args=_OFFLINE)
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(ignore_https_errors=True)
    context.set_default_timeout(60_000)
    context.add_init_script(_HURRY)
    yield context.new_page()
    context.close()


@pytest.fixture
def complaints(page):
    """Script errors, what the content security policy blocked, and requests to other hosts."""
    found = []
    page.on("pageerror", found.append)
    page.on("console", lambda line: "Security Policy" in line.text and found.append(line.text))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or found.append(sent.url))
    yield
    assert not found


def press(page, name):
    page.get_by_role("button", name=name).click()
