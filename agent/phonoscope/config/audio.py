"""Settings of the microphone and the loudspeaker."""

from phonoscope.config.section import Section


class AudioConfig(Section, kw_only=True):
    pass
