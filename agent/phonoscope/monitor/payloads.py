"""Checks what arrives from a broker, before anything believes it."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

import msgspec

from phonoscope.messages import Alert, Message, decode, topics
from phonoscope.messages.live_profile import LiveProfile
from phonoscope.messages.protocol import Health, Response
from phonoscope.store import type_of

T = TypeVar("T")

# These are chosen by hand, for the reasons given.
LONGEST_BYTES = 128 * 1024  # far above any real message, and bounds what a bad device costs
_LONGEST_NAME = 1000  # ids are indexed, and a real subject's has 200 characters at most
_YEARS = range(1960, 3000)  # room for any wrong clock, but none to overflow a date

_decode_health = msgspec.json.Decoder(Health).decode
_decode_response = msgspec.json.Decoder(Response).decode
_decode_profile = msgspec.json.Decoder(LiveProfile).decode


class SkippedError(Exception):
    """The message names the cause, and holds nothing of the payload."""


def _decoded(decoder: Callable[[bytes], T], payload: bytes) -> T:
    if len(payload) > LONGEST_BYTES:
        raise SkippedError("oversized")
    try:
        return decoder(payload)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise SkippedError("malformed") from None


def _check_times(*times: datetime | None) -> None:
    if any(time and (time.tzinfo is None or time.year not in _YEARS) for time in times):
        raise SkippedError("malformed")


def _check_sender(named: str | None, device: str) -> None:
    """The broker's access rules vouch for the topic, and for nothing in the payload."""
    if named != device:
        raise SkippedError("in another device's name")


def read_message(device: str, kind: str, payload: bytes) -> Message:
    message = _decoded(decode, payload)
    _check_sender(message.device, device)
    _check_times(message.time, message.last_typical if isinstance(message, Alert) else None)
    names = (message.id, message.subject or "", message.stream or "")
    if type_of(message) != kind or not message.id or max(map(len, names)) > _LONGEST_NAME:
        raise SkippedError("malformed")
    return message


def read_health(device: str, payload: bytes) -> Health:
    health = _decoded(_decode_health, payload)
    _check_sender(health.device, device)
    _check_times(health.time)
    return health


def read_response(device: str, payload: bytes) -> Response:
    response = _decoded(_decode_response, payload)
    if response.health:
        _check_sender(response.health.device, device)
        _check_times(response.health.time)
    return response


def read_profile(device: str, payload: bytes) -> LiveProfile:
    profile = _decoded(_decode_profile, payload)
    _check_sender(profile.device, device)
    return profile


def read_availability(payload: bytes) -> bool:
    if payload not in (topics.ONLINE.encode(), topics.OFFLINE.encode()):
        raise SkippedError("malformed")
    return payload == topics.ONLINE.encode()
