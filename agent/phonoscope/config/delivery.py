"""Settings of the store and the broker."""

from phonoscope.config.section import Section


class StoreConfig(Section, kw_only=True):
    pass


class MqttConfig(Section, kw_only=True):
    pass
