"""Connects within a broker's limits, also those that it does not announce.

MQTT 3.1.1 announces none, and Mosquitto never announces its `message_size_limit`: on 3.1.1 it
even acknowledges what it drops. But a broker holds a will to the same limits as a message, so a
connection that leaves at once can try them out, and publishes nothing.
"""

from bisect import bisect_left
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from itertools import product

from paho.mqtt.client import MQTTMessage

from phonoscope.messages import encode, topics
from phonoscope.messages.protocol import Response
from phonoscope.mqtt.connection import Connection, Connector, Publication, RefusedError
from phonoscope.mqtt.limits import Limits

LARGEST_USUAL_BYTES = 32_768
"""More than any message of the shipped exams or of home monitoring."""
_LARGEST_WILL = 65_535  # its length is given in two bytes
_GRAIN_BYTES = 64  # chosen by hand: nine tries find a limit this closely
_WILL_REFUSALS = (0x9A, 0x9B)  # MQTT 5, section 3.2.2.2: retain, and QoS, not supported


def padded(device: str, size: int) -> Publication:
    """A response that nobody waits for, so that it does no harm if it is published."""
    return Publication(
        topics.topic(device, topics.RESPONSE, "probe"), encode(Response()).ljust(size)
    )


def _probe(connector: Connector, client_id: str, device: str, size: int) -> Limits:
    def refuses(size: int, qos: int = 0) -> bool:
        will = padded(device, size)
        connection = Connection(connector, client_id, will=will, limits=Limits(qos=qos))
        with closing(connection), suppress(RefusedError):
            connection.open()
        return not connection.accepted

    if not refuses(size, qos=1) or refuses(0):  # the real connection will name any other fault
        return Limits()
    limits = Limits(qos=0 if refuses(0, qos=1) else 1)
    if not refuses(size):
        return limits
    sizes = range(_GRAIN_BYTES, size, _GRAIN_BYTES)
    return replace(limits, payload_bytes=_GRAIN_BYTES * bisect_left(sizes, True, key=refuses))


def negotiate(
    connector: Connector,
    client_id: str,
    device: str,
    *,
    will: Publication | None = None,
    on_message: Callable[[MQTTMessage], None] | None = None,
    doubted_bytes: int = 0,
) -> Connection:
    """An open connection. `doubted_bytes` is a payload's size that the broker may not take."""
    is_silent = connector.config.protocol == "3.1.1"

    def connect(size: int) -> Connection:
        found = _probe(connector, client_id, device, min(size, _LARGEST_WILL)) if size else Limits()
        refusals = []
        for qos, retain in product(range(found.qos, -1, -1), (True, False)):
            limits = replace(found, qos=qos, retain=retain)
            connection = Connection(
                connector, client_id, will=will, on_message=on_message, limits=limits
            )
            try:
                connection.open()
                return connection
            except RefusedError as refusal:
                if not will or refusal.code not in ((None,) if is_silent else _WILL_REFUSALS):
                    raise
                refusals.append(refusal)
            finally:
                if not connection.accepted:
                    connection.close(goodbye=False)
        raise refusals[0]

    if not is_silent:
        connection = connect(doubted_bytes)
        if connection.limits.qos:  # at QoS 0, even MQTT 5 says nothing of what it drops
            return connection
        connection.close()
    return connect(max(doubted_bytes, LARGEST_USUAL_BYTES))
