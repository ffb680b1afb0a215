"""Guided exams: prompts, takes, and a summary of them."""

from phonoscope.care.exam.conduct import run_exam
from phonoscope.care.exam.controls import Controls
from phonoscope.care.exam.live import MicrophoneTakes
from phonoscope.care.exam.protocol import PROTOCOLS, Protocol, Step, load_protocol, shipped_protocol
from phonoscope.care.exam.takes import FileTakes

__all__ = [
    "PROTOCOLS",
    "Controls",
    "FileTakes",
    "MicrophoneTakes",
    "Protocol",
    "Step",
    "load_protocol",
    "run_exam",
    "shipped_protocol",
]
