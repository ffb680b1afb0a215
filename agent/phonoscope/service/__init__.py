"""The agent behind `phonoscope run`: it listens, screens, stores, publishes and takes requests."""

from phonoscope.service.running import run

__all__ = ["run"]
