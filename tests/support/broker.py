"""A real Mosquitto on loopback, a subscriber, and a proxy that can hang.

Import the fixtures `broker` (plain, open) and `secure_broker` (deploy/mosquitto's files).
"""

import json
import os
import select
import shutil
import socket
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
import trustme

from phonoscope.config import MqttConfig
from phonoscope.mqtt.connection import Connector

DEPLOYED = Path(__file__).resolve().parents[2] / "deploy" / "mosquitto"
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ.get('PATH', '')}{os.pathsep}/usr/sbin")
USERS = ("bed-4", "bed-5", "monitor", "homeassistant")


def wait_for(condition, timeout_s=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {timeout_s} s: {condition}")
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Broker:
    """`stop` and `start` keep the port and the sessions."""

    def __init__(self, folder, *, secure=False, client_certificates=False, settings=()):
        if MOSQUITTO is None:
            pytest.skip("mosquitto is not installed")
        self.folder, self.secure, self.port = Path(folder), secure, free_port()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.url = f"{'mqtts' if secure else 'mqtt'}://127.0.0.1:{self.port}"
        self.process = None
        self._subscribers = []
        text = (DEPLOYED / "mosquitto.conf").read_text()
        text = text.replace("listener 8883", f"listener {self.port} 127.0.0.1")
        for system_folder in ("/etc/mosquitto/certs", "/etc/mosquitto", "/var/lib/mosquitto"):
            text = text.replace(system_folder, str(self.folder))
        if client_certificates:
            text = text.replace("#require_", "require_").replace("#use_identity", "use_identity")
        lines = text.splitlines()
        if secure:
            self._make_secrets()
        else:
            guards = ("certfile", "keyfile", "cafile", "tls_", "allow_anon", "password_", "acl_")
            lines = [line for line in lines if not line.startswith(guards)]
            lines.append("allow_anonymous true")
        lines += [f"log_type {kind}" for kind in ("error", "notice", "information", "subscribe")]
        lines += [*settings, *(["user root"] if os.geteuid() == 0 else [])]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def _make_secrets(self):
        self.authority = trustme.CA()
        self.authority.cert_pem.write_to_path(self.folder / "ca.crt")
        server = self.authority.issue_cert("127.0.0.1")
        server.cert_chain_pems[0].write_to_path(self.folder / "server.crt")
        server.private_key_pem.write_to_path(self.folder / "server.key")
        shutil.copy(DEPLOYED / "phonoscope.acl", self.folder)
        passwords = self.folder / "phonoscope.passwords"
        passwords.write_text("".join(f"{user}:secret-of-{user}\n" for user in USERS))
        subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
        for user in USERS:
            (self.folder / f"{user}.password").write_text(f"secret-of-{user}\n")

    def config(self, user="monitor", **changes):
        """An MqttConfig that reaches this broker, as one of USERS if it is secure."""
        login = {
            "username": user,
            "password_file": str(self.folder / f"{user}.password"),
            "ca_file": str(self.folder / "ca.crt"),
        }
        return MqttConfig(**{"broker": self.url, **(login if self.secure else {}), **changes})

    def start(self):
        log = self.folder / "mosquitto.log"
        with log.open("wb") as output:
            command = [MOSQUITTO, "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        wait_for(lambda: " running" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def stop(self, *, crash=False):
        if self.process:
            self.process.kill() if crash else self.process.terminate()
            self.process.wait()
            self.process = None

    def subscriber(self, *filters, config=None, session_s=0):
        """Subscribed on return, and closed with the broker."""
        subscriber = Subscriber(config or self.config(), filters or ["phonoscope/#"], session_s)
        self._subscribers.append(subscriber)
        return subscriber

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for subscriber in self._subscribers:
            subscriber.client.disconnect()
        self.stop()


class Subscriber:
    def __init__(self, config, filters, session_s=0):
        self.received = []
        """paho's messages, in order of arrival."""
        self.subscriptions = 0
        connector = Connector(config, default_username="monitor")
        self.client = client = connector.client(uuid.uuid4().hex, session_s=session_s)
        client.reconnect_delay_set(0.1, 0.1)
        client.on_connect = lambda *_: client.subscribe([(name, 1) for name in filters])
        client.on_subscribe = self._on_subscribe
        client.on_message = lambda _client, _data, message: self.received.append(message)
        client.loop_start()
        wait_for(lambda: self.subscriptions)

    def _on_subscribe(self, *_):
        self.subscriptions += 1

    def payloads(self, suffix):
        """Of the topics that end so: decoded JSON, or else text."""
        found = [m.payload.decode() for m in list(self.received) if m.topic.endswith(f"/{suffix}")]
        return [json.loads(text) if text.startswith("{") else text for text in found]

    def wait(self, suffix, count=1):
        return wait_for(lambda: len(found := self.payloads(suffix)) >= count and found)

    def publish(self, topic, payload, *, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(30)

    def request(self, device, verb, **fields):
        """Returns the response."""
        transaction = uuid.uuid4().hex
        payload = json.dumps({"transaction": transaction, **fields})
        self.publish(f"phonoscope/{device}/request/{verb}", payload)
        return wait_for(
            lambda: [
                r for r in self.payloads(f"response/{verb}") if r["transaction"] == transaction
            ]
        )[0]


class Proxy:
    """Forwards to a broker. While `hung`, it swallows everything and closes nothing."""

    def __init__(self, broker, rewrite=lambda data: data):
        self._rewrite, self.sent = rewrite, []
        """Every piece that went through, in either direction."""
        self._target = ("127.0.0.1", broker.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = broker.url.replace(f":{broker.port}", f":{self._listener.getsockname()[1]}")
        self.hung = False
        self._open = True
        self._thread = threading.Thread(target=self._forward, daemon=True)

    def _forward(self):
        peers, broken, every = {}, set(), [self._listener]
        while self._open:
            for source in select.select([self._listener, *peers], [], [], 0.05)[0]:
                if source is self._listener:
                    near, far = source.accept()[0], socket.socket()
                    every += [near, far]
                    if far.connect_ex(self._target):
                        near.close()
                    else:
                        peers.update({near: far, far: near})
                    continue
                data = b""
                with suppress(OSError):
                    data = self._rewrite(source.recv(65536))
                self.sent.append(data)
                if self.hung:  # a stream that has lost bytes stays dead
                    broken.update((source, peers[source]))
                if source not in broken:
                    with suppress(OSError):
                        peers[source].sendall(data) if data else peers[source].shutdown(
                            socket.SHUT_RDWR
                        )
                if not data:
                    del peers[source]
        for connection in every:
            connection.close()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._open = False
        self._thread.join()


@pytest.fixture
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker")) as running:
        yield running


@pytest.fixture
def secure_broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("broker"), secure=True) as running:
        yield running
