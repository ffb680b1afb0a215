"""Simulated devices, each on a connection of its own, against one Mosquitto and one monitor.

    PYTHONPATH=tests python benchmarks/fleet.py [--devices 1000] [--results 100000] [--year 36500]

The results are offered at rising rates. The last part is queued at the broker while the monitor
is stopped: the rate at which it then catches up is the most that it can store. The devices answer
no replay, so a lost message stays lost. Then one subject gets a tenth of a year's results, and a
whole year's, in a store of their own. All runs on loopback, on Linux, and ends by itself.
"""

import argparse
import os
import resource
import selectors
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from msgspec.structs import replace
from playwright.sync_api import sync_playwright

from phonoscope.config import MqttConfig
from phonoscope.messages import Message, topics
from phonoscope.mqtt.connection import Connector
from phonoscope.store import Store, type_of
from support import made_up
from support.broker import Broker
from support.monitors import health

STEPS = ((1000, 0.1), (2000, 0.1), (4000, 0.2), (8000, 0.3))
"""Results offered a second, and the share of all results."""
PATIENCE_S = 600


class Devices:
    """One thread drives them all."""

    def __init__(self, broker_url: str, count: int) -> None:
        connector = Connector(MqttConfig(broker=broker_url, keepalive_s=3600), default_username="")
        self.sent: set[str] = set()
        self.result: Message = made_up.result()
        self._selector, self._unanswered = selectors.DefaultSelector(), 0
        self._clients = {f"bed-{n}": connector.client(f"bed-{n}") for n in range(count)}
        self._sequences = dict.fromkeys(self._clients, 0)
        for name, client in self._clients.items():
            client.on_publish = self._on_publish
            client.reconnect()
            self._selector.register(client.socket().fileno(), selectors.EVENT_READ, client)  # type: ignore[union-attr]
            self.run_until(client.is_connected)
            self._publish(name, topics.AVAILABILITY, b"online", retain=True)
        for name in list(self._clients)[::50]:
            self._send(name, made_up.alert())

    def _on_publish(self, *_: object) -> None:
        self._unanswered -= 1

    def _publish(self, name: str, kind: str, payload: bytes, *, retain: bool = False) -> None:
        self._unanswered += 1
        self._clients[name].publish(topics.topic(name, kind), payload, 1, retain)

    def _send(self, name: str, message: Message) -> None:
        self._sequences[name] += 1
        message = replace(
            message,
            id=str(uuid.uuid4()),
            device=name,
            subject=name.replace("bed-", "p"),
            time=datetime.now(UTC),
            stream="simulated",
            sequence=self._sequences[name],
        )
        self.sent.add(message.id)
        self._publish(name, type_of(message), msgspec.json.encode(message))

    def _poll(self, timeout_s: float) -> None:
        for key, _ in self._selector.select(timeout_s):
            key.data.loop_read()
            key.data.loop_write()

    def run_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            if time.monotonic() > deadline:
                sys.exit(f"waited {PATIENCE_S} s: messages are lost, or the monitor is stuck")
            self._poll(0.02)

    def report_health(self) -> None:
        for name, sequence in self._sequences.items():
            report = health(name, stream="simulated", sequence=sequence)
            self._publish(name, topics.HEALTH, msgspec.json.encode(report), retain=True)
        self.run_until(lambda: not self._unanswered)

    def offer(self, count: int, rate: float) -> None:
        """Returns once the broker has acknowledged them all."""
        names, began = list(self._clients), time.monotonic()
        for index in range(count):
            if index % 20 == 0:
                while (early_s := began + index / rate - time.monotonic()) > 0:
                    self._poll(early_s)
                self._poll(0)
            self._send(names[len(self.sent) % len(names)], self.result)
        self.run_until(lambda: not self._unanswered)


@dataclass(frozen=True)
class Monitor:
    pid: int
    url: str

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3

    def page(self, path: str = "") -> tuple[float, str]:
        began = time.monotonic()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(self.url + path, timeout=PATIENCE_S) as response:
            text = response.read().decode()
        return time.monotonic() - began, text


@contextmanager
def running_monitor(broker_url: str, state_dir: Path) -> Iterator[Monitor]:
    (state_dir.parent / "config.yaml").write_text("monitor: {port: 0}\n")
    command = [sys.executable, "-m", "phonoscope", "monitor", "--broker", broker_url]
    command += ["--state-dir", str(state_dir), "--config", str(state_dir.parent / "config.yaml")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Monitor(process.pid, process.stdout.readline().split()[-1])
        finally:
            process.terminate()


@contextmanager
def watched(monitor: Monitor) -> Iterator[list[float]]:
    """Refreshes the ward view as one open page does, and notes how long each took."""
    times: list[float] = []
    done = threading.Event()

    def refresh() -> None:
        while not done.wait(3 if times else 1):
            times.append(monitor.page()[0])

    thread = threading.Thread(target=refresh)
    thread.start()
    try:
        yield times
    finally:
        done.set()
        thread.join()


def offer_steps(devices: Devices, monitor: Monitor, store: Store, results: int) -> int:
    print("offered/s  sent/s  stored/s  behind at the end  CPU a result  slowest ward view")
    for rate, share in STEPS:
        devices.report_health()
        count, cpu_s, began = round(results * share), monitor.cpu_s(), time.monotonic()
        with watched(monitor) as pages:
            devices.offer(count, rate)
            sent = time.monotonic()
            devices.run_until(lambda: store.last_position() >= len(devices.sent))
            ended, cpu_s = time.monotonic(), monitor.cpu_s() - cpu_s
        print(
            f"{rate:9d}{count / (sent - began):8.0f}{count / (ended - began):10.0f}"
            f"{ended - sent:17.2f} s{1e6 * cpu_s / count:11.0f} µs{max(pages, default=0):17.2f} s"
        )
    return sum(round(results * share) for _, share in STEPS)


def catch_up(devices: Devices, monitor: Monitor, store: Store) -> None:
    before = store.last_position()
    devices.run_until(lambda: store.last_position() > before)
    count, cpu_s, began = (
        len(devices.sent) - store.last_position(),
        monitor.cpu_s(),
        time.monotonic(),
    )
    devices.run_until(lambda: store.last_position() >= len(devices.sent))
    wall_s, cpu_s = time.monotonic() - began, max(monitor.cpu_s() - cpu_s, 0.01)
    print(
        f"saturation, on a backlog of {count}: {count / wall_s:.0f} a second by the clock, "
        f"{count / cpu_s:.0f} a second of the monitor's CPU time"
    )


def time_pages(monitor: Monitor) -> None:
    for name, path in (("ward", ""), ("ward, every row", "?all=1"), ("subject", "subject?id=p1")):
        cpu_s = monitor.cpu_s()
        wall_s = statistics.median(monitor.page(path)[0] for _ in range(7))
        print(f"{name}: {wall_s:.2f} s by the clock, {(monitor.cpu_s() - cpu_s) / 7:.2f} s of CPU")
    if chromium := shutil.which("chromium"):
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium).new_page()
            loads = []
            for _ in range(5):
                began = time.monotonic()
                page.goto(monitor.url)
                loads.append(time.monotonic() - began)
        print(f"ward, loaded in Chromium: {statistics.median(loads):.2f} s by the clock")


def time_a_year(broker_url: str, state_dir: Path, count: int) -> None:
    """Each page's time must not grow as the results do."""
    print("one subject's results  ward  subject, month  subject, year  report  peak memory")
    usual, now, stored = made_up.compared(0, 4.5), datetime.now(UTC), 0
    for total in (count // 10, count):
        results = (
            replace(usual, id=f"result-{n}", time=now - timedelta(days=365 * n / count))
            for n in range(stored, total)
        )
        with Store(state_dir, durable=False) as store:
            stored += len(store.receive(results))
        paths = ("", "subject?id=p017", "subject?id=p017&days=365", "report?id=result-0")
        with running_monitor(broker_url, state_dir) as monitor:
            times = [statistics.median(monitor.page(path)[0] for _ in range(5)) for path in paths]
            cells = "".join(f"{s:{w}.2f} s" for s, w in zip(times, (5, 14, 13, 6), strict=True))
            print(f"{total:20d}{cells}{monitor.peak_mb():10.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1000)
    parser.add_argument("--results", type=int, default=100_000)
    parser.add_argument("--year", type=int, default=36_500, help="one subject's results in a year")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its children end too
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(
        resource.RLIMIT_NOFILE, (min(options.devices + 1024, most_files), most_files)
    )
    print(f"{os.cpu_count()} cores, with a load of {os.getloadavg()[0]:.1f} before the run")
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(Path(folder, "broker")) as broker,
        Store(Path(folder, "state")) as store,
    ):
        with running_monitor(broker.url, store.state_dir) as monitor:
            for _ in range(PATIENCE_S * 10):
                if "Not current" not in monitor.page()[1]:
                    break
                time.sleep(0.1)
            devices = Devices(broker.url, options.devices)
            offered = offer_steps(devices, monitor, store, options.results)
        devices.offer(options.results - offered, STEPS[-1][0])
        with running_monitor(broker.url, store.state_dir) as monitor:
            catch_up(devices, monitor, store)
            devices.report_health()
            time_pages(monitor)
            print(f"the monitor's peak memory: {monitor.peak_mb():.0f} MB")
        kept = {message.id for message in store.messages()}
        lost, size = len(devices.sent - kept), len(msgspec.json.encode(devices.result))
        print(
            f"{options.devices} devices sent {options.results} results of {size} bytes and "
            f"{len(devices.sent) - options.results} alerts: {store.count()} stored, {lost} lost, "
            f"{len(store.gap_tracker.gaps())} gaps, "
            f"{store.path.stat().st_size / 1e6:.0f} MB"
        )
        with Broker(Path(folder, "quiet-broker")) as quiet:
            time_a_year(quiet.url, Path(folder, "year"), options.year)
    sys.exit(lost > 0)


if __name__ == "__main__":
    main()
