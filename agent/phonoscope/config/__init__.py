"""The settings, each of which has a default."""

from typing import Annotated

from msgspec import Meta

from phonoscope.config.analysis import AnalysisConfig
from phonoscope.config.audio import AudioConfig
from phonoscope.config.delivery import MqttConfig, StoreConfig
from phonoscope.config.exam import ExamConfig
from phonoscope.config.home import HomeConfig
from phonoscope.config.monitor import MonitorConfig
from phonoscope.config.section import Section

Subject = Annotated[
    str,
    Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,200}\Z", description="1 to 200 printable characters"),
]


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
