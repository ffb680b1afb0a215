"""When the person was last known well, and an exam's outcome in a few sentences to say aloud."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import Moment
from phonoscope.messages import ExamSummary, Observation
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.takes import VOICE_DOUBTS

_AGO = re.compile(
    r"(?:(\d{1,3}(?:\.\d+)?) ?h(?:ours?|rs?)?)? ?(?:(\d{1,4}) ?m(?:in(?:ute)?s?)?)?(?: ago)?"
)
_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d) ?([ap]m)?")
_DATED = re.compile(r"\d{4}-\d\d-\d\d[t ]\d\d:\d\d.*")
_DAY = timedelta(days=1)
_CLOCKS_DIFFER = timedelta(minutes=5)  # a watch may be this far ahead of the device; chosen by hand


class LastKnownWell(NamedTuple):
    time: datetime
    is_counted_back: bool = False
    """Given as so long ago. If the clock is wrong, only what was given can be believed."""
    told_at: Moment | None = None
    """By the clock of whoever gave it, if that is not this device's, which may be wrong."""

    def now(self, by_device: datetime, is_trusted: bool | None) -> tuple[datetime, bool | None]:
        """By the clock that `time` is by, and whether that can be trusted."""
        if not (told := self.told_at):
            return by_device, is_trusted
        return told.time + timedelta(seconds=Moment.now().steady_s - told.steady_s), True


def last_known_well(written: str, now: datetime) -> LastKnownWell:
    """From `14:20`, which is the last such time, `1h 30m`, or a date and a time."""
    text = " ".join(written.lower().split())
    if (ago := _AGO.fullmatch(text)) and any(ago.groups()):
        hours, minutes = (float(part or 0) for part in ago.groups())
        return LastKnownWell(now - timedelta(hours=hours, minutes=minutes), True)
    if (clock := _CLOCK.fullmatch(text)) and not (clock[3] and int(clock[1]) > 12):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "pm") if clock[3] else int(clock[1])
        # Without a zone, so that yesterday keeps its own summer time.
        today = now.astimezone().replace(
            hour=hour, minute=int(clock[2]), second=0, microsecond=0, tzinfo=None
        )
        is_ahead = today.astimezone() > now + _CLOCKS_DIFFER
        return LastKnownWell((today - _DAY if is_ahead else today).astimezone())
    if _DATED.fullmatch(text):
        with suppress(ValueError, OverflowError):
            return LastKnownWell(datetime.fromisoformat(text.upper()).astimezone())
    raise PhonoscopeError(
        f"{written[:40]!r} is no time when the person was last known well; give one such as 14:20, "
        "1h 30m (ago) or 2027-01-31 22:00"
    )


def refuse_future(well: LastKnownWell, now: datetime, is_clock_trusted: bool | None) -> None:
    now, is_clock_trusted = well.now(now, is_clock_trusted)
    if is_clock_trusted is not False and well.time > now + _CLOCKS_DIFFER:
        raise PhonoscopeError("the time last known well is in the future; check its date")


def _span(length: timedelta) -> str:
    hours, minutes = divmod(max(round(length.total_seconds() / 60), 0), 60)
    parts = [(hours // 24, "day")] if hours >= 48 else [(hours, "hour"), (minutes, "minute")]
    return " ".join(f"{n} {unit}{'s' * (n != 1)}" for n, unit in parts if n) or "0 minutes"


def _well(well: LastKnownWell | None, now: datetime, is_clock_trusted: bool | None) -> str:
    if well is None:
        return "Last known well: not recorded."
    local, ago = well.time.astimezone(), f"{_span(now - well.time)} before"
    date = f"{local.day} {local:%B}, " if abs(now - well.time) >= _DAY else ""
    given = [f"{date}{local:%H:%M}", ago]
    if is_clock_trusted is False:
        given = [given[well.is_counted_back]]
    return f"Last known well {', '.join(given)}."


def _speech(summary: ExamSummary) -> Iterator[str]:
    codes = {reason.code for reason in summary.reasons}
    if summary.urgent:
        yield "Urgent: no speech." if ReasonCode.NO_RESPONSE in codes else "Urgent: wrong words."
    if summary.verdict == "typical":
        yield "No slurring found; stroke is not ruled out."
    elif summary.verdict == "atypical":
        yield "Signs of slurring."
    elif codes & {ReasonCode.BORDERLINE, ReasonCode.ACCENT_OR_DISORDER}:
        yield "Speech may be slurred."
    elif not summary.urgent:
        yield "No verdict; stroke is not ruled out."
    if codes.intersection(VOICE_DOUBTS):
        yield "Speaker in doubt."


def _language(repeated: Sequence[Observation], answers: Sequence[Observation]) -> Iterator[str]:
    if any(each.outcome in ("another_answer", "no_answer") for each in repeated):
        yield "Repetition failed."
    elif repeated and all(each.outcome == "heard" for each in repeated):
        yield "Repeated the sentence."
    if asked := [each.outcome for each in answers if each.outcome != "not_asked"]:
        unsure = f", {asked.count('unsure')} unsure" if "unsure" in asked else ""
        yield f"{asked.count('heard')} of {len(asked)} answers right{unsure}."


def handover(
    summary: ExamSummary,
    repeated: Sequence[Observation],
    answers: Sequence[Observation],
    well: LastKnownWell | None,
    is_clock_trusted: bool | None,
) -> str:
    now = summary.time
    if well:
        now, is_clock_trusted = well.now(now, is_clock_trusted)
    when = "" if is_clock_trusted is False else f" at {now.astimezone():%H:%M}"
    parts = (
        *_speech(summary),
        *_language(repeated, answers),
        _well(well, now, is_clock_trusted),
    )
    return " ".join((f"Speech exam{when}.", *parts))
