"""Checks what arrives from the broker, before anything else sees it."""

from collections.abc import Callable
from datetime import datetime
from typing import TypeVar

import msgspec

from phonoscope.alert import Alert
from phonoscope.delivery.protocol import Health, Response
from phonoscope.delivery.store import type_of
from phonoscope.messages import Message, decode

T = TypeVar("T")

LONGEST_BYTES = 128 * 1024
_LONGEST_NAME = 1000
_YEARS = range(1960, 3000)  # room for any wrong clock, but none to overflow a date
_decode_health = msgspec.json.Decoder(Health).decode
_decode_response = msgspec.json.Decoder(Response).decode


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
    return response
