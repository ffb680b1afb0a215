"""Home Assistant's device discovery, and the two messages that its entities read.

They do not read `result`, where a replayed message would make an old verdict look current.
"""

import re
import time
from collections.abc import Iterator
from datetime import datetime, timedelta

import msgspec

from phonoscope.core import PhonoscopeError
from phonoscope.messages import Alert, topics
from phonoscope.messages.protocol import Health
from phonoscope.messages.result import TYPICAL_CAVEAT, Record, Result, Verdict
from phonoscope.messages.takes import is_measured, is_set_aside
from phonoscope.mqtt.connection import Publication
from phonoscope.store import Store

_CURRENT_FOR = timedelta(days=1)  # chosen by hand: an older verdict says nothing of today
_MOST_SEARCHED = 200  # chosen by hand: results in a row without speech, as in twenty silent exams
_MOST_LISTED = 10  # chosen by hand: open episodes, so that the message stays small


class State(Record, kw_only=True):
    """It names nobody."""

    verdict: str | None
    score: float | None
    severity: float | None
    articulation_rate: float | None
    last_result: datetime | None
    last_heard: datetime | None
    alert: bool
    urgent: bool
    fault: bool
    microphone: str
    outbox: int


class ShownAlert(Record, kw_only=True):
    """The most pressing of the open alerts. deploy/home-assistant/alert.yaml reads these fields."""

    device: str
    kind: str = "none"
    subject: str | None = None
    text: str | None = None
    urgent: bool = False
    alert: str | None = None
    """Its id, which changes with each reminder."""
    episode: str | None = None
    episodes: tuple[str, ...] = ()
    """All that are open."""


class Entity(Record, kw_only=True, omit_defaults=True):
    platform: str
    name: str
    unique_id: str
    default_entity_id: str
    value_template: str | None = None
    device_class: str | None = None
    state_class: str | None = None
    unit_of_measurement: str | None = None
    entity_category: str | None = None
    state_topic: str | None = None
    json_attributes_topic: str | None = None
    command_topic: str | None = None
    payload_press: str | None = None


_MEASURED = {"state_class": "measurement"}
_SENSORS = {
    "verdict": {},
    "score": _MEASURED,
    "severity": _MEASURED,
    "articulation_rate": {**_MEASURED, "unit_of_measurement": "syllables/s"},
    "last_result": {"device_class": "timestamp"},
    "last_heard": {"device_class": "timestamp"},
    "microphone": {},
    "outbox": {**_MEASURED, "entity_category": "diagnostic"},
}
_ALERT_SENSORS = {
    "kind": "{{ value_json.kind }}",
    "subject": "{{ value_json.subject }}",
    "text": "{{ value_json.text and value_json.text[:255] }}",  # the longest state that it takes
}
_BINARY_SENSORS = ("alert", "urgent", "fault")
_SUDDEN = ("sudden_change", "unknown_voice", "exam")
_BUTTONS = ("mute", "unmute", "acknowledge", "exam")


def _shown(store: Store, last: Result) -> tuple[Verdict, Result | None]:
    """A verdict, and the result that gives the numbers. An exam's summary speaks for its takes."""
    verdict: Verdict = last.screening.verdict if last.screens_speech else "inconclusive"
    takes = [last]
    if summary := store.summary_of(last):
        counted = (store.get(step.result) for step in summary.steps if step.result)
        verdict, takes = summary.verdict, [take for take in counted if isinstance(take, Result)]
    takes = [take for take in takes if take.screens_speech and is_measured(take)]
    return verdict, max(takes, key=lambda take: take.screening.score or 0, default=None)


def _in_parts(discovery: bytes, room: int) -> list[bytes]:
    """Home Assistant keeps the components that a later message does not mention."""
    if len(discovery) <= room:
        return [discovery]
    whole = msgspec.json.decode(discovery)
    components = list(whole["components"].items())
    middle = len(components) // 2
    halves = (components[:middle], components[middle:]) if middle else ()
    smaller = (msgspec.json.encode(whole | {"components": dict(half)}) for half in halves)
    return [part for each in smaller for part in _in_parts(each, room)]


class HomeAssistant:
    def __init__(self, device: str, prefix: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]+", device):
            raise PhonoscopeError(
                f"Home Assistant cannot take the device id {device!r}; use a-z, 0-9, '-' and '_'"
            )
        self._device, self._prefix = device, prefix
        self._state_topic = topics.topic(device, topics.HOME_ASSISTANT)
        self._alert_topic = topics.topic(device, topics.HOME_ASSISTANT_ALERT)
        self.birth_topic = f"{prefix}/status"
        self._unstored: dict[str, tuple[Alert, float]] = {}

    def _entity(self, platform: str, key: str, **options: str) -> Entity:
        unique_id = f"phonoscope_{self._device}_{key}"
        return Entity(
            platform=platform,
            name=key.replace("_", " ").capitalize(),
            unique_id=unique_id,
            default_entity_id=f"{platform}.{re.sub('[-_]+', '_', unique_id.lower())}",
            **options,
        )

    def discovery(self, version: str) -> Publication:
        """Not retained, so that a retired device leaves no ghost. The birth message asks for it."""
        entities = {}
        for key, options in _SENSORS.items():
            entities[key] = self._entity(
                "sensor",
                key,
                state_topic=self._state_topic,
                value_template=f"{{{{ value_json.{key} }}}}",
                **options,
            )
        for field, template in _ALERT_SENSORS.items():
            key, source = f"alert_{field}", self._alert_topic
            attributes = {"json_attributes_topic": source} if field == "kind" else {}
            entities[key] = self._entity(
                "sensor", key, state_topic=source, value_template=template, **attributes
            )
        for key in _BINARY_SENSORS:
            entities[key] = self._entity(
                "binary_sensor",
                key,
                state_topic=self._state_topic,
                value_template=f"{{{{ 'ON' if value_json.{key} else 'OFF' }}}}",
                device_class="problem",
            )
        for verb in _BUTTONS:
            request = topics.topic(self._device, topics.REQUEST, verb)
            entities[verb] = self._entity("button", verb, command_topic=request, payload_press="{}")
        payload = {
            "device": {
                "identifiers": [f"phonoscope_{self._device}"],
                "name": f"Phonoscope {self._device}",
                "sw_version": version,
            },
            "origin": {"name": "Phonoscope", "sw_version": version},
            "availability_topic": topics.topic(self._device, topics.AVAILABILITY),
            "qos": 1,
            "components": entities,
        }
        name = f"{self._prefix}/device/{self._device}/config"
        return Publication(name, msgspec.json.encode(payload), shrink=_in_parts)

    def note_unstored(self, alert: Alert) -> None:
        """A full disk must not keep an alert from a phone."""
        if (known := self._unstored.get(alert.episode)) is None or known[0].id != alert.id:
            self._unstored[alert.episode] = alert, time.time()

    def _open_alerts(self, store: Store) -> list[Alert]:
        """The most pressing first."""
        for episode, (alert, noted_at) in list(self._unstored.items()):
            erased_at = store.erased_at(alert.subject) if alert.subject else None
            if store.get(alert.id) or (erased_at or 0) > noted_at:
                del self._unstored[episode]
        newest = {alert.episode: alert for alert in store.episodes(self._device)}
        newest |= {episode: alert for episode, (alert, _) in self._unstored.items()}
        return sorted(
            (alert for alert in newest.values() if alert.state == "open"),
            key=lambda alert: (alert.urgent, alert.kind in _SUDDEN, alert.time.timestamp()),
            reverse=True,
        )

    def alert(self, store: Store) -> Publication:
        """On a topic of its own, since it names the subject."""
        shown = ShownAlert(device=self._device)
        if alerts := self._open_alerts(store):
            first = alerts[0]
            shown = ShownAlert(
                device=self._device,
                kind=first.kind,
                subject=first.subject,
                text=" ".join(reason.text for reason in first.reasons),
                urgent=first.urgent,
                alert=first.id,
                episode=first.episode,
                episodes=tuple(alert.episode for alert in alerts[:_MOST_LISTED]),
            )
        return Publication(self._alert_topic, msgspec.json.encode(shown))

    def _results(self, store: Store) -> Iterator[Result]:
        newest = store.messages(
            type="result", device=self._device, limit=_MOST_SEARCHED, newest_first=True
        )
        return (message for message in newest if isinstance(message, Result))

    def state(self, store: Store, health: Health) -> Publication:
        last = next(self._results(store), None)
        spoken = (
            one.time for one in self._results(store) if one.speech_s and not is_set_aside(one)
        )
        current = last if last and abs(health.time - last.time) < _CURRENT_FOR else None
        verdict, measured = _shown(store, current) if current else (None, None)
        alerts = self._open_alerts(store)
        state = State(
            verdict=f"typical. {TYPICAL_CAVEAT}" if verdict == "typical" else verdict,
            score=measured.screening.score if measured else None,
            severity=measured.severity.value if measured and measured.severity else None,
            articulation_rate=measured.timing.articulation_rate
            if measured and measured.timing
            else None,
            last_result=last.time if last else None,
            last_heard=next(spoken, None),
            alert=bool(alerts),
            urgent=any(alert.urgent for alert in alerts),
            fault=bool(health.faults),
            microphone=health.state,
            outbox=health.outbox,
        )
        return Publication(self._state_topic, msgspec.json.encode(state))
