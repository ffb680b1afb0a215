"""Who may reach the page: the rules for listening, host names, other sites, and the login."""

import hmac
import ipaddress
import logging
import re
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from flask import Flask, Response, abort, redirect, request, session, url_for
from werkzeug.wrappers import Response as BaseResponse

from phonoscope.config import MonitorConfig
from phonoscope.core import PhonoscopeError
from phonoscope.monitor.logins import Logins, cookie_key
from phonoscope.mqtt.connection import is_loopback, read_password
from phonoscope.store import Store

log = logging.getLogger(__name__)

PASSWORD_VARIABLE = "PHONOSCOPE_MONITOR_PASSWORD"
# Chosen by hand: room for slips of the finger, while guessing a password is hopeless.
MOST_FAILURES, _FAILURES_COUNT_FOR_S = 5, 60
_SHORTEST_PASSWORD = 12  # OWASP ASVS 4.0, requirement 2.1.1
# A second slash, or a backslash, would make a browser read the rest as another host.
_OWN_PAGE = re.compile(r"/(?!login|logout)(\w[\w/-]*)?(\?[!-~]*)?", re.ASCII)
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "connect-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with `no-referrer`, forms would send a null Origin
    "Cache-Control": "no-store",
}


def _password(config: MonitorConfig) -> bytes | None:
    password = read_password(
        config.password_file, PASSWORD_VARIABLE, setting="monitor.password_file", trim=True
    )
    if password is not None and len(password.decode(errors="replace")) < _SHORTEST_PASSWORD:
        raise PhonoscopeError(f"the page's password needs {_SHORTEST_PASSWORD} characters or more")
    return password


class Access:
    def __init__(self, config: MonitorConfig) -> None:
        """Refuses settings that would expose health data."""
        self._config, self._password = config, _password(config)
        self._names = {"localhost", *(name.strip().lower() for name in config.names)}
        self.is_exposed = not is_loopback(config.host) or config.tls_proxy or bool(config.names)
        self._has_tls = bool(config.cert_file) or config.tls_proxy
        self._failures: list[tuple[float, str | None]] = []
        self._lock = threading.Lock()
        lacking = [
            f"a password (monitor.password_file or ${PASSWORD_VARIABLE})" * (not self._password),
            "TLS (monitor.cert_file and key_file, or monitor.tls_proxy)" * (not self._has_tls),
        ]
        if self.is_exposed and any(lacking):
            needs = " and ".join(filter(None, lacking))
            raise PhonoscopeError(f"a page that other machines can reach needs {needs}")
        if config.key_file and not config.cert_file:
            raise PhonoscopeError("monitor.key_file needs monitor.cert_file")

    @property
    def has_login(self) -> bool:
        return self._password is not None

    def protect(self, app: Flask, store: Store) -> None:
        self._logins = Logins(store, self._password or b"")
        app.secret_key = cookie_key(store)
        app.config.update(
            MAX_CONTENT_LENGTH=16_384,
            # Cookies ignore the port, and two monitors may share a host.
            SESSION_COOKIE_NAME=f"phonoscope-{self._config.port}",
            SESSION_COOKIE_SAMESITE="Strict",
            SESSION_COOKIE_SECURE=self._has_tls,
        )
        for check in (self._check_host, self._check_proxy, self._check_site, self._check_login):
            app.before_request(check)
        app.after_request(_harden)

    def _check_host(self) -> None:
        """Another site can point its own name at this address, but cannot pose as the address."""
        with suppress(ValueError):
            name = urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
            if name in self._names or ipaddress.ip_address(name):
                return
        abort(421, "This page does not answer to that name. List it under monitor.names.")

    def _check_proxy(self) -> None:
        if not self._config.tls_proxy:
            if not self.has_login and any(name in request.headers for name in _PROXY_HEADERS):
                abort(403, "Behind a proxy, this page needs a password and monitor.tls_proxy.")
        elif request.headers.get("X-Forwarded-Proto") != "https":
            abort(403, "Use the https address. The proxy must send X-Forwarded-Proto: https.")

    def _check_site(self) -> None:
        headers = request.headers
        if request.method in ("GET", "HEAD"):
            own = headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
            allowed = own or headers.get("Sec-Fetch-Dest") == "document"  # a link that was followed
        else:
            scheme = "https" if self._has_tls else "http"
            allowed = headers.get("Origin") == f"{scheme}://{headers['Host']}"
        if not allowed:
            abort(403, "Other sites cannot use this page. A proxy must pass on the Host header.")

    def _check_login(self) -> BaseResponse | None:
        if not self.has_login or request.endpoint in ("login", "static", "stylesheet"):
            return None
        with self._lock:
            if self._logins.holds(session.get("login", "")):
                return None
        page = request.full_path.removesuffix("?") if request.method == "GET" else "/"
        return redirect(url_for("login", next=None if page == "/" else page), 303)

    def check_password(self, attempt: str) -> None:
        now, peer = time.time(), request.remote_addr
        with self._lock:
            self._failures = [one for one in self._failures if one[0] > now]
            failures = sum(address == peer for _, address in self._failures)
            if failures >= MOST_FAILURES:
                raise PhonoscopeError("Too many wrong passwords. Wait a minute.")
            if not hmac.compare_digest(attempt.strip().encode(), self._password or b""):
                self._failures.append((now + _FAILURES_COUNT_FOR_S, peer))
                locked = ", which is now locked out" if failures + 1 == MOST_FAILURES else ""
                log.warning("a wrong password from %s%s", peer, locked)
                raise PhonoscopeError("That is not the password.")

    def log_in(self, attempt: str) -> None:
        self.check_password(attempt)
        with self._lock:
            self._logins.end(session.get("login", ""))
            session["login"] = self._logins.begin()

    def log_out(self) -> None:
        with self._lock:
            self._logins.end(session.pop("login", ""))


def asked_for() -> str:
    """The page to go on to after the login, which is always one of this monitor's."""
    page = request.args.get("next", "")
    return page if _OWN_PAGE.fullmatch(page) else url_for("ward")


def _harden(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
