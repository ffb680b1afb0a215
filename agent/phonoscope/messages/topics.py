"""The MQTT topics, all under `phonoscope/<device>/`."""

import re
import socket

from phonoscope.core import PhonoscopeError

ROOT = "phonoscope"
AVAILABILITY = "availability"
HEALTH = "health"
PROGRESS = "progress"
PROFILE = "profile"
HOME_ASSISTANT = "home_assistant"
HOME_ASSISTANT_ALERT = "home_assistant_alert"
REQUEST = "request"
RESPONSE = "response"
ONLINE = "online"
OFFLINE = "offline"

_DEVICE_ID = re.compile(r"\w[\w.-]{0,63}")


def check_device_id(device: str) -> str:
    """No id may add a level or a wildcard to a topic."""
    if not _DEVICE_ID.fullmatch(device):
        raise PhonoscopeError(
            f"the device id {device!r} cannot be part of an MQTT topic; use up to 64 letters, "
            "digits, '-', '_' and '.', starting with a letter or digit, such as bed-4"
        )
    return device


def topic(device: str, *levels: str) -> str:
    return "/".join((ROOT, check_device_id(device), *levels))


def split(name: str) -> tuple[str, str] | None:
    """The device and the rest, such as `result` or `response/mute`. None for a foreign topic."""
    root, _, below = name.partition("/")
    device, _, rest = below.partition("/")
    return (device, rest) if root == ROOT and rest and _DEVICE_ID.fullmatch(device) else None


def host_device_id() -> str:
    return re.sub(r"[^\w-]", "-", socket.gethostname().partition(".")[0]).strip("-")[:64] or ROOT
