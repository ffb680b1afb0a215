import socket
import sys
from urllib.parse import unquote, urlencode

import pytest
import trustme
from typer.testing import CliRunner

from phonoscope.cli import build_app
from phonoscope.config import MonitorConfig
from phonoscope.core import PhonoscopeError
from phonoscope.device import mute
from phonoscope.monitor.access import MOST_FAILURES, PASSWORD_VARIABLE, Access
from support import made_up

PASSWORD = "a long pass phrase, naïve"


@pytest.fixture
def guarded(tmp_path, start_monitor):
    """As on a network, though it listens on loopback."""
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    (tmp_path / "password").write_text(f"{PASSWORD}\r\n", "utf-8-sig")
    files = {"cert_file": str(tmp_path / "pem"), "password_file": str(tmp_path / "password")}
    monitor = start_monitor(names=("ward.example",), **files)
    monitor.authority = authority
    monitor.store.add(made_up.result())
    monitor.store.set_fact("device", "bed-4")
    return monitor


def log_in(monitor):
    return monitor.fetch("/login", {"password": PASSWORD}).headers["Set-Cookie"]


def test_it_listens_on_loopback_by_default(start_monitor):
    assert start_monitor().url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("settings", "password", "cause"),
    [
        ({"host": "0.0.0.0"}, "", "a password .* and TLS"),
        ({"host": "::"}, PASSWORD, "needs TLS"),
        ({"host": "ward.example", "cert_file": "pem"}, "", "needs a password"),
        ({"tls_proxy": True}, "", "needs a password"),
        ({"names": ("ward.example",)}, "", "needs a password"),
        ({}, "short", "12 characters"),
        ({"password_file": "missing"}, "", "cannot be read"),
    ],
)
def test_unsafe_settings_are_refused_before_anything_listens(
    monkeypatch, settings, password, cause
):
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    with pytest.raises(PhonoscopeError, match=cause):
        Access(MonitorConfig(**settings))


def test_a_busy_port_and_a_bad_certificate_are_named(start_monitor, tmp_path):
    with pytest.raises(PhonoscopeError, match="another --port"):
        start_monitor(port=start_monitor().port)
    (tmp_path / "pem").write_text("not a certificate")
    with pytest.raises(PhonoscopeError, match="PEM"):
        start_monitor(cert_file=str(tmp_path / "pem"))


def test_without_the_extra_the_command_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "flask", None)
    with pytest.raises(PhonoscopeError, match=r"\.\[web\]"):
        CliRunner().invoke(build_app("monitor"), ["monitor"], catch_exceptions=False)


def test_nothing_is_shown_or_done_without_the_login(guarded):
    report = f"/report?id={next(guarded.store.messages()).id}"
    pages = ["/", "/subjects", "/subject?id=p017", "/device?id=bed-4", "/exam", report]
    answers = [guarded.fetch(path) for path in pages]
    for action in ("/mute", "/unmute", "/acknowledge", "/resolve", "/start_exam"):
        answers.append(guarded.fetch(action, {"device": "bed-4"}))
    led_to = {(one.status, one.headers["Location"].partition("?")[0]) for one in answers}
    assert led_to == {(303, "/login")}
    assert "bed-4" not in guarded.text("/login")
    assert mute.muted(guarded.store.state_dir) is None


def test_a_login_lasts_until_it_is_ended_even_for_a_copied_cookie(guarded):
    cookie, *attributes = log_in(guarded).split("; ")
    assert {"Secure", "HttpOnly", "SameSite=Strict"} <= set(attributes)
    assert "p017" in guarded.text(Cookie=cookie)
    guarded.fetch("/logout", {"": ""}, Cookie=cookie)
    assert guarded.fetch(Cookie=cookie).status == 303


def test_the_login_leads_on_to_the_page_asked_for_and_to_no_other_site(guarded):
    def after(login):
        return guarded.fetch(login, {"password": PASSWORD}).headers["Location"]

    page = "/subject?id=M%C3%BCller+%26+co&days=7"
    assert unquote(after(guarded.fetch(page).headers["Location"])) == unquote(page)
    for other in (
        "//other.example",
        "/\\other.example",
        "https://other.example",
        "/\t/x",
        "/logout",
    ):
        assert after(f"/login?{urlencode({'next': other})}") == "/"


def test_a_login_outlasts_a_restart_but_not_a_logout_or_a_new_password(start_monitor, monkeypatch):
    def restart(monitor):
        monitor.close()
        return start_monitor()

    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monitor = start_monitor()
    kept, ended = (log_in(monitor).partition(";")[0] for _ in range(2))
    monitor.fetch("/logout", {"": ""}, Cookie=ended)
    monitor = restart(monitor)
    assert [monitor.fetch(Cookie=cookie).status for cookie in (kept, ended)] == [200, 303]
    monkeypatch.setenv(PASSWORD_VARIABLE, f"another {PASSWORD}")
    assert restart(monitor).fetch(Cookie=kept).status == 303


def test_repeated_wrong_passwords_are_logged_and_lock_the_login(guarded, caplog):
    for _ in range(MOST_FAILURES):
        assert "not the password" in guarded.fetch("/login", {"password": "wrong"}).body
    assert "Wait a minute" in guarded.fetch("/login", {"password": PASSWORD}).body
    assert caplog.text.count("a wrong password from 127.0.0.1") == MOST_FAILURES


def test_a_connection_that_says_nothing_holds_up_no_other(guarded):
    with socket.create_connection(("127.0.0.1", guarded.port)) as silent:
        assert guarded.fetch("/login").status == 200
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):  # it is still open: the answer did not wait for that
            silent.recv(1)


def test_a_page_on_the_network_cannot_undo_a_mute_set_on_the_device(guarded):
    cookie, state_dir = log_in(guarded).partition(";")[0], guarded.store.state_dir
    guarded.fetch("/mute", {"device": "bed-4"}, Cookie=cookie)
    assert mute.muted(state_dir) == "remote"
    mute.mute(state_dir, "local")
    guarded.fetch("/unmute", {"device": "bed-4"}, Cookie=cookie)
    assert mute.muted(state_dir) == "local"


def test_only_known_host_names_are_answered(start_monitor, guarded):
    monitor = start_monitor(folder="plain")
    for host in ("localhost:1", "127.0.0.1", "[::1]:8470"):
        assert monitor.fetch(Host=host).status == 200
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example", "[bad"):
        assert monitor.fetch(Host=host).status in (400, 421)
    assert guarded.fetch("/login", Host="Ward.Example").status == 200


def test_other_sites_can_neither_act_nor_read(start_monitor):
    monitor = start_monitor()
    alert = monitor.store.add(made_up.alert())
    for origin in (None, "null", "http://other.example", f"http://127.0.0.1:{monitor.port + 1}"):
        assert monitor.fetch("/acknowledge", {"alert": alert.id}, Origin=origin).status == 403
    assert monitor.fetch(f"/acknowledge?alert={alert.id}").status == 405
    assert monitor.fetch(Sec_Fetch_Site="same-site", Sec_Fetch_Dest="script").status == 403
    followed = monitor.fetch(Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document")
    assert "Sudden change" in followed.body
    assert "frame-ancestors 'none'" in followed.headers["Content-Security-Policy"]
    assert followed.headers["Cache-Control"] == "no-store"


def test_a_proxy_must_be_declared_and_must_speak_tls(start_monitor, monkeypatch):
    assert start_monitor().fetch(X_Forwarded_For="192.0.2.1").status == 403
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    monitor = start_monitor(tls_proxy=True, names=("ward.example",))
    proxied = {"Host": "ward.example", "Origin": "https://ward.example"}
    for scheme, status in ((None, 403), ("http", 403), ("https", 303)):
        answer = monitor.fetch(
            "/login", {"password": PASSWORD}, X_Forwarded_Proto=scheme, **proxied
        )
        assert answer.status == status
