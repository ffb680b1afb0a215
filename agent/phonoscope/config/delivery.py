"""Settings of the store and the broker."""

from typing import Annotated, Literal

from msgspec import Meta

from phonoscope.config.section import Section


class StoreConfig(Section, kw_only=True):
    state_dir: str | None = None
    """If not set, `phonoscope` in $XDG_STATE_HOME, which is `~/.local/state`."""
    keep_days: Annotated[int, Meta(ge=1, le=36_500)] = 730
    max_mb: Annotated[int, Meta(ge=1)] = 1000


class MqttConfig(Section, kw_only=True):
    broker: str | None = None
    """mqtts://HOST:PORT, or mqtt://HOST:PORT on loopback."""
    protocol: Literal["5", "3.1.1"] = "5"
    username: str | None = None
    """If not set, the device's id is sent with a password."""
    password_file: str | None = None
    """If not set, the password is that in $PHONOSCOPE_MQTT_PASSWORD, if any."""
    ca_file: str | None = None
    """The authority that signed the broker's certificate, in place of the system's."""
    cert_file: str | None = None
    key_file: str | None = None
    allow_plaintext: tuple[str, ...] = ()
    """Hosts beyond loopback that may be reached without TLS."""
    keepalive_s: Annotated[int, Meta(ge=1, le=3600)] = 30
    health_s: Annotated[int, Meta(ge=1, le=3600)] = 60
    home_assistant: bool = False
    home_assistant_prefix: Annotated[str, Meta(pattern=r"^[\w-]+(/[\w-]+)*\Z")] = "homeassistant"
