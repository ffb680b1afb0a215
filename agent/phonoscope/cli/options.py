"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ConfigFile = Annotated[
    Path | None, Option("--config", metavar="FILE", help="A YAML file of settings.")
]
Models = Annotated[
    Path | None, Option("--models", metavar="DIR", help="A model bundle, in place of the shipped.")
]
NormsFile = Annotated[
    Path | None, Option("--norms", metavar="FILE", help="Norms, in place of the bundle's.")
]
StateDir = Annotated[
    Path | None, Option("--state-dir", metavar="DIR", help="Where results and baselines are kept.")
]
Broker = Annotated[
    str | None, Option("--broker", metavar="URL", help="mqtts://HOST:PORT, or mqtt:// on loopback.")
]
DeviceId = Annotated[
    str | None, Option("--device-id", metavar="ID", help="This device's name in MQTT topics.")
]
Subject = Annotated[str | None, Option("--subject", metavar="ID", help="Who is speaking.")]
FirstLanguage = Annotated[
    str | None,
    Option("--first-language", metavar="NAME", help="The speaker's, to allow for an accent."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line, and nothing else.")]
