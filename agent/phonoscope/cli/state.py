"""The state directory that a command's options name."""

from pathlib import Path

from phonoscope.config.loading import load_config
from phonoscope.delivery.state import state_directory


def find_state(config: Path | None, state_dir: Path | None) -> Path:
    return state_directory(load_config(config, {"store.state_dir": state_dir}).store)
