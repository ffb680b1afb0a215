import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from phonoscope import AnalysisConfig, Analyzer, PhonoscopeError, analyze_study
from phonoscope.jobs import Job
from phonoscope.models.bundle import shipped_folder
from phonoscope.study import Study
from support.disk import small_disk

TABLE, PROGRESS = Path("out.csv"), Path("out.csv.progress")
COMMAND = [sys.executable, "-m", "phonoscope", "analyze", "--manifest", "m.csv", "--json"]


def listed(count):
    rows = (f"clear.wav,{n // 2},{n / 100},{1 + n / 100}\n" for n in range(count))
    Path("m.csv").write_text("path,speaker,start,end\n" + "".join(rows))


def reused(analyzer, table=TABLE, by="file", **options):
    study = Study([], Path("m.csv"), Job(Path(), **options), by=by)
    list(study.run(analyzer, csv=table, workers=1))
    return study.reused


def heed_interrupts():
    """A shell has its background jobs ignore them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def is_running(group):
    states = subprocess.run(["ps", "-o", "stat=", "-g", str(group)], capture_output=True).stdout
    return any(not state.startswith(b"Z") for state in states.split())


@pytest.mark.parametrize(("stop", "workers"), [(signal.SIGKILL, "2"), (signal.SIGINT, "1")])
def test_a_stopped_command_goes_on_to_the_same_table(analyzer, folder, stop, workers):
    listed(8)
    os.mkfifo("full")
    # Its output cannot drain, so it is surely still running when it is stopped.
    pipe = os.open("full", os.O_RDWR | os.O_NONBLOCK)
    os.write(pipe, bytes(2**20))
    os.set_blocking(pipe, True)
    command = [*COMMAND, "--csv", TABLE, "--workers", workers]
    with subprocess.Popen(
        command,
        stdout=pipe,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=heed_interrupts,
    ) as run:
        while not (PROGRESS.exists() and PROGRESS.read_bytes().count(b"\n") > 1):
            assert run.poll() is None
            time.sleep(0.02)
        with pytest.raises(PhonoscopeError, match="another run is writing it"):
            reused(analyzer)
        run.send_signal(stop)
        os.read(pipe, 2**20)
        assert (b"the same command goes on" in run.stderr.read()) == (stop == signal.SIGINT)
    os.close(pipe)
    while is_running(run.pid):  # no worker is left behind
        time.sleep(0.02)
    assert not TABLE.exists()
    assert 1 <= reused(analyzer) < 8
    reused(analyzer, Path("unbroken.csv"))
    assert TABLE.read_bytes() == Path("unbroken.csv").read_bytes()
    assert not list(folder.glob("*.partial"))


@pytest.mark.parametrize("by", ["file", "voice", "speaker"])
def test_progress_that_is_cut_or_spoilt_costs_only_those_rows(analyzer, folder, by):
    listed(6)
    reused(analyzer, by=by)
    unbroken, lines = TABLE.read_bytes(), PROGRESS.read_bytes().splitlines(keepends=True)
    TABLE.unlink()
    PROGRESS.write_bytes(lines[0] + lines[1].replace(b"clear", b"dirty") + lines[2] + lines[3][:-9])
    assert reused(analyzer, by=by) == (2 if by == "speaker" else 1)
    assert TABLE.read_bytes() == unbroken
    assert reused(analyzer, by=by) == 6


def test_a_full_disk_is_named_and_loses_nothing(analyzer, folder, small_disk):
    listed(6)
    table = small_disk.path / "out.csv"
    with closing(Study([], Path("m.csv"), Job(Path())).run(analyzer, csv=table)) as outcomes:
        next(outcomes)
        small_disk.fill()
        with pytest.raises(PhonoscopeError, match="No space left on device; the same command"):
            list(outcomes)
    small_disk.free()
    assert 1 <= reused(analyzer, table) < 6
    reused(analyzer)
    assert table.read_bytes() == TABLE.read_bytes()


def test_nothing_that_changed_is_reused(analyzer, folder):
    Path("m.csv").write_text("path,end,tier,note\nclear.wav,1,,\nslurred.wav,1,a,\nlate.wav,1,,\n")
    Path("slurred.rttm").write_text("SPEAKER slurred 1 0 2 <NA> <NA> a <NA> <NA>")
    assert [reused(analyzer), reused(analyzer)] == [0, 2]
    shutil.copy("clear.wav", "late.wav")
    assert [reused(analyzer), reused(analyzer)] == [2, 3]

    status = Path("late.wav").stat()
    shutil.copy("slurred.wav", "late.wav")  # as long, and made to look as old
    os.utime("late.wav", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert reused(analyzer) == 2
    Path("slurred.rttm").write_text("SPEAKER slurred 1 0 3 <NA> <NA> a <NA> <NA>")
    assert reused(analyzer) == 2

    Path("m.csv").write_text("path,end,note\nlate.wav,1,moved\nclear.wav,1.1,\n")
    assert reused(analyzer) == 1
    assert "moved" in TABLE.read_text("utf-8")
    assert b"slurred" not in PROGRESS.read_bytes()
    assert reused(analyzer, first_language="Polish") == 0
    assert reused(analyzer, by="voice", first_language="Polish") == 0

    shutil.copytree(shipped_folder(), "bundle")
    config = AnalysisConfig(models="bundle")
    assert [reused(Analyzer(config)), reused(Analyzer(config))] == [0, 2]
    manifest = Path("bundle/manifest.json")
    manifest.write_text(manifest.read_text().replace('"phonoscope-en"', '"tuned"'))
    assert reused(Analyzer(config)) == 0


def test_no_file_but_its_own_table_is_replaced(analyzer, folder):
    listed(1)
    reused(analyzer)
    with pytest.raises(PhonoscopeError, match="is an input"):
        analyze_study(manifest=TABLE, csv=TABLE, analyzer=analyzer)
    TABLE.write_bytes(TABLE.read_bytes().replace(b"inconclusive", b"listened to"))
    Path("ratings.csv").write_text("speaker,rating\n")
    Path("b.csv.progress").write_text("Monday: 12 recorded")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for name in ("out.csv", "m.csv", "ratings.csv", "b.csv", "slurred.wav", "nowhere/a.csv"):
        with pytest.raises(PhonoscopeError, match=r"so it is kept|needs a \.csv name"):
            reused(analyzer, Path(name))
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
