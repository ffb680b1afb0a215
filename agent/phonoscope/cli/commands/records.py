"""Commands for what is stored."""

import signal
import sys
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from enum import StrEnum
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from phonoscope.cli import options
from phonoscope.core import PhonoscopeError

_BEYOND_REACH = (
    "what was already published: the broker's queues, Home Assistant and other subscribers",
    "other devices and monitors: run this command on the state directory of each",
    "exports, and reports written with --report or saved from a browser",
    "recordings given to --input, and printed results in a terminal or a log",
    "copies of this disk, and blocks that a flash card has set aside",
)


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    FHIR = "fhir"


def _moment(text: str | None, *, after_day: bool = False) -> datetime | None:
    """Only ISO 8601, since 01/02/2027 is two different days. Local time, unless it has a zone."""
    if text is None:
        return None
    try:
        with suppress(ValueError):
            day = date.fromisoformat(text.strip()) + timedelta(days=after_day)
            return datetime.combine(day, time()).astimezone()
        return datetime.fromisoformat(text.strip()).astimezone()
    except (ValueError, OverflowError):
        raise PhonoscopeError(
            f"{text!r} is not a date; write the year first, as in 2027-01-31 or 2027-01-31T09:00"
        ) from None


def export_command(
    format: Annotated[Format, Option(case_sensitive=False, help="What to write.")],
    output: Annotated[
        Path | None, Option(metavar="FILE", help="A private file, in place of standard output.")
    ] = None,
    subject: Annotated[str | None, Option(metavar="ID", help="Only this subject's.")] = None,
    device_id: Annotated[str | None, Option(metavar="ID", help="Only this device's.")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="From this day or time.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="Through this day or time.")] = None,
    state_dir: options.StateDir = None,
    config: options.ConfigFile = None,
) -> None:
    """Write a device's or a monitor's stored results as CSV, JSON Lines or FHIR."""
    from phonoscope.device.private_file import Kind, check_output, write_private
    from phonoscope.messages import encode
    from phonoscope.store import Store
    from phonoscope.views.export import csv_lines, fhir_bundle

    start, end = _moment(since), _moment(until, after_day=True)
    if start and end and start >= end:
        raise PhonoscopeError("--since is later than --until")
    folder = options.find_state(config, state_dir)
    if output and output.resolve().is_relative_to(folder.resolve()):
        raise PhonoscopeError(f"{output} is in the state directory; write it somewhere else")
    check_output(output, Kind[format.name])
    with Store(folder, create=False) as store:
        if subject is not None and subject not in store.subjects():
            raise PhonoscopeError(f"{folder} holds nothing of the subject {subject!r}")
        if device_id is not None and device_id not in store.devices():
            raise PhonoscopeError(f"{folder} holds nothing from the device {device_id!r}")
        messages = store.messages(subject=subject, device=device_id, since=start, until=end)
        chunks = {
            Format.CSV: csv_lines(messages),
            Format.JSONL: (encode(message).decode() + "\n" for message in messages),
            Format.FHIR: fhir_bundle(messages, store.messages(type="alert", device=device_id)),
        }[format]
        if output:
            # Excel takes a file without this mark for the local code page.
            write_private(output, chain(["\ufeff"] if format is Format.CSV else [], chunks))
        else:
            sys.stdout.buffer.writelines(chunk.encode() for chunk in chunks)


def backup_command(
    file: Annotated[Path, Argument(metavar="FILE", help="Where to write it.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE if it exists.")] = False,
    state_dir: options.StateDir = None,
    config: options.ConfigFile = None,
) -> None:
    """Copy the results, baselines and outbox into one file, even while the agent runs."""
    from phonoscope.store.backup import back_up

    for ending in (signal.SIGTERM, signal.SIGHUP):  # like Ctrl-C, so that no draft is left
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    count = back_up(options.find_state(config, state_dir), file, overwrite=overwrite)
    print(f"{count} messages are in {file}. It holds health data, and is not encrypted.")


def restore_command(
    file: Annotated[Path, Argument(metavar="FILE", help="Made by `phonoscope backup`.")],
    state_dir: options.StateDir = None,
    config: options.ConfigFile = None,
) -> None:
    """Put a backup in place of the present state, which is kept aside. Stop the agent first."""
    from phonoscope.store.backup import restore

    folder = options.find_state(config, state_dir)
    restored = restore(folder, file)
    print(f"{folder} now holds {restored.messages} messages.")
    if restored.replaced:
        print(f"What it held before is in {restored.replaced}.")


def _settle_consent(folder: Path) -> None:
    """While the enrolment is still there to be seen. No fault here may stop the erasure."""
    from phonoscope.home.records import settle_consent
    from phonoscope.store import Store

    with suppress(PhonoscopeError, OSError), Store(folder, create=False) as store:
        settle_consent(store)


def erase_command(
    subject: Annotated[str, Option(metavar="ID", help="Whose data is to go.")],
    state_dir: options.StateDir = None,
    config: options.ConfigFile = None,
) -> None:
    """Remove a subject's results, alerts, reports, consent, baselines and voiceprint, for good."""
    from phonoscope.cli.summary import printable
    from phonoscope.store.erasure import erase

    folder = options.find_state(config, state_dir)
    _settle_consent(folder)
    removed = erase(folder, subject)
    print(
        f"Erased {printable(subject)}. Messages: {removed.messages}, of which "
        f"{removed.undelivered} not yet sent. Enrolments, each with its consent, baseline and "
        f"voiceprint: {removed.enrolments}. Reports: {removed.reports}."
    )
    if removed.enrolments:
        print(
            "Once nobody is enrolled, this device does not listen, even after a restart, until "
            "`phonoscope enrol` or `phonoscope unmute --screen-anyone`."
        )
    print("This could not reach:")
    for place in (*map(str, removed.unreached), *_BEYOND_REACH):
        print(f"  - {printable(place)}")
