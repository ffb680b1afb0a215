"""The agent behind `phonoscope run`: it listens, screens, stores, publishes and takes requests.

`run` sets it up, and starts it again on a new store if its database turns out damaged.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from random import Random
from threading import Event

import numpy as np

from phonoscope.config import Config
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats
from phonoscope.device import local
from phonoscope.device.state import hold, state_directory
from phonoscope.home import HomeMonitor
from phonoscope.messages import Message, topics
from phonoscope.mqtt.connection import Connector, broker_address
from phonoscope.mqtt.publisher import report_waiting
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.recordings import unmixed_blocks
from phonoscope.service.agent import Agent, notify
from phonoscope.service.file_source import BLOCK_S, FileSource
from phonoscope.service.microphone_source import MicrophoneSource
from phonoscope.service.remote import Inbox
from phonoscope.service.write_buffer import WriteBuffer
from phonoscope.store import Store
from phonoscope.store.corrections import take_device_id
from phonoscope.store.database import StoreDamagedError, StoreError
from phonoscope.store.recovery import open_checked, replace_damaged

_DAMAGED_AGAIN_S = 600  # chosen by hand: damage that returns this soon came with the salvage


def run(
    config: Config,
    *,
    show: Callable[[Message], None],
    recording: Path | None = None,
    stop: Event | None = None,
    analyzer: Analyzer | None = None,
) -> int:
    """Listens until `stop` is set, or replays a `recording`. Returns how many messages wait.

    `show` gets each message once it is on the disk. Nothing here handles signals.
    """
    if config.device_id is not None:
        topics.check_device_id(config.device_id)
    if config.mqtt.broker:
        broker_address(config.mqtt)
    analyzer = analyzer or Analyzer(config.analysis)
    _try_models(analyzer)
    blocks = _open_recording(recording, analyzer.rate) if recording else None
    state_dir, stop = state_directory(config.store), stop or Event()
    buffer, inbox, damaged_at = WriteBuffer(show), Inbox(), -math.inf
    with hold(state_dir):
        store = open_checked(state_dir)
        try:
            with local.serve(state_dir, inbox.ask_locally):
                while True:
                    try:
                        _assemble(config, analyzer, store, buffer, inbox, blocks).run(stop)
                        break
                    except StoreDamagedError as error:
                        store.close()
                        # Damage that comes straight back was carried over, so leave it behind.
                        salvage = time.monotonic() - damaged_at > _DAMAGED_AGAIN_S
                        store = replace_damaged(state_dir, error, salvage=salvage)
                        damaged_at = time.monotonic()
            waiting = store.outbox.depth()
        finally:
            notify("STOPPING=1")
            inbox.close()
            store.close()
    if config.mqtt.broker:
        report_waiting(waiting, state_dir)
    if buffer.held:
        raise PhonoscopeError(f"{len(buffer.held)} results could not be stored: {buffer.fault}")
    return waiting


def _try_models(analyzer: Analyzer) -> None:
    """A model that loads may still not run, and a quiet room would never show it."""
    extractor, rate = analyzer.extractor, analyzer.rate
    bits = Random(0).randbytes(rate)  # importing NumPy's generators would take 3 MB
    noise = np.frombuffer(bits, np.int8).astype(np.float32) * np.float32(1e-4)
    try:
        segment = next(extractor.segments([noise]))
        posteriors = extractor.bilstm(segment.frames.cepstra).features
        logits = extractor.cnn.logits(extractor.cnn.windows(noise[None]))
        if not (np.isfinite(posteriors).all() and np.isfinite(logits).all()):
            raise ValueError("its output is not a number")
    except (RuntimeError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise PhonoscopeError(
            f"the bundle {analyzer.bundle.folder} does not run: {cause}"
        ) from error


def _open_recording(path: Path, rate: int) -> Iterator[Floats]:
    """An unreadable file fails here, before anything is stored or announced."""
    blocks = iter(unmixed_blocks(path, rate, BLOCK_S))
    return chain(list(islice(blocks, 1)), blocks)


def _assemble(
    config: Config,
    analyzer: Analyzer,
    store: Store,
    buffer: WriteBuffer,
    inbox: Inbox,
    blocks: Iterator[Floats] | None,
) -> Agent:
    device = buffer.device = store.device_id(config.device_id)
    connector = Connector(config.mqtt, default_username=device) if config.mqtt.broker else None
    home = HomeMonitor(analyzer, store, config.home, subject=config.subject, device=device)
    home.check_subject()
    with suppress(StoreError):  # a full disk shows, and is reported, at the first result
        take_device_id(store, device)
    source = (
        MicrophoneSource(config, store, analyzer, home, buffer, inbox)
        if blocks is None
        else FileSource(blocks, analyzer, home, buffer, config.subject)
    )
    return Agent(
        config,
        analyzer,
        store,
        home,
        buffer,
        source,
        device=device,
        connector=connector,
        inbox=inbox,
    )
