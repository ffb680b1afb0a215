"""Settings of home monitoring."""

from phonoscope.config.section import Section


class HomeConfig(Section, kw_only=True):
    pass
