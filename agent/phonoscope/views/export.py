"""Stored messages in formats that other programs read. Each is written as it is read.

The CSV has one row a message. The FHIR R4 Bundle has one Observation for each result, each exam
and each episode of alerts.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec

from phonoscope.messages import Alert, ExamSummary, Message
from phonoscope.messages.result import (
    NOT_A_DIAGNOSIS,
    TYPICAL_CAVEAT,
    VOICE_CAVEAT,
    Range,
    Reason,
    Result,
    Verdict,
)
from phonoscope.messages.takes import is_measured, is_set_aside
from phonoscope.store import type_of
from phonoscope.views import result_measures as measures
from phonoscope.views import wording
from phonoscope.views.table import (
    COLUMNS,
    SEVERITY,
    csv_line,
    exam_findings,
    measured_contrasts,
    message_row,
    result_findings,
)

Element = dict[str, Any]

SYSTEM = "urn:phonoscope:code"
_HL7 = "http://terminology.hl7.org/CodeSystem/"
_UCUM = {
    "": "1",
    "of 100": "{score}",
    "per s": "/s",
    "syllables/s": "{syllables}/s",
    "semitones": "{semitones}",
    "SD": "{SD}",
}
_TITLES = {
    "result": "Speech screening",
    "exam_summary": "Guided speech exam",
    "alert": "Speech monitoring alert",
}
_CLOCK_NOTE = "The device's clock was not trusted, so the time may be wrong."


def csv_lines(messages: Iterable[Message]) -> Iterator[str]:
    yield csv_line(COLUMNS)
    for message in messages:
        yield csv_line(map(message_row(message).get, COLUMNS))


def _concept(code: str, text: str | None = None, system: str = SYSTEM) -> Element:
    return {"coding": [{"system": system, "code": code}], "text": text or code}


def _identifier(kind: str, value: str) -> Element:
    return {"system": f"urn:phonoscope:{kind}", "value": value}


def _reference(resource: str, kind: str, value: str | None) -> Element | None:
    """By identifier: the receiver knows the patient, and a filter may leave a result out."""
    return {"type": resource, "identifier": _identifier(kind, value)} if value else None


def _quantity(value: float, unit: str) -> Element:
    code = _UCUM.get(unit, unit)
    return {
        "value": value,
        "unit": unit or "1",
        "system": "http://unitsofmeasure.org",
        "code": code,
    }


def _component(code: Element, value: float, unit: str, norm: Range | None = None) -> Element:
    component: Element = {"code": code, "valueQuantity": _quantity(value, unit)}
    if norm:
        limits = {"low": _quantity(norm.low, unit), "high": _quantity(norm.high, unit)}
        component["referenceRange"] = [limits]
    return component


def _text_component(code: str, text: str | None) -> list[Element]:
    return [{"code": _concept(code), "valueString": text}] if text and text.strip() else []


def _text_components(texts: Mapping[str, str]) -> list[Element]:
    return [part for code, text in texts.items() for part in _text_component(code, text)]


def _interpretation(code: str, text: str) -> list[Element]:
    return [_concept(code, text, _HL7 + "v3-ObservationInterpretation")]


def _verdict(verdict: Verdict, reasons: Iterable[Reason]) -> Element:
    if verdict == "inconclusive":
        why = " ".join(["Inconclusive.", *(reason.text for reason in reasons)])
        return {"dataAbsentReason": _concept("unknown", why, _HL7 + "data-absent-reason")}
    if verdict == "typical":  # never HL7's "normal", which would claim more than a screen can
        return {"valueCodeableConcept": _concept(verdict, f"typical. {TYPICAL_CAVEAT}")}
    return {
        "valueCodeableConcept": _concept(verdict),
        "interpretation": _interpretation("A", "Abnormal"),
    }


def _result(result: Result) -> Element:
    # A record system would chart a faulty recording's measures without their warning.
    trusted = is_measured(result)
    listed = (measures.SCORE, *SEVERITY, measures.CNN, *measures.SPEECH) if trusted else ()
    components = [
        _component(_concept(one.code, one.label), value, one.unit, one.norm(result))
        for one in (*listed, *measures.QUALITY)
        if (value := one.value(result)) is not None
    ]
    for name, feature in (result.profile.features if result.profile and trusted else {}).items():
        for field, unit in (("proportion", ""), ("ratio", ""), ("z", "SD")):
            if name.isidentifier() and (value := getattr(feature, field)) is not None:
                components.append(_component(_concept(f"{name}.{field}"), value, unit))
    if trusted:
        components += [
            _component(_concept(f"{title}.d_prime"), contrast.d_prime, "", contrast.norm)
            for title, contrast in measured_contrasts(result)
        ]
        components += _text_components(result_findings(result))
    verdict = result.screening.verdict
    judged = _verdict(verdict, result.screening.reasons)
    if result.task == "vowel" and verdict != "inconclusive":  # its own code: it is not of speech
        text = f"{wording.outcome(result).label}. {VOICE_CAVEAT}"
        judged["valueCodeableConcept"] = _concept(f"voice.{verdict}", text)
    return judged | {
        "status": "preliminary" if is_set_aside(result) else "final",  # FHIR's word for unverified
        "method": _concept(f"task.{result.task}"),
        "component": [*components, *_text_component("step", result.step)],
    }


def _exam(summary: ExamSummary) -> Element:
    components = _text_components({"protocol": summary.protocol} | exam_findings(summary))
    if summary.last_known_well:
        components.append(
            {"code": _concept("last_known_well"), "valueDateTime": summary.last_known_well}
        )
    components += [
        {
            "code": _concept("observation", each.question.strip()),
            "valueCodeableConcept": _concept(f"observation.{each.outcome}", each.text),
        }
        for each in summary.observations
    ]
    return _verdict(summary.verdict, summary.reasons) | {
        "hasMember": [_reference("Observation", "message", id) for id in summary.results if id],
        "component": components,
    }


def _id(*names: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, ":".join(("urn:phonoscope", *names))))


def _observation(message: Message, particular: Element, limits: Iterable[str] = ()) -> Element:
    reasons = message.screening.reasons if isinstance(message, Result) else message.reasons
    notes = [*(reason.text for reason in reasons), *limits]
    if message.clock_trusted is False:
        notes.append(_CLOCK_NOTE)
    if message.omitted:
        notes.append(f"A broker's limit on size kept out: {', '.join(message.omitted)}.")
    if not isinstance(message, Result) and message.urgent:
        particular["interpretation"] = _interpretation("AA", "Critical abnormal")
    particular["component"] += _text_components({"bundle": message.bundle, "norms": message.norms})
    observation = {
        "resourceType": "Observation",
        "id": _id("message", message.id),
        "identifier": [_identifier("message", message.id)],
        "status": "final",
        "category": [_concept("exam", "Exam", _HL7 + "observation-category")],
        "code": _concept(type_of(message), _TITLES[type_of(message)]),
        "subject": _reference("Patient", "subject", message.subject),
        "effectiveDateTime": message.time,
        "device": _reference("Device", "device", message.device),
        "note": [{"text": note} for note in (*notes, NOT_A_DIAGNOSIS) if note.strip()],
    } | particular
    return {name: value for name, value in observation.items() if value}  # FHIR has no empties


def _episode(alerts: Sequence[Alert]) -> Element:
    """Dated by the first alert. The newest holds, and its `issued` marks this version."""
    first, newest = alerts[0], alerts[-1]
    components = _text_components({"episode": newest.episode, "state": newest.state})
    if newest.state == "acknowledged":
        components.append({"code": _concept("acknowledged"), "valueDateTime": newest.time})
    results = dict.fromkeys(id for alert in alerts for id in alert.results if id)
    particular = {
        "id": _id("episode", newest.device or "", newest.episode),
        "identifier": [_identifier("message", first.id), _identifier("episode", newest.episode)],
        "effectiveDateTime": first.time,
        "issued": newest.time,
        "valueCodeableConcept": _concept(f"alert.{newest.kind}"),
        "derivedFrom": [_reference("Observation", "message", id) for id in results],
        "component": components,
    }
    is_misdated = first.clock_trusted is False and newest.clock_trusted is not False
    return _observation(newest, particular, [_CLOCK_NOTE] * is_misdated)


def _observations(messages: Iterable[Message], history: Iterable[Message]) -> Iterator[Element]:
    episodes: dict[tuple[str | None, str], list[Alert]] = defaultdict(list)
    for alert in history:
        if isinstance(alert, Alert):
            episodes[alert.device, alert.episode].append(alert)
    written = set()
    for message in messages:
        if isinstance(message, Result):
            yield _observation(message, _result(message))
        elif isinstance(message, ExamSummary):
            yield _observation(message, _exam(message), message.limits)
        elif message.kind != "test" and (key := (message.device, message.episode)) not in written:
            written.add(key)
            yield _episode(episodes[key] or [message])


def fhir_bundle(messages: Iterable[Message], history: Iterable[Message] = ()) -> Iterator[str]:
    """`history` has every alert, oldest first, so that any part of an episode gives all of it.

    Test alerts are left out, since they are no part of anyone's record.
    """
    now = datetime.now(UTC).isoformat(timespec="seconds")
    yield f'{{"resourceType":"Bundle","type":"collection","timestamp":"{now}"'
    lead, closing = ',"entry":[\n', "}\n"
    for resource in _observations(messages, history):
        entry = {"fullUrl": f"urn:uuid:{resource['id']}", "resource": resource}
        yield lead + msgspec.json.encode(entry).decode()
        lead, closing = ",\n", "\n]}\n"
    yield closing
