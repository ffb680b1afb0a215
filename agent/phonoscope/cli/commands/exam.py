"""phonoscope exam"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from phonoscope.cli import options
from phonoscope.errors import PhonoscopeError


def command(
    further_inputs: Annotated[
        list[Path] | None, Argument(metavar="[FILE]...", help="The recordings after --input's.")
    ] = None,
    protocol: Annotated[
        str | None,
        Option("--protocol", metavar="NAME", help="stroke (default), motor-speech or FILE.yaml."),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        Option(
            "--input", metavar="FILE...", help="One recording a step, in place of a microphone."
        ),
    ] = None,
    subject: options.Subject = None,
    first_language: options.FirstLanguage = None,
    manual: Annotated[
        bool, Option("--manual", help="Start each take only when Space is pressed.")
    ] = False,
    report: Annotated[
        Path | None,
        Option("--report", metavar="FILE.html", help="Write the report here instead."),
    ] = None,
    config_file: options.ConfigFile = None,
    broker: options.Broker = None,
    device_id: options.DeviceId = None,
    state_dir: options.StateDir = None,
    models: options.Models = None,
    norms: options.NormsFile = None,
    as_json: options.Json = False,
) -> None:
    """Lead a person through a guided speech exam."""
    from phonoscope.cli.exam_sitting import sit_exam
    from phonoscope.config.loading import load_config

    if further_inputs and len(inputs or ()) != 1:
        raise PhonoscopeError("give --input once, followed by the recordings in the steps' order")
    overrides = {
        "exam.protocol": protocol,
        "subject": subject,
        "device_id": device_id,
        "mqtt.broker": broker,
        "store.state_dir": state_dir,
        "analysis.models": models,
        "analysis.norms": norms,
        "analysis.first_language": first_language,
    }
    config = load_config(config_file, overrides)
    paths = [*(inputs or ()), *(further_inputs or ())]
    sit_exam(config, paths, manual=manual, report=report, as_json=as_json)
