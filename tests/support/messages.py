"""Small made-up messages, for tests of what carries them."""

from phonoscope.messages import Alert, ExamSummary
from phonoscope.messages.result import Reason, Result, Screening

_NAMES = {"bundle": "test", "norms": "test"}


def a_result(**fields):
    usual = {"source": "microphone", "task": "free", "duration_s": 12.0, "speech_s": 10.0}
    return Result(**{**_NAMES, **usual, "screening": Screening(verdict="typical"), **fields})


def a_summary(**fields):
    usual = {"exam": "x1", "protocol": "stroke", "verdict": "atypical", "urgent": False}
    return ExamSummary(**{**_NAMES, **usual, "reasons": (), "results": (), **fields})


def an_alert(**fields):
    usual = {"kind": "sudden_change", "episode": "e1", "urgent": False}
    return Alert(**{**_NAMES, **usual, "reasons": (Reason(code="c", text="t"),), **fields})
