"""The messages that are stored and published, as JSON."""

import msgspec

from phonoscope.alert import Alert
from phonoscope.exam_summary import ExamSummary
from phonoscope.result import Result

Message = Result | ExamSummary | Alert

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder[Message](Message).decode
