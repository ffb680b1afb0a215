"""The audio loop, and its work between two blocks: storing, requests, health and the watchdog."""

import logging
import os
import socket
import time
from contextlib import suppress
from threading import Event

from phonoscope.config import Config
from phonoscope.home import HomeMonitor
from phonoscope.messages.protocol import Health
from phonoscope.mqtt.connection import Connector
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.service.file_source import FileSource
from phonoscope.service.health import HealthReporter
from phonoscope.service.microphone_source import MicrophoneSource
from phonoscope.service.profile_stream import ProfileStream
from phonoscope.service.remote import Inbox, Remote
from phonoscope.service.requests import RequestHandler
from phonoscope.service.write_buffer import WriteBuffer
from phonoscope.store import Store, retention
from phonoscope.store.database import StoreDamagedError, StoreError

log = logging.getLogger(__name__)

_FEED_S = 1.0  # far inside WatchdogSec=60 in deploy/phonoscope.service


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
            connection.setblocking(False)
            connection.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


class Watchdog:
    def __init__(self) -> None:
        self._due = 0.0

    def feed(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + _FEED_S
            notify("WATCHDOG=1")


class Agent:
    def __init__(
        self,
        config: Config,
        analyzer: Analyzer,
        store: Store,
        home: HomeMonitor,
        buffer: WriteBuffer,
        source: MicrophoneSource | FileSource,
        *,
        device: str,
        connector: Connector | None,
        inbox: Inbox,
    ) -> None:
        self._config, self._store, self._buffer = config, store, buffer
        self._source, self._inbox = source, inbox
        self._live = live = source if isinstance(source, MicrophoneSource) else None
        self._remote = remote = (
            Remote(store, connector, device, inbox, self._health) if connector else None
        )
        self._profile = None
        if remote and config.mqtt.profile:
            self._profile = ProfileStream(
                analyzer,
                home,
                live,
                remote.sender.stream,
                state_dir=store.state_dir,
                device=device,
                subject=config.subject,
            )
            home.on_turn = self._profile.hear
        self._reporter = HealthReporter(config, analyzer, store, home, buffer, live, remote, device)
        self._requests = RequestHandler(store, home, buffer, live, remote, self._reporter, device)
        self._watchdog = Watchdog()
        self._retention_at = 0.0

    def _health(self) -> Health:
        return self._reporter.health()

    def run(self, stop: Event) -> None:
        """Until the source ends, or `stop` is set."""
        if self._remote:
            self._remote.sender.start()
        try:
            try:
                if self._live:
                    self._live.settle()
                self._attend()
                notify("READY=1")
                while not stop.is_set() and self._source.step():
                    self._attend()
            finally:
                self._source.close()
                self._deliver(now=True)
        finally:
            if self._remote:
                self._remote.sender.close(drain=not (self._live or stop.is_set()))

    def _attend(self) -> None:
        self._deliver()
        for asked in self._inbox.take():
            response = asked.answer(self._requests.handle)
            self._deliver()
            asked.reply(response)
        if self._profile:
            self._profile.publish()
        self._enforce_caps()
        self._reporter.report()
        examiner = self._live and self._live.examiner
        if not (examiner and examiner.is_stuck):
            self._watchdog.feed()

    def _deliver(self, *, now: bool = False) -> None:
        has_news = bool(self._buffer.held)
        unstored = self._buffer.store(self._store, now=now)
        if not (remote := self._remote):
            return
        for alert in unstored:
            remote.send(alert, "alert")
        if has_news:
            remote.show_change()
        if has_news or (self._live and self._live.is_lent):
            remote.sender.wake()

    def _enforce_caps(self) -> None:
        if time.monotonic() < self._retention_at:
            return
        self._retention_at = time.monotonic() + retention.INTERVAL_S
        try:
            retention.enforce(self._store, self._config.store, has_broker=bool(self._remote))
        except StoreDamagedError:
            raise
        except StoreError as error:
            log.warning("old results could not be removed: %s", error)
