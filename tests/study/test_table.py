import csv
import re
from pathlib import Path

import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from phonoscope import analyze_study
from phonoscope.audio.manifest import read_sheet
from phonoscope.batch import Failure
from phonoscope.jobs import row_job
from phonoscope.study.table import Table
from phonoscope.views import result_measures
from support.data import CLEAR, REPOSITORY, SLURRED

MANIFEST = """\
Path;Speaker;Group;UPDRS;Verdict;Note;end;id
clear.wav;007;control;\u22123,50;fine;=1+1;;1
slurred.wav;008;patient;NA;;é;;2
slurred.wav;008;;4;;-2;2;3
clear.wav;008;patient;4;;;9;4
"""


def test_the_file_is_the_python_table_with_numbers_as_numbers(analyzer, folder):
    Path("m.csv").write_text(MANIFEST, "utf-8")
    rows = analyze_study(manifest="m.csv", csv="out.csv", analyzer=analyzer)
    table = pd.read_csv("out.csv", dtype=dict.fromkeys(("Speaker", "subject", "id"), str))
    assert (
        list(table.columns[:8]) == "path Speaker Group UPDRS manifest.Verdict Note end id".split()
    )
    assert list(table.verdict.fillna("")) == ["typical", "atypical", "inconclusive", ""]
    assert list(table.measured) == [True, True, False, False]
    assert "past the end of the recording, at 4.00 s" in table.error[3]
    assert list(table.UPDRS.dropna()) == [-3.5, 4, 4]
    assert list(table.Note[:3]) == ["'=1+1", "é", "'-2"]
    assert table["nasal.z"].min() < 0
    measures = [each.code for each in (*result_measures.SPEECH, *result_measures.QUALITY)]
    assert all(table[code].dtype == float for code in measures)

    assert rows[0]["Note"] == "=1+1"
    written, given = (
        each.drop(columns="Note").dropna(axis=1, how="all") for each in (table, pd.DataFrame(rows))
    )
    pd.testing.assert_frame_equal(written, given.where(given.notna()))

    pooled = analyze_study(manifest="m.csv", by="speaker", analyzer=analyzer)
    assert [(row["Speaker"], row["Group"], row["id"], row["verdict"]) for row in pooled] == [
        ("007", "control", "1", "typical"),
        ("008", "patient", "4", None),
        ("008", "patient", None, "atypical"),
    ]


cells = st.text('=+-@,;."\n1e0aé', max_size=6).map(str.strip)
headings = st.sampled_from(["verdict", "Verdict ", "manifest.verdict", "error", "=a", "task", "b"])


@given(st.dictionaries(headings.map(str.strip), cells, min_size=1))
def test_no_column_is_lost_and_no_cell_runs_as_a_formula(tmp_path_factory, own):
    own = dict({name.lower(): (name, cell) for name, cell in own.items()}.values())
    path = tmp_path_factory.getbasetemp() / "own.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["path", *own], ["=a.wav", *own.values()]])
    sheet = read_sheet(path)
    table, job = Table(sheet), row_job(sheet.rows[0])
    failure = Failure("@failed", job)
    header, line = csv.reader([table.header(), table.line([job], failure)])
    assert len({name.lower() for name in header}) == len(header) == len(line)
    assert all(found.endswith(name) for found, name in zip(header[1:], own, strict=False))
    for cell in (*header, *line):
        assert not cell.startswith(tuple("=+-@")) or float(cell) <= 0
    for found, cell in zip(
        list(table.row([job], failure).values())[1:], own.values(), strict=False
    ):
        assert (found or "") == cell or found == float(cell.replace(",", "."))


def test_the_worked_example_compares_speakers(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    for group, sample in (("control", CLEAR), ("patient", SLURRED)):
        for speaker, name, start_s in (("1", "a", 0), ("1", "b", 4), ("2", "a", 8)):
            path = Path("recordings", group, speaker, f"{name}.wav")
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, *soundfile.read(sample, 4 * 16_000, start_s * 16_000))
    Path("recordings/patient/2/damaged.wav").write_text("not audio")
    page = (REPOSITORY / "docs/studies.md").read_text("utf-8")
    (code,), names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    exec(code, names)
    control, patient = names["groups"]["control"], names["groups"]["patient"]
    assert len(control) == len(patient) == 2
    assert control.min() > patient.max()
    assert names["p"] == pytest.approx(1 / 3)
    assert "patient-2" in capsys.readouterr().out
    assert Path("groups.png").read_bytes().startswith(b"\x89PNG")
    names["plt"].close()
