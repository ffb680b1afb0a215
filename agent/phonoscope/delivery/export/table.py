"""CSV with one row a message, in which no text can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

from phonoscope import result_measures as measures
from phonoscope.alert import Alert
from phonoscope.delivery.store import type_of
from phonoscope.exam_summary import ExamSummary
from phonoscope.messages import Message
from phonoscope.phonology import FEATURES
from phonoscope.result import TYPICAL_CAVEAT, Result

_FIELDS = (
    *("id", "time", "device", "subject", "source", "session", "task", "exam", "protocol", "step"),
    *("kind", "episode", "state", "urgent", "duration_s", "speech_s", "language", "microphone"),
    *("sequence", "late", "clock_trusted", "bundle", "norms"),
)
_MEASURES = (measures.SCORE, measures.CNN, *measures.SPEECH, *measures.QUALITY)
_FEATURE_FIELDS = ("proportion", "ratio", "z", "precision")
COLUMNS = (
    *("type", "verdict", "reason_codes", "reasons", "limits", *_FIELDS),
    *("prompt.text", "comparison.state", *(measure.code for measure in _MEASURES)),
    *(f"{name}.{field}" for name in FEATURES for field in _FEATURE_FIELDS),
)
# A spreadsheet that is set to split at ; or at tabs starts a new cell there, quoted or not.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ "]*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20])')


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def _row(message: Message) -> dict[str, object]:
    judged = message.screening if isinstance(message, Result) else message
    verdict = None if isinstance(judged, Alert) else judged.verdict
    limits = message.limits if isinstance(message, ExamSummary) else ()
    row = {name: getattr(message, name, None) for name in _FIELDS} | {
        "type": type_of(message),
        "time": message.time.isoformat(timespec="seconds"),
        "verdict": verdict,
        "reason_codes": " ".join(reason.code for reason in judged.reasons),
        "reasons": " ".join(reason.text for reason in judged.reasons),
        "limits": " ".join((*limits, TYPICAL_CAVEAT) if verdict == "typical" else limits),
    }
    if isinstance(message, Result):
        row["prompt.text"] = message.prompt and message.prompt.text
        row["comparison.state"] = message.comparison and message.comparison.state
        row |= {measure.code: measure.value(message) for measure in _MEASURES}
        for name, feature in (message.profile.features if message.profile else {}).items():
            row |= {f"{name}.{field}": getattr(feature, field) for field in _FEATURE_FIELDS}
    return row


def _line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, cells))
    return text.getvalue()


def csv_lines(messages: Iterable[Message]) -> Iterator[str]:
    yield _line(COLUMNS)
    for message in messages:
        yield _line(map(_row(message).get, COLUMNS))
