"""What a broker allows, and how a message is cut down to fit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
from paho.mqtt.properties import Properties

LEAST_BYTES = 1536
"""A result, an exam summary or an alert can be cut down to this, with names of usual length."""
_LARGEST_PACKET = 2**28  # MQTT 5, section 2.1.4
_PUBLISH_HEADER = 10  # the most that a PUBLISH without properties adds to its topic and payload
_CUT = "Left out."
_OPTIONAL: tuple[tuple[str, object], ...] = (
    # A result's and an exam summary's, with what is of least use for its size first.
    ("explanation", None),
    ("prompt.words.sounds", ()),
    ("turns", ()),
    ("voices.turns", ()),
    ("profile.features", {}),
    ("prompt.words", ()),
    ("unclear", ()),
    ("screening.contributions", ()),
    ("comparison.shifts", ()),
    *((part, None) for part in ("retest", "prompt", "voice", "profile", "timing", "comparison")),
    ("subsystems", ()),
    ("observations", ()),
    ("handover", None),
    ("steps", ()),
    # An alert's, and those of health.
    ("shifts", ()),
    ("results", ()),
    *((f"{prefix}note", None) for prefix in ("", "health.")),
    # The codes stay.
    *((f"{part}.text", _CUT) for part in ("screening.reasons", "reasons", "notices", "faults")),
    ("text", _CUT),  # Home Assistant's alert
    *((f"health.{part}.text", _CUT) for part in ("notices", "faults")),
)
"""Each part's path, and what takes its place. No verdict, severity, caveat or id is among them."""


@dataclass(frozen=True, slots=True)
class Limits:
    retain: bool = True
    qos: int = 1
    """The highest that is both allowed and used."""
    packet_bytes: int = _LARGEST_PACKET
    payload_bytes: int = _LARGEST_PACKET
    """No broker announces this one."""
    in_flight: int = 2**16 - 1
    wildcards: bool = True

    def with_announced(self, connack: Properties) -> Self:
        """MQTT 5, section 3.2.2.3. paho itself takes up the broker's keep-alive."""
        return replace(
            self,
            retain=self.retain and bool(getattr(connack, "RetainAvailable", True)),
            qos=min(self.qos, getattr(connack, "MaximumQoS", 1)),
            packet_bytes=getattr(connack, "MaximumPacketSize", self.packet_bytes),
            in_flight=getattr(connack, "ReceiveMaximum", self.in_flight),
            wildcards=bool(getattr(connack, "WildcardSubscriptionAvailable", True)),
        )

    def room(self, topic: str) -> int:
        """For a payload, in bytes."""
        return min(self.payload_bytes, self.packet_bytes - _PUBLISH_HEADER - len(topic.encode()))


def _holders(value: Any, path: list[str]) -> Iterator[dict[str, object]]:
    if isinstance(value, list):
        for item in value:
            yield from _holders(item, path)
    elif isinstance(value, dict):
        yield from _holders(value.get(path[0]), path[1:]) if path else [value]


def _without(payload: bytes, parts: Iterable[tuple[str, object]]) -> bytes:
    message = msgspec.json.decode(payload)
    for path, empty in parts:
        *parents, name = path.split(".")
        if holders := [each for each in _holders(message, parents) if each.get(name)]:
            for holder in holders:
                holder[name] = empty
            others = [
                each for each in message.get("omitted", ()) if not each.startswith(f"{path}.")
            ]
            message["omitted"] = [*others, path]
    return msgspec.json.encode(message)


def trim(payload: bytes, room: int) -> list[bytes]:
    """The message with the most useful parts that fit, or nothing if it is too long without any.

    Its `omitted` names the rest.
    """
    if len(payload) <= room:
        return [payload]
    left_out = list(_OPTIONAL)
    if len(_without(payload, left_out)) > room:
        return []
    for part in reversed(_OPTIONAL):
        fewer = [other for other in left_out if other != part]
        if len(_without(payload, fewer)) <= room:
            left_out = fewer
    return [_without(payload, left_out)]
