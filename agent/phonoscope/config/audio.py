"""Settings of the microphone and the loudspeaker."""

from typing import Annotated

from msgspec import Meta

from phonoscope.config.section import Section

DeviceName = Annotated[
    str,
    Meta(
        pattern=r"^(?!\s*(plug)?(hw:)?[\d,\s]*$)",
        description="a name from `phonoscope devices`, since numbers change on reboot",
    ),
]


class AudioConfig(Section, frozen=True, kw_only=True):
    microphone: DeviceName | None = None
    """Its name, or a part that no other has. If not set, the system's default."""
    speaker: DeviceName | None = None
    """The same, for the loudspeaker."""
    channel: Annotated[int, Meta(ge=1, le=32)] | None = None
    """The one channel to use, counted from 1. If not set, the live ones are mixed."""
    backlog_s: Annotated[float, Meta(ge=1, le=300)] = 30.0
    """How far analysis may fall behind the microphone before audio is dropped."""
