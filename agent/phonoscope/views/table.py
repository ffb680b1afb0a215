"""A message as a row of a table, for `export` and for studies. No text can run as a formula."""

import csv
import io
import re
from collections.abc import Iterable
from typing import get_args

from phonoscope.core.phonology import FEATURES
from phonoscope.messages import Alert, ExamSummary, Message
from phonoscope.messages.result import (
    TYPICAL_CAVEAT,
    Contrast,
    Result,
    Span,
    Subsystem,
    SubsystemName,
)
from phonoscope.store import type_of
from phonoscope.verdict.subsystems import lost_contrasts, summarise_subsystems
from phonoscope.views import findings, wording
from phonoscope.views import result_measures as measures

_FIELDS = (
    *("id", "time", "device", "subject", "source", "session", "task", "exam", "protocol", "step"),
    *("kind", "episode", "state", "urgent", "duration_s", "speech_s", "language", "microphone"),
    *("sequence", "late", "clock_trusted", "bundle", "norms"),
)
SEVERITY = (measures.SEVERITY, *measures.SEVERITY_INTERVAL)
_MEASURES = (measures.SCORE, measures.CNN, *measures.SPEECH, *measures.QUALITY, *SEVERITY)
_FEATURE_FIELDS = ("proportion", "ratio", "z", "precision")
# A released column keeps its place, so whatever is new goes at the end.
_RELEASED = (
    *("type", "verdict", "reason_codes", "reasons", "limits", *_FIELDS),
    *("prompt.text", "comparison.state", "screening.score", "screening.cnn"),
    *("profile.precision", "profile.movement", "timing.articulation_rate", "timing.speech_rate"),
    *("timing.pause_ratio", "timing.pauses", "timing.mean_pause_s", "timing.syllables"),
    *("profile.deviation", "prompt.match", "voice.f0_hz", "voice.f0_sd_semitones"),
    *("voice.loudness_sd_db", "voice.jitter_percent", "voice.shimmer_percent", "voice.hnr_db"),
    *("voice.cpps_db", "voice.phonation_s", "repetition.rate", "repetition.irregularity_percent"),
    *("repetition.syllables", "quality.snr_db", "quality.clarity_db", "quality.bandwidth_hz"),
    *("quality.clipped_ratio", "quality.lost_s"),
    *(f"{name}.{field}" for name in FEATURES for field in _FEATURE_FIELDS),
)
COLUMNS = (
    *_RELEASED,
    *("verdict_of", "prompt.unclear_words", "prompt.missing_words", "unclear", "contrasts.lost"),
    *(f"contrasts.{name}.{field}" for name in wording.CONTRASTS for field in ("d_prime", "z")),
    *(f"subsystems.{name}" for name in get_args(SubsystemName)),
    *("change.state", "change.earlier", "last_known_well", "handover", "observations"),
    *(measure.code for measure in _MEASURES if measure.code not in _RELEASED),
)
# A spreadsheet that is set to split at ; or at tabs starts a new cell there, quoted or not.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[ "]*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20])')


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return _FORMULA.sub(r"\1'", value) if isinstance(value, str) else value


def spans_text(spans: Iterable[Span]) -> str:
    return ", ".join(f"{span.start_s:.9g} to {span.end_s:.9g} s" for span in spans)


def _states(subsystems: Iterable[Subsystem]) -> dict[str, str]:
    return {f"subsystems.{each.name}": each.state for each in subsystems}


def result_findings(result: Result) -> dict[str, str]:
    """Those that are text, by the name that both exports give them."""
    change = result.change
    return _states(summarise_subsystems([result])) | {
        "prompt.unclear_words": " ".join(w.text for w in findings.words_of(result, "unclear")),
        "prompt.missing_words": " ".join(w.text for w in findings.words_of(result, "missing")),
        "unclear": spans_text(result.unclear),
        "contrasts.lost": " ".join(lost_contrasts(result)),
        "change.state": change.state if change else "",
        "change.earlier": change.earlier.id if change else "",
    }


def measured_contrasts(result: Result) -> list[tuple[str, Contrast]]:
    contrasts = result.profile.contrasts if result.profile else {}
    return [(f"contrasts.{name}", each) for name, each in contrasts.items() if each]


def exam_findings(summary: ExamSummary) -> dict[str, str]:
    return _states(summary.subsystems) | {"handover": summary.handover or ""}


def message_row(message: Message) -> dict[str, object]:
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
    if isinstance(message, ExamSummary):
        well = message.last_known_well
        row |= exam_findings(message) | {
            "verdict_of": "speech",
            "last_known_well": well and well.isoformat(timespec="seconds"),
            "observations": ", ".join(f"{o.step}: {o.outcome}" for o in message.observations),
        }
    if isinstance(message, Result):
        row |= result_findings(message)
        row["limits"] = wording.caveat(message)
        row["verdict_of"] = "voice" if message.task == "vowel" else "speech"
        for title, contrast in measured_contrasts(message):
            row |= {f"{title}.d_prime": contrast.d_prime, f"{title}.z": contrast.z}
        row["prompt.text"] = message.prompt and message.prompt.text
        row["comparison.state"] = message.comparison and message.comparison.state
        row |= {measure.code: measure.value(message) for measure in _MEASURES}
        for name, feature in (message.profile.features if message.profile else {}).items():
            row |= {f"{name}.{field}": getattr(feature, field) for field in _FEATURE_FIELDS}
    return row


def csv_line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, cells))
    return text.getvalue()
