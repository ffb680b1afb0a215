import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from threading import Event

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from phonoscope.config import StoreConfig
from phonoscope.core import PhonoscopeError
from phonoscope.store import Store, overview, retention
from phonoscope.store.database import FILE_NAME, ORIGIN
from phonoscope.store.outbox import Gap
from support.messages import a_result, an_alert

NOW = datetime.now(UTC)


class Baseline(msgspec.Struct):
    words: str


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "state") as opened:
        yield opened


def deliver_all(store):
    store.outbox.delivered([waiting.position for waiting in store.outbox.next(10_000)])


def test_messages_are_numbered_from_one_and_go_on_after_a_restart(tmp_path):
    with Store(tmp_path) as store:
        first = store.add(a_result(device="bed-4"))
    with Store(tmp_path) as store:
        second = store.add(an_alert(device="bed-4"))
        assert list(store.messages()) == [first, second]
    assert (first.sequence, second.sequence, second.stream) == (1, 2, first.stream)


def newest_results(store):
    return [store.at(position) for _, position, _ in overview.newest_verdicts(store, "device")]


def test_a_copied_state_directory_starts_another_stream(tmp_path):
    with Store(tmp_path / "a") as store:
        old = store.add(a_result())
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(tmp_path / "a")
    shutil.copytree(tmp_path / "b", tmp_path / "a")  # which may well get the old inodes again
    with Store(tmp_path / "a") as copy:
        new = copy.add(a_result(time=NOW - timedelta(days=9)))
        assert list(copy.messages()) == [old, new]
    assert (new.sequence, new.stream == old.stream) == (1, False)


def test_processes_that_share_a_store_never_share_a_number(tmp_path):
    script = (
        "import sys, pathlib; sys.path.insert(0, sys.argv[2]);"
        "from support.messages import a_result; from phonoscope.store import Store;"
        "store = Store(pathlib.Path(sys.argv[1])); [store.add(a_result()) for _ in range(30)]"
    )
    command = [sys.executable, "-c", script, tmp_path / "new", f"{__file__.rpartition('/')[0]}/.."]
    assert [writer.wait() for writer in [subprocess.Popen(command) for _ in range(3)]] == [0] * 3
    with Store(tmp_path / "new") as store:
        assert [message.sequence for message in store.messages()] == list(range(1, 91))


@pytest.mark.parametrize("step", ["unlink", "touch"])
def test_a_slow_second_opener_of_a_new_store_does_not_restart_the_numbering(
    tmp_path, monkeypatch, step
):
    paused, overtaken, original = Event(), Event(), getattr(Path, step)

    def pausing(path, *arguments, **options):
        if path.name == ORIGIN and not paused.is_set():
            paused.set()
            overtaken.wait(0.5)  # it runs out if the other opener is rightly kept waiting
            time.sleep(0.02)  # past the grain of a file's ctime
        return original(path, *arguments, **options)

    monkeypatch.setattr(Path, step, pausing)
    with ThreadPoolExecutor() as pool:
        opening = pool.submit(Store, tmp_path / "new")
        assert paused.wait(30)
        with Store(tmp_path / "new") as quick:
            first = quick.add(a_result())
        overtaken.set()
        with opening.result() as slow:
            second = slow.add(a_result())
    assert (second.stream, second.sequence) == (first.stream, 2)


def test_every_commit_is_synced(store):
    assert store._database.value("PRAGMA synchronous") == 2
    assert store._database.value("PRAGMA journal_mode") == "wal"


def test_state_files_are_private(store):
    store.add(a_result())
    paths = [store.state_dir, *store.state_dir.iterdir()]
    assert len(paths) == 5
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths] == [0] * 5


def test_a_failed_transaction_uses_up_no_number(store):
    with pytest.raises(RuntimeError), store.transaction():
        store.add(a_result())
        raise RuntimeError
    assert (store.add(a_result()).sequence, store.outbox.depth()) == (1, 1)


@given(st.permutations(range(1, 9)), st.lists(st.integers(-999, 999), min_size=8, max_size=8))
def test_order_follows_the_sequence_whatever_the_clock_and_the_arrival(
    tmp_path_factory, arrival, days
):
    with Store(tmp_path_factory.mktemp("store")) as store:
        store.receive(
            a_result(device="d", stream="s", sequence=number, time=NOW + timedelta(days=shift))
            for number, shift in zip(arrival, days, strict=True)
        )
        assert [message.sequence for message in store.messages()] == list(range(1, 9))
        assert [result.sequence for result in newest_results(store)] == [8]


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(-1, 4)), max_size=12))
def test_gaps_are_exactly_the_numbers_not_accounted_for(tmp_path_factory, runs):
    settled, head = set(), 0
    with Store(tmp_path_factory.mktemp("store")) as store:
        for first, more in runs:
            if more < 0:
                store.gap_tracker.expect("d", "s", first - 1)
            else:
                store.gap_tracker.settle("d", "s", first, first + more)
            settled.update(range(first, first + more + 1))
            head = max(head, first + more)
        missing = [n for gap in store.gap_tracker.gaps() for n in range(gap.first, gap.last + 1)]
    assert missing == sorted(set(range(1, head + 1)) - settled)


def test_repeats_are_dropped_and_streams_are_kept_apart(store):
    old = a_result(device="d", stream="old", sequence=2)
    new = a_result(device="d", stream="new", sequence=1)
    assert store.receive([old, replace(old, late=True), new]) == [old, new]
    assert store.gap_tracker.gaps("d") == [Gap("d", "old", 1, 1)]
    assert store.outbox.depth() == 0


def test_a_number_too_large_for_sqlite_is_stored_without_a_gap(store):
    assert store.receive([a_result(device="d", sequence=10**30)])
    assert store.gap_tracker.gaps() == []


def test_filters_and_the_newest_of_each(store):
    old = a_result(device="a", subject="p1", time=NOW - timedelta(days=2))
    new, other = a_result(device="a", subject="p2", exam="x"), a_result(device="b", subject="p1")
    opened = an_alert(device="a", sequence=1)
    closed = an_alert(device="a", sequence=2, state="acknowledged")
    store.receive([closed, other, new, old, opened])
    assert list(store.messages(subject="p1", newest_first=True, limit=1)) == [other]
    assert list(store.messages(type="result", until=NOW - timedelta(days=1))) == [old]
    assert list(store.messages(type="result", device="a", since=NOW)) == [new]
    assert list(store.messages(exam="x")) == [new]
    assert sorted(newest_results(store), key=lambda m: m.device) == [new, other]
    assert store.episodes() == [closed]
    assert (store.devices(), store.subjects()) == (["a", "b"], ["p1", "p2"])


def test_erasing_leaves_no_trace_in_any_file_while_another_process_has_it_open(store):
    for number in range(120):
        store.add(a_result(subject="Ada Secret" if number % 3 else "stays", step="x" * number * 40))
    store.documents.save("baseline", "Ada Secret", Baseline("hidden voiceprint"))
    with Store(store.state_dir) as eraser:
        erased = eraser.erase("Ada Secret")
    assert (erased.messages, erased.undelivered, erased.documents) == (80, 80, 1)
    assert store.outbox.depth() == store.count() == 40
    command = ["grep", "-rlE", "Ada Secret|hidden voiceprint", store.state_dir]
    assert subprocess.run(command, capture_output=True).returncode == 1


def test_a_replay_cannot_bring_back_an_erased_subject_but_new_speech_is_kept(store):
    seen, missed = (a_result(device="d", subject="p", sequence=number) for number in (1, 2))
    store.receive([seen])
    store.erase("p")
    later = a_result(device="d", subject="p", sequence=3)
    assert store.receive([seen, missed, later]) == [later]
    assert store.gap_tracker.gaps() == []


def test_a_replay_names_what_is_gone_and_not_what_is_yet_to_come(store):
    (stream,) = {store.add(a_result(device="d", subject=s)).stream for s in "abbaab"}
    deliver_all(store)
    store.erase("b")
    replayed, positions = store.outbox.find_replay("d", None, 1, 99)
    assert (replayed.stream, replayed.last, replayed.count) == (stream, 6, 3)
    assert replayed.gone == ((2, 3), (6, 6))
    assert [store.at(position).sequence for position in positions] == [1, 4, 5]
    assert store.outbox.find_replay("d", "an older one", 4, 9)[0].gone == ((4, 9),)
    assert store.add(a_result(device="d")).sequence == 7


def test_documents_keep_their_type_and_refuse_a_newer_version(store):
    store.documents.save("baseline", "p", Baseline("one"), key="k")
    assert store.documents.load("baseline", "p", Baseline, key="k") == Baseline("one")
    assert store.documents.load("baseline", "p", Baseline) is None
    store.documents.save("baseline", "p", Baseline("two"), key="k", version=2)
    with pytest.raises(PhonoscopeError, match="newer Phonoscope"):
        store.documents.load("baseline", "p", Baseline, key="k")


@pytest.mark.parametrize(
    ("change", "cause"), [("user_version = 2", "newer"), ("application_id = 7", "another program")]
)
def test_a_database_that_is_not_for_this_release_is_refused(tmp_path, change, cause):
    Store(tmp_path).close()
    connection = sqlite3.connect(tmp_path / FILE_NAME)
    connection.execute(f"PRAGMA {change}")
    connection.close()
    with pytest.raises(PhonoscopeError, match=cause):
        Store(tmp_path)


def test_a_mistyped_directory_is_not_created_by_a_reader(tmp_path):
    with pytest.raises(PhonoscopeError, match="nothing is stored"):
        Store(tmp_path / "typo", create=False)
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(("trusted", "kept"), [(True, "ewu"), (False, "dewu")])
def test_age_spares_exams_and_the_undelivered_and_needs_a_good_clock(
    store, monkeypatch, trusted, kept
):
    monkeypatch.setattr(retention, "clock_trusted", lambda: trusted)
    store.add(a_result(step="d"))
    store.add(a_result(step="e", exam="x"))
    store.add(a_result(step="w", clock_trusted=False))
    deliver_all(store)
    store.add(a_result(step="u"))
    store._database.rows("UPDATE messages SET stored = stored - 31 * 86400")
    retention.enforce(store, StoreConfig(keep_days=30), has_broker=True)
    assert "".join(message.step for message in store.messages()) == kept


def test_the_cap_on_size_takes_the_undelivered_last_and_says_so(store, caplog):
    def add(name, **fields):
        store.add(a_result(source=name, step="x" * 300_000, **fields))

    def enforce():
        retention.enforce(store, StoreConfig(max_mb=1), has_broker=True)
        return "".join(message.source for message in store.messages())

    for name in "abcd":
        add(name)
    add("E", exam="x")
    store.outbox.delivered([2])
    assert (enforce(), store.outbox.dropped(), caplog.text) == ("acdE", 0, "")
    add("f")
    assert (enforce(), store.outbox.dropped()) == ("cdEf", 1)
    assert "store.max_mb removed 1 messages that no broker ever had" in caplog.text
