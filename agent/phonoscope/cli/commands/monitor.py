"""`phonoscope monitor`"""

import logging
import signal
from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from phonoscope.cli import options
from phonoscope.errors import PhonoscopeError


def command(
    broker: options.Broker = None,
    state_dir: options.StateDir = None,
    port: Annotated[int | None, Option(metavar="N", help="8470, if not set.")] = None,
    host: Annotated[
        str | None, Option(metavar="ADDRESS", help="Any but loopback needs a password and TLS.")
    ] = None,
    config: options.ConfigFile = None,
) -> None:
    """Store what devices publish, and serve the live page. With no broker, show this device."""
    if not (find_spec("flask") and find_spec("cheroot")):
        raise PhonoscopeError(
            "the live page needs the `web` extra; in Phonoscope's folder, run pip install '.[web]'"
        )
    from phonoscope.config.loading import load_config
    from phonoscope.monitor.server import open_monitor

    overrides = {
        "mqtt.broker": broker,
        "store.state_dir": state_dir,
        "monitor.port": port,
        "monitor.host": host,
    }
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), open_monitor(load_config(config, overrides)) as server:
        print(f"The page is at {server.url}", flush=True)
        server.serve()
