"""`phonoscope run`"""

import signal
import sys
from functools import partial
from pathlib import Path
from threading import Event
from typing import Annotated

from typer import Option

from phonoscope.cli import options
from phonoscope.result import NOT_A_DIAGNOSIS


def command(
    config: options.ConfigFile = None,
    recording: Annotated[
        Path | None,
        Option("--input", metavar="FILE", help="Replay this in place of the microphone, and exit."),
    ] = None,
    broker: options.Broker = None,
    device_id: options.DeviceId = None,
    subject: options.Subject = None,
    state_dir: options.StateDir = None,
    models: options.Models = None,
    norms: options.NormsFile = None,
    as_json: options.Json = False,
) -> None:
    """Listen, screen, store and publish, until stopped."""
    stop = Event()

    def on_signal(number: int, _frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # a second one ends it at once

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)

    import logging

    from phonoscope.cli.summary import print_message
    from phonoscope.config.loading import load_config
    from phonoscope.service import run

    logging.basicConfig(format="phonoscope: %(message)s")
    logging.getLogger("phonoscope").setLevel(logging.INFO)
    overrides = {
        "mqtt.broker": broker,
        "device_id": device_id,
        "subject": subject,
        "store.state_dir": state_dir,
        "analysis.models": models,
        "analysis.norms": norms,
    }
    settings = load_config(config, overrides)
    print(NOT_A_DIAGNOSIS, file=sys.stderr)
    run(settings, show=partial(print_message, as_json=as_json), recording=recording, stop=stop)
