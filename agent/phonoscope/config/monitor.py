"""Settings of the live page."""

from phonoscope.config.section import Section


class MonitorConfig(Section, kw_only=True):
    pass
