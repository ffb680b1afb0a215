"""Settings of the live page."""

from typing import Annotated

from msgspec import Meta

from phonoscope.config.section import Section


class MonitorConfig(Section, kw_only=True):
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    """The address to listen on. Any but loopback needs a password and TLS."""
    port: Annotated[int, Meta(ge=0, le=65535)] = 8470
    """0 takes any free port."""
    names: tuple[str, ...] = ()
    """The host names that browsers may use, beside `localhost` and IP addresses."""
    password_file: str | None = None
    """If not set, the password is that in $PHONOSCOPE_MONITOR_PASSWORD, if any."""
    cert_file: str | None = None
    key_file: str | None = None
    tls_proxy: bool = False
    """A proxy in front does the TLS."""
    devices: tuple[str, ...] = ()
    """The ids of the devices to follow. If empty, all."""
    current_minutes: Annotated[int, Meta(ge=1, le=10_080)] = 60
    """An older verdict is shown as past."""
    not_heard_hours: Annotated[int, Meta(ge=1, le=8760)] = 24
