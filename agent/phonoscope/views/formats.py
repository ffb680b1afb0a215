"""Numbers and times as they are shown."""

from datetime import datetime, timedelta

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"


def number(value: float | None, spec: str = ".2f") -> str:
    return MISSING if value is None else format(value, spec).replace("-", MINUS)


def moment(time: datetime) -> str:
    """In this machine's time zone, which is named."""
    local = time.astimezone()
    return f"{local.day} {local:%b %Y, %H:%M %Z}"


def span(length: timedelta) -> str:
    seconds = abs(length.total_seconds())
    if seconds >= 2 * 86400:
        return f"{seconds // 86400:.0f} days"
    if seconds >= 3600:
        return f"{seconds // 3600:.0f} h"
    return f"{seconds // 60:.0f} min" if seconds >= 60 else "under 1 min"
