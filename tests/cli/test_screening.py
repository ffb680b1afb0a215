import csv
import json
import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from phonoscope.core.phonology import FEATURES
from phonoscope.samples import TEXT
from support.data import CLEAR, SLURRED

COMMAND = [sys.executable, "-m", "phonoscope"]


def phonoscope(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


def results(*arguments):
    done = phonoscope(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def manifest(folder, *rows):
    for sample in (CLEAR, SLURRED):
        shutil.copy(sample, folder / sample.name.removeprefix("synthetic-"))
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"


def test_the_summary_is_readable_and_says_what_it_is_not():
    done = phonoscope("analyze", CLEAR)
    text = " ".join(done.stdout.split())
    assert (done.returncode, done.stderr) == (0, "")
    assert all(part in text for part in ("TYPICAL", "can be missed", "not a medical device"))


def test_an_unreadable_file_gets_one_line_and_the_others_are_analysed(tmp_path):
    (tmp_path / "notes.wav").write_text("not audio")
    (tmp_path / "empty").mkdir()
    bad = [tmp_path / "notes.wav", tmp_path / "missing.wav", tmp_path / "empty"]
    done = phonoscope("analyze", *bad, CLEAR, "--json")
    assert done.returncode == 1
    assert [json.loads(line)["source"] for line in done.stdout.splitlines()] == [CLEAR.name]
    lines = done.stderr.splitlines()
    assert all(path.name in line for path, line in zip(bad, lines, strict=True))


def test_a_folder_gives_its_audio_at_any_depth(tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ("b.FLAC", "deep/a.flac", "._b.FLAC", "notes.txt"):
        shutil.copy(CLEAR, tmp_path / name)
    assert [each["source"] for each in results("analyze", tmp_path)] == ["b.FLAC", "a.flac"]


def test_a_name_cannot_drive_the_terminal(tmp_path):
    shutil.copy(CLEAR, tmp_path / "\x1b[2Jx.flac")
    done = phonoscope("analyze", tmp_path)
    assert "\\x1b[2Jx.flac" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_name_that_is_not_utf8_is_analysed(tmp_path):
    shutil.copy(CLEAR, tmp_path / os.fsdecode(b"caf\xe9.flac"))
    assert results("analyze", tmp_path)[0]["source"] == "caf\ufffd.flac"


def test_a_manifest_gives_subjects_and_texts_and_free_ignores_the_text(tmp_path):
    path = manifest(tmp_path, ("path", "speaker", "text"), ("clear.flac", "007", TEXT))
    (read,) = results("analyze", "--manifest", path)
    (free,) = results("analyze", "--manifest", path, "--task", "free")
    assert (read["subject"], read["task"], read["prompt"]["text"]) == ("007", "reading", TEXT)
    assert (free["task"], free["prompt"]) == ("free", None)


def test_pooling_keeps_speakers_and_sessions_apart_and_leaves_out_vowels(tmp_path):
    path = manifest(
        tmp_path,
        ("path", "speaker", "session", "task", "text"),
        ("clear.flac", "a", "1", "reading", TEXT),
        ("slurred.flac", "a", "2", "reading", TEXT),
        ("clear.flac", "b", "1", "free", ""),
        ("clear.flac", "a", "1", "reading", TEXT),
        ("slurred.flac", "a", "1", "vowel", ""),
    )
    pooled = results("analyze", "--manifest", path, "--by", "speaker")
    assert [(r["subject"], r["session"], r["screening"]["verdict"]) for r in pooled] == [
        ("a", "1", "typical"),
        ("a", "2", "atypical"),
        ("b", "1", "typical"),
    ]
    assert pooled[0]["speech_s"] == pytest.approx(2 * pooled[2]["speech_s"])


def test_workers_give_the_same_results_in_the_same_order(tmp_path):
    path = manifest(tmp_path, ("path",), *[("slurred.flac",), ("clear.flac",)] * 3)
    one, two = (results("analyze", "--manifest", path, "--workers", count) for count in (1, 2))
    assert [(r["source"], r["screening"]) for r in one] == [
        (r["source"], r["screening"]) for r in two
    ]


def test_a_report_never_replaces_a_recording(tmp_path):
    recording = shutil.copy(CLEAR, tmp_path / "a.flac")
    assert phonoscope("analyze", "--report", recording, SLURRED).returncode == 1
    assert recording.read_bytes() == CLEAR.read_bytes()


def test_a_terminal_gets_a_progress_bar_and_the_pipe_stays_json():
    ours, theirs = pty.openpty()
    done = subprocess.run(
        [*COMMAND, "analyze", CLEAR, SLURRED, "--json"],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    assert b"/2" in os.read(ours, 65536)
    assert [json.loads(line)["type"] for line in done.stdout.splitlines()] == ["result"] * 2


def test_frames_gives_every_frame_at_its_centre():
    header, *rows = csv.reader(phonoscope("frames", CLEAR).stdout.splitlines())
    table = np.array(rows, float)
    assert tuple(header[1:]) == FEATURES
    np.testing.assert_allclose(
        table[:, 0], np.arange(soundfile.info(CLEAR).frames // 160) / 100 + 0.005
    )
    assert 0 <= table[:, 1:].min() < 0.05 < 0.95 < table[:, 1:].max() <= 1


def test_frames_writes_a_textgrid_with_the_prompts_phones(tmp_path):
    done = phonoscope("frames", CLEAR, "--textgrid", tmp_path / "a.TextGrid", "--text", TEXT)
    assert done.returncode == 0, done.stderr
    assert '"CH"' in (tmp_path / "a.TextGrid").read_text()


def test_the_demo_shows_both_samples_as_synthetic_and_writes_a_report(tmp_path):
    shown = results("demo", "--report", tmp_path / "report.html")
    assert [each["screening"]["verdict"] for each in shown] == ["typical", "atypical"]
    assert all("synthetic" in each["source"] for each in shown)
    assert "<svg" in (tmp_path / "report.html").read_text()


def test_two_visits_are_compared_in_the_order_given(tmp_path):
    report = tmp_path / "report.html"
    first, second = results("analyze", CLEAR, SLURRED, "--compare", "--report", report)
    assert first["change"] is None
    assert (second["change"]["state"], second["change"]["earlier"]["id"]) == ("worse", first["id"])
    assert f"Since {CLEAR.name}" in report.read_text("utf-8")
    rows = [
        ("path", "speaker", "session"),
        ("slurred.flac", "a", "May"),
        ("clear.flac", "a", "June"),
    ]
    done = phonoscope(
        "analyze", "--manifest", manifest(tmp_path, *rows), "--by", "speaker", "--compare"
    )
    assert "Against May: better." in done.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([CLEAR], "two visits"),
        ([CLEAR.parent], "order"),
        ([CLEAR, CLEAR, "--by", "voice"], "whose"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(arguments, cause):
    done = phonoscope("analyze", *arguments, "--compare")
    assert done.returncode
    assert cause in done.stderr


def test_a_folder_of_interviews_becomes_a_table_of_one_tier_and_channel(tmp_path):
    clear, slurred = (soundfile.read(path, frames=80_000)[0] for path in (CLEAR, SLURRED))
    soundfile.write(tmp_path / "a.wav", np.stack([clear, slurred], axis=1), 16_000)
    (tmp_path / "a.rttm").write_text("SPEAKER a 1 0.5 4 <NA> <NA> patient <NA> <NA>\n")
    table = tmp_path / "table.csv"
    done = phonoscope("analyze", tmp_path, "--tier", "patient", "--channel", 2, "--csv", table)
    assert (done.returncode, done.stderr) == (0, f"Table: {table}\n")
    (row,) = csv.DictReader(table.read_text("utf-8-sig").splitlines())
    assert (row["verdict"], row["channel"], row["stretches"]) == ("atypical", "2", "0.5 to 4.5 s")


def test_norms_follow_a_manifests_stretches(tmp_path):
    path = manifest(
        tmp_path, ("path", "speaker", "group", "start"), ("clear.flac", "a", "control", "1:00")
    )
    done = phonoscope("norms", "--manifest", path, "--output", tmp_path / "norms.json")
    assert "from 60 s goes past the end" in done.stderr
