"""`phonoscope restore`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from phonoscope.cli import options


def command(
    file: Annotated[Path, Argument(metavar="FILE", help="Made by `phonoscope backup`.")],
    state_dir: options.StateDir = None,
    config: options.ConfigFile = None,
) -> None:
    """Put a backup in place of the present state, which is kept aside. Stop the agent first."""
    from phonoscope.cli.state import find_state
    from phonoscope.delivery.backup import restore

    folder = find_state(config, state_dir)
    restored = restore(folder, file)
    print(f"{folder} now holds {restored.messages} messages.")
    if restored.replaced:
        print(f"What it held before is in {restored.replaced}.")
