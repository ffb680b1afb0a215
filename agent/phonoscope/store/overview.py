"""Questions about many messages at once, answered from the indexes without reading the messages."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from phonoscope.messages import Alert, Message
from phonoscope.store import Store

# A trend has room for 90 dots, and a median of a dozen is steady enough for one.
_SLOTS, _IN_A_SLOT = 90, 12


class Thread(NamedTuple):
    """The messages of one episode or exam. It changes whenever they do."""

    device: str | None
    name: str
    subject: str | None
    messages: int
    last_position: int


def episodes(store: Store) -> list[Thread]:
    rows = store._database.rows(
        "SELECT each.device, each.episode, subject, total, position FROM messages JOIN "
        "(SELECT device, episode, count(*) AS total, max(position) AS last FROM messages "
        "INDEXED BY by_episode WHERE episode IS NOT NULL GROUP BY device, episode) each "
        "ON position = last"
    )
    return [Thread(*row) for row in rows]


def exams(store: Store, stored_since: datetime) -> list[Thread]:
    """Oldest first."""
    rows = store._database.rows(
        "SELECT device, each.exam, subject, total, position FROM messages JOIN "
        "(SELECT exam, count(*) AS total, max(position) AS last FROM messages "
        "INDEXED BY by_exam WHERE exam IS NOT NULL GROUP BY exam) each ON position = last "
        "WHERE stored IS NULL OR stored >= ? ORDER BY rank, sequence",
        stored_since.timestamp(),
    )
    return [Thread(*row) for row in rows]


def alerts_of(store: Store, episode: Thread) -> list[Alert]:
    """Oldest first."""
    found = store._load(
        "SELECT position FROM messages INDEXED BY by_episode WHERE device IS ? AND episode = ? "
        "ORDER BY rank, sequence, position",
        *(episode.device, episode.name),
    )
    return [alert for alert in found if isinstance(alert, Alert)]


def newest_verdicts(
    store: Store, per: Literal["device", "subject"], only: str | None = None
) -> list[tuple[str, int, str | None]]:
    """Each one's name, with the position and subject of its newest result, and of its last exam."""
    names = f"SELECT DISTINCT {per} AS name FROM messages" if only is None else "SELECT ? AS name"
    return store._database.rows(
        f"SELECT name, position, subject FROM ({names}) "
        "CROSS JOIN (SELECT 'result' AS wanted UNION ALL SELECT 'exam_summary') "
        f"CROSS JOIN messages ON position = (SELECT position FROM messages WHERE {per} = name "
        "AND type = wanted ORDER BY rank DESC, sequence DESC, position DESC LIMIT 1)",
        *(() if only is None else (only,)),
    )


def verdicts_since(store: Store, device: str, since: datetime) -> list[tuple[int, str]]:
    """The position and subject of each subject's newest result there, and of their last exam."""
    return store._database.rows(
        "SELECT position, subject FROM (SELECT position, subject, row_number() OVER (PARTITION BY "
        "subject, type ORDER BY rank DESC, sequence DESC) AS place FROM messages INDEXED BY "
        "by_device WHERE device = ? AND type IN ('result', 'exam_summary') AND rank >= ?) "
        "WHERE place = 1 AND subject IS NOT NULL",
        *(device, since.timestamp()),
    )


class Selection(NamedTuple):
    results: Iterator[Message]
    chosen: int
    total: int


def spread_results(store: Store, subject: str, since: datetime) -> Selection:
    """Every step of an exam, and of the rest a number that does not grow with the period.

    They are thinned only where they crowd, so that a quiet month keeps all that it has.
    """
    rows = store._database.rows(
        "SELECT position, rank FROM messages WHERE subject = ? AND type = 'result' AND rank >= ? "
        "ORDER BY rank",
        *(subject, since.timestamp()),
    )
    chosen = {position for position, _ in rows}
    if len(rows) > _SLOTS * _IN_A_SLOT:
        start, length = rows[0][1], max(rows[-1][1] - rows[0][1], 1)
        slots: dict[int, list[int]] = defaultdict(list)
        for position, rank in rows:
            slots[int(_SLOTS * (rank - start) / length)].append(position)
        steps = store._database.rows(
            "SELECT position FROM messages INDEXED BY by_exam WHERE exam IS NOT NULL"
        )
        chosen &= {rows[0][0], rows[-1][0], *(position for (position,) in steps)}
        for slot in slots.values():
            chosen.update(slot[len(slot) * place // _IN_A_SLOT] for place in range(_IN_A_SLOT))
    return Selection(filter(None, map(store.at, sorted(chosen))), len(chosen), len(rows))
