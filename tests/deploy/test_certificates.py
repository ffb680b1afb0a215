"""Certificates made by openssl, on a real Mosquitto."""

import ssl
import subprocess

import pytest

from phonoscope.config import Config
from phonoscope.doctor.broker import check_broker
from support.broker import DEPLOYED, Broker

MANUAL = """
    openssl req -new -x509 -days 1 -extensions v3_ca -keyout ca.key -out ca.crt -noenc -subj /CN=CA
    openssl genrsa -out server.key 2048
    openssl req -out server.csr -key server.key -new -subj /CN=localhost
    openssl x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt
"""


@pytest.fixture(autouse=True)
def _strict_on_every_python(monkeypatch):
    def strict(usual=ssl.create_default_context, **options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


def without_certificates(folder, **options):
    broker = Broker(folder, secure=True, **options)
    for name in ("ca.crt", "server.crt", "server.key"):
        (folder / name).unlink()
    return broker


def make(*arguments):
    command = [DEPLOYED / "make-certificate.sh", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def check(broker, host, **changes):
    mqtt = broker.config("bed-4", broker=f"mqtts://{host}:{broker.port}", **changes)
    return check_broker(Config(device_id="bed-4", mqtt=mqtt))


def test_an_authority_made_by_mosquittos_manual_is_refused_by_its_cause(tmp_path):
    broker = without_certificates(tmp_path)
    subprocess.run(["sh", "-ec", MANUAL], cwd=tmp_path, check=True, capture_output=True)
    with broker:
        text = check(broker, "localhost").text
    assert "keyUsage" in text and "make-certificate.sh" in text and "clock" not in text
    assert "key usage" in make(tmp_path, "client", "bed-4").stderr


def test_the_script_makes_certificates_that_a_broker_and_a_device_accept(tmp_path):
    broker = without_certificates(tmp_path, client_certificates=True)
    assert make(tmp_path, "broker", "localhost", "127.0.0.1", "::1").returncode == 0
    assert make(tmp_path, "client", "bed-4").returncode == 0
    login = {"cert_file": f"{tmp_path}/bed-4.crt", "key_file": f"{tmp_path}/bed-4.key"}
    with broker:
        for host in ("localhost", "127.0.0.1"):
            assert check(broker, host, password_file=None, **login).status == "ok"
    assert {path.stat().st_mode & 0o777 for path in tmp_path.glob("*.key")} == {0o600}
    key = (tmp_path / "server.key").read_bytes()
    assert "move them away" in make(tmp_path, "broker", "other").stderr
    assert (tmp_path / "server.key").read_bytes() == key


def test_a_certificate_for_another_name_says_so(tmp_path):
    broker = without_certificates(tmp_path)
    make(tmp_path, "broker", "localhost")
    with broker:
        text = check(broker, "127.0.0.1").text
    assert "by a name that its certificate lists" in text and "clock" not in text
