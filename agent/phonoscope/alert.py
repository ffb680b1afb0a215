"""A call for someone's attention."""

from datetime import datetime
from typing import Literal

from phonoscope.result import Envelope, Reason, Shift

AlertKind = Literal["sudden_change", "drift", "not_heard", "suspended", "exam", "test"]


class Alert(Envelope, kw_only=True, tag="alert"):
    kind: AlertKind
    episode: str
    """Shared by an alert, its reminders and its acknowledgement. The newest of them holds."""
    state: Literal["open", "acknowledged"] = "open"
    urgent: bool
    reasons: tuple[Reason, ...]
    results: tuple[str, ...] = ()
    shifts: tuple[Shift, ...] = ()
    last_typical: datetime | None = None
    reminder: int = 0
