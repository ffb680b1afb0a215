"""Puts the store, the fleet and the web server together."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from cheroot.ssl.builtin import BuiltinSSLAdapter
from cheroot.wsgi import Server
from filelock import FileLock, Timeout

from phonoscope.config import Config, MonitorConfig
from phonoscope.core import PhonoscopeError
from phonoscope.device.private_file import PRIVATE_FILE
from phonoscope.device.state import state_directory
from phonoscope.monitor.access import Access
from phonoscope.monitor.app import open_app
from phonoscope.monitor.fleet import Fleet, OwnDevice
from phonoscope.monitor.subscriber import Subscriber
from phonoscope.store import Store

log = logging.getLogger(__name__)

_THREADS = 24  # chosen by hand: six connections each for four browsers
_LONGEST_HEADERS = 32_768  # chosen by hand: room for the cookies of other sites on this host


class _Tls(BuiltinSSLAdapter):
    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        """cheroot shakes hands on its one accepting thread, where a silent peer stalls everyone."""
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https"}


class _Server(Server):
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> Any:
        """Mostly browsers that hung up. Faults in a page are logged by Flask."""
        log.debug("%s", msg, exc_info=traceback)

    @property
    def url(self) -> str:
        host, port = self.bind_addr[:2]
        return (
            f"http{'s' * bool(self.ssl_adapter)}://{f'[{host}]' if ':' in host else host}:{port}/"
        )


def _tls(config: MonitorConfig) -> _Tls | None:
    if not config.cert_file:
        return None
    certificate, key = (
        str(Path(name).expanduser())
        for name in (config.cert_file, config.key_file or config.cert_file)
    )
    try:
        return _Tls(certificate, key, private_key_password="")
    except OSError as error:
        cause = (
            "they must be matching, unencrypted PEM" if isinstance(error, ssl.SSLError) else None
        )
        raise PhonoscopeError(
            f"monitor.cert_file and monitor.key_file cannot be used: {cause or error.strerror}"
        ) from None


def _subscribe(stack: ExitStack, state_dir: Path, config: Config) -> Subscriber:
    """With a connection of its own to the store, so that pages never wait for a sync."""
    subscriber = Subscriber(stack.enter_context(Store(state_dir)), config)
    try:
        lock = FileLock(state_dir / "monitor.lock", timeout=0, mode=PRIVATE_FILE)
        stack.enter_context(lock)
    except Timeout:
        raise PhonoscopeError(
            f"a monitor is already running on {state_dir}; stop it, or choose another --state-dir"
        ) from None
    return subscriber


@contextmanager
def open_monitor(config: Config) -> Iterator[_Server]:
    """Listening on return. The caller runs the server's `serve`."""
    settings, state_dir = config.monitor, state_directory(config.store)
    access, tls = Access(settings), _tls(settings)
    with ExitStack() as stack:
        store = stack.enter_context(Store(state_dir))
        subscriber = _subscribe(stack, state_dir, config) if config.mqtt.broker else None
        fleet: Fleet = subscriber or OwnDevice(store, is_exposed=access.is_exposed)
        app = stack.enter_context(open_app(store, fleet, config, access))
        server = _Server(
            (settings.host, settings.port),
            app,
            numthreads=_THREADS,
            server_name="Phonoscope",
            request_queue_size=128,
            shutdown_timeout=1,
        )
        server.ssl_adapter, server.max_request_header_size = tls, _LONGEST_HEADERS
        try:
            server.prepare()
        except OSError as error:
            raise PhonoscopeError(
                f"cannot listen on {settings.host}, port {settings.port}; another program may "
                "have the port, or the address is not this machine's. Try another --port"
            ) from error
        stack.callback(server.stop)
        if subscriber:
            stack.enter_context(subscriber)
        yield server
