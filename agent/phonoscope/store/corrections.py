"""Corrects whose a device's own messages are: an exam's subject, or the device's id."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from phonoscope.messages import ExamSummary, Message, topics
from phonoscope.store import Store
from phonoscope.store.reports import new_report, report_of


def move_exam(
    store: Store,
    summary: ExamSummary,
    subject: str,
    write_report: Callable[[Path, list[Message]], None],
) -> None:
    """Files it under `subject`, and queues its summary again, which subscribers then follow.

    A report of it in the state directory names the wrong person, and is written anew.
    """
    with store.transaction():
        store.refile(summary, subject, moves=summary.moves + 1)
        position = store._database.value("SELECT position FROM messages WHERE id = ?", summary.id)
        store.outbox.delivered([position])
        store._queue(position, summary)
    if (wrong := report_of(store.state_dir, summary)).exists():
        wrong.unlink()
        report = new_report(store.state_dir, replace(summary, subject=subject))
        write_report(report, list(store.messages(exam=summary.exam)))


def take_device_id(store: Store, device: str) -> None:
    """What waits under the host's name, for want of an id, goes out under this one instead.

    It would otherwise come from a device that is never online, and that takes no acknowledgement.
    """
    guess = topics.host_device_id()
    if store.fact("device") == device:
        return
    with store.transaction():
        store.set_fact("device", device)
        waiting = store._database.rows(
            "SELECT position FROM outbox JOIN messages USING (position) "
            "WHERE device = ?1 AND ?1 != ?2 ORDER BY position",
            *(guess, device),
        )
        for (position,) in waiting:
            if message := store.at(position):
                stream, sequence = store.numbering.take(device)
                message = replace(message, device=device, stream=stream, sequence=sequence)
                store._rewrite(position, message)
                store.outbox.delivered([position])
                store._queue(position, message)
