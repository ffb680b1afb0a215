"""`phonoscope doctor`"""

import sys
from typing import Annotated

from typer import Exit, Option

from phonoscope.cli import options

_METER_CELLS = 40
_METER_RANGE_DB = 80


def command(
    config: options.ConfigFile = None,
    broker: options.Broker = None,
    device_id: options.DeviceId = None,
    state_dir: options.StateDir = None,
    models: options.Models = None,
    seconds: Annotated[int, Option(min=4, max=120, help="How long to listen.")] = 6,
    as_json: options.Json = False,
) -> None:
    """Check the models, speed, disk, clock, broker, microphone and room."""
    import logging

    import msgspec

    from phonoscope.cli.summary import printable
    from phonoscope.config.loading import find_config, load_config
    from phonoscope.doctor import examine
    from phonoscope.doctor.sound import PROMPT

    overrides = {
        "mqtt.broker": broker,
        "device_id": device_id,
        "store.state_dir": state_dir,
        "analysis.models": models,
    }
    settings = load_config(config, overrides)
    logging.disable(logging.WARNING)  # the checks say it
    print(f"Settings: {printable(str(find_config(config) or 'the defaults'))}", file=sys.stderr)
    on_terminal = sys.stderr.isatty()

    def meter(dbfs: float) -> None:
        if on_terminal:
            bar = "#" * min(_METER_CELLS, round(_METER_CELLS * (1 + dbfs / _METER_RANGE_DB)))
            line = f"{PROMPT} [{bar:{_METER_CELLS}}] {dbfs:4.0f} dBFS"
            print(f"\r{line}", end="", file=sys.stderr, flush=True)

    failed = False
    for check in examine(settings, listen_s=seconds, meter=meter):
        failed |= check.status == "failed"
        if on_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        if as_json:
            check = msgspec.structs.replace(check, text=printable(check.text))
            print(msgspec.json.encode(check).decode(), flush=True)
        else:
            print(f"{check.status:8} {check.name:11} {printable(check.text)}", flush=True)
    raise Exit(int(failed))
