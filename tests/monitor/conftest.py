from support.broker import broker, secure_broker
from support.browser import browser, complaints, page
from support.microphones import room
from support.monitors import start_monitor

__all__ = ["broker", "browser", "complaints", "page", "room", "secure_broker", "start_monitor"]
