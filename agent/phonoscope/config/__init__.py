"""The settings, each of which has a default."""

from datetime import time
from typing import Annotated, Literal, dataclass_transform

import msgspec
from msgspec import Meta

DeviceName = Annotated[
    str,
    Meta(
        pattern=r"^(?!\s*(plug)?(hw:)?[\d,\s]*$)",
        description="a name from `phonoscope devices`, since numbers change on reboot",
    ),
]

_CLOCK = r"([01]?\d|2[0-3]):[0-5]\d"
QuietHours = Annotated[
    str,
    Meta(
        pattern=rf"^({_CLOCK} ?- ?{_CLOCK}|off)\Z",
        description="two times on the 24-hour clock, such as 22:00-07:00, or off",
    ),
]

Subject = Annotated[
    str,
    Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,200}\Z", description="1 to 200 printable characters"),
]


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(msgspec.field,))
class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, and never a silent default."""


class LimeConfig(Section, kw_only=True):
    sampling: Literal["reduced", "paper"] = "reduced"
    """`paper` draws every mask by fair coins, as the `lime` package does."""
    evaluations: Annotated[int, Meta(ge=200, le=100_000)] | None = None
    """N. If not set, 480 for `reduced` and 1430 for `paper`."""


class AnalysisConfig(Section, kw_only=True):
    models: str | None = None
    """A bundle's folder, in place of the shipped one."""
    norms: str | None = None
    """A file from `phonoscope norms`, in place of the bundle's norms."""
    language: str | None = None
    """The language spoken, as a code such as `en`. If not set, that of the norms is assumed."""
    first_language: str | None = None
    """The speaker's. If it is not English, what an accent may explain is `inconclusive`."""
    sex: Literal["female", "male"] | None = None
    age: Annotated[int, Meta(ge=1, le=120)] | None = None
    """The speaker's. They choose the healthy ranges of the voice tasks."""
    lime: LimeConfig = LimeConfig()


class AudioConfig(Section, frozen=True, kw_only=True):
    microphone: DeviceName | None = None
    """Its name, or a part that no other has. If not set, the system's default."""
    speaker: DeviceName | None = None
    """The same, for the loudspeaker."""
    channel: Annotated[int, Meta(ge=1, le=32)] | None = None
    """The one channel to use, counted from 1. If not set, the live ones are mixed."""
    backlog_s: Annotated[float, Meta(ge=1, le=300)] = 30.0
    """How far analysis may fall behind the microphone before audio is dropped."""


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
    profile: bool = False
    """Publishes the phonological profile about once a second of speech."""
    home_assistant: bool = False
    home_assistant_prefix: Annotated[str, Meta(pattern=r"^[\w-]+(/[\w-]+)*\Z")] = "homeassistant"


class ExamConfig(Section, frozen=True, kw_only=True):
    protocol: str = "stroke"
    """A shipped protocol's name, or a YAML file."""
    spoken_prompts: bool = True
    """Without them, only the beep sounds."""
    button: str | None = None
    """An input device's name or path. A press of any of its keys starts an exam."""


class HomeConfig(Section, kw_only=True):
    require_enrolment: bool = False
    """Keeps the microphone closed until someone is enrolled."""
    quiet_hours: QuietHours = "22:00-07:00"
    """Local time. They hold back no sudden or urgent alert."""
    not_heard_hours: Annotated[float, Meta(gt=0, le=24 * 30)] | None = None
    """If not set, it is learned from the person's own silences."""
    remind_minutes: Annotated[float, Meta(gt=0, le=24 * 60)] = 5.0
    """For a sudden or urgent alert. The others repeat a twelfth as often."""

    def is_quiet(self, local: time) -> bool:
        if self.quiet_hours == "off":
            return False
        start, end = (time.fromisoformat(t.strip().zfill(5)) for t in self.quiet_hours.split("-"))
        return start <= local < end if start <= end else not end <= local < start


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


class Config(Section, kw_only=True):
    device_id: str | None = None
    """If not set, the id that the state directory last ran under, or else the host's name."""
    subject: Subject | None = None
    audio: AudioConfig = AudioConfig()
    analysis: AnalysisConfig = AnalysisConfig()
    store: StoreConfig = StoreConfig()
    mqtt: MqttConfig = MqttConfig()
    exam: ExamConfig = ExamConfig()
    home: HomeConfig = HomeConfig()
    monitor: MonitorConfig = MonitorConfig()
