"""Settings of home monitoring."""

from datetime import time
from typing import Annotated

from msgspec import Meta

from phonoscope.config.section import Section

_CLOCK = r"([01]?\d|2[0-3]):[0-5]\d"
QuietHours = Annotated[
    str,
    Meta(
        pattern=rf"^({_CLOCK} ?- ?{_CLOCK}|off)\Z",
        description="two times on the 24-hour clock, such as 22:00-07:00, or off",
    ),
]


class HomeConfig(Section, kw_only=True):
    require_enrolment: bool = False
    """Keeps the microphone closed until someone is enrolled."""
    quiet_hours: QuietHours = "22:00-07:00"
    """Local time. They hold back no sudden or urgent alert."""
    not_heard_hours: Annotated[float, Meta(gt=0, le=24 * 30)] | None = None
    """If not set, it is learned from the person's own silences."""
    remind_minutes: Annotated[float, Meta(gt=0, le=24 * 60)] = 5.0
    """For a sudden or urgent alert. The others repeat a twelfth as often."""

    def is_quiet(self, local: time) -> bool:
        if self.quiet_hours == "off":
            return False
        start, end = (time.fromisoformat(t.strip().zfill(5)) for t in self.quiet_hours.split("-"))
        return start <= local < end if start <= end else not end <= local < start
