"""A monitor in this process, and a device that a test speaks for."""

import html
import http.client
import re
import ssl
import threading
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlencode, urlsplit

import msgspec
import pytest
from jinja2 import FileSystemBytecodeCache

from phonoscope.config import Config, MonitorConfig, MqttConfig, StoreConfig
from phonoscope.messages.protocol import Health, Response
from phonoscope.monitor import app
from phonoscope.monitor.server import open_monitor
from phonoscope.store import Store, type_of
from phonoscope.views.report import environment
from support.broker import wait_for

_STARTED = datetime.now(UTC) - timedelta(hours=3)


def ago(**length):
    return datetime.now(UTC) - timedelta(**length)


def health(device="bed-4", **changes):
    usual = {"interval_s": 60, "version": "0.1.0", "bundle": "b", "norms": "n", "enrolled": True}
    uptime_s = (changes.get("time", datetime.now(UTC)) - _STARTED).total_seconds()
    return Health(device=device, **usual | {"run": "run-1", "uptime_s": uptime_s} | changes)


def send(client, *messages):
    """`client` is a Subscriber of support.broker."""
    for message in messages:
        topic = f"phonoscope/{message.device}/{type_of(message)}"
        client.publish(topic, msgspec.json.encode(message), retain=isinstance(message, Health))


class Puppet:
    """A device that answers every request with its health, which a test may change."""

    def __init__(self, broker, device="bed-4", **changes):
        self.device, self.changes, self.asked = device, changes, []
        self._link = broker.subscriber(f"phonoscope/{device}/request/+")
        self._link.client.on_message = self._answer
        self.report()

    def _answer(self, client, _data, message):
        verb, request = message.topic.rpartition("/")[2], msgspec.json.decode(message.payload)
        self.asked.append((verb, request))
        answer = Response(
            transaction=request.get("transaction"), health=health(self.device, **self.changes)
        )
        client.publish(f"phonoscope/{self.device}/response/{verb}", msgspec.json.encode(answer))

    def report(self, **changes):
        self.changes |= changes
        send(self._link, health(self.device, **self.changes))

    def send(self, *messages):
        """As of now."""
        stamps = {"device": self.device, "time": datetime.now(UTC)}
        sent = [msgspec.structs.replace(message, **stamps) for message in messages]
        send(self._link, *sent)
        return sent


class Monitor(ExitStack):
    def __init__(self, state_dir, mqtt=None, **settings):
        super().__init__()
        config = Config(
            store=StoreConfig(state_dir=str(state_dir)),
            mqtt=mqtt or MqttConfig(),
            monitor=MonitorConfig(**{"port": 0} | settings),
        )
        server = self.enter_context(open_monitor(config))
        server.expiration_interval = 0.05  # it notices a stop only this often
        threading.Thread(target=server.serve, daemon=True).start()
        self.url, self.port = server.url, urlsplit(server.url).port
        self.store = self.enter_context(Store(state_dir))
        self.authority = None

    def fetch(self, path="/", form=None, **headers):
        """A POST if there is a `form`, from the page's own origin unless another is given."""
        if self.authority:
            context = ssl.create_default_context(cadata=self.authority.cert_pem.bytes().decode())
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=context)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port)
        if form is not None:
            kind = "application/x-www-form-urlencoded"
            headers = {"Origin": self.url.rstrip("/"), "Content_Type": kind} | headers
        sent = {name.replace("_", "-"): value for name, value in headers.items() if value}
        connection.request("GET" if form is None else "POST", path, form and urlencode(form), sent)
        response = connection.getresponse()
        body = response.read().decode()
        connection.close()
        return SimpleNamespace(status=response.status, headers=response.headers, body=body)

    def text(self, path="/", **headers):
        words = re.sub(r"<[^>]*>", " ", self.fetch(path, **headers).body)
        return " ".join(html.unescape(words).split())

    def wait_for(self, words, path="/"):
        return wait_for(lambda: words in (text := self.text(path)) and text)

    def connected(self):
        wait_for(lambda: "Not current" not in self.text())
        return self


@pytest.fixture
def start_monitor(tmp_path, tmp_path_factory, monkeypatch):
    """The monitors of a test run compile each template once between them."""
    compiled = FileSystemBytecodeCache(str(tmp_path_factory.getbasetemp()))
    monkeypatch.setattr(
        app, "environment", lambda *names: environment(*names).overlay(bytecode_cache=compiled)
    )
    with ExitStack() as stack:

        def start(mqtt=None, *, folder="monitor", **settings):
            return stack.enter_context(Monitor(tmp_path / folder, mqtt, **settings))

        yield start
