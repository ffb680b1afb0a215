"""Through the commands, as a user who has upgraded would open them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from phonoscope import AnalysisConfig, Analyzer, samples
from phonoscope.home.records import load_enrolments, load_state
from phonoscope.models import bundle
from phonoscope.monitor.concerns import Concerns
from phonoscope.monitor.fleet import OwnDevice
from phonoscope.store import Store
from support.agent import json_lines
from support.cohorts import run

RELEASED = Path(__file__).parent
BUNDLE, BUNDLE_ID = RELEASED / "bundle", "phonoscope-en-4c471725"


def stored(database, sql):
    """The JSON as that release wrote it, read with none of this one's code."""
    uri = f"{(RELEASED / database).as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as connection:
        return [json.loads(body) for (body,) in connection.execute(sql)]


def kept(new, old):
    """`new` without the fields that later releases have added."""
    if isinstance(old, dict):
        return {key: kept(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [kept(*pair) for pair in zip(new, old, strict=True)]
    return new


def assert_exports_whole(state, database, count):
    old = {each["id"]: each for each in stored(database, "SELECT json FROM bodies")}
    exported = json_lines(run("export", "--format", "jsonl", "--state-dir", state))
    assert len(exported) == len(old) == count
    new = {each["id"]: each for each in exported}
    if summary := next((each for each in old.values() if each["type"] == "exam_summary"), None):
        # Its exam doubted the voice, so the two takes with speech are marked, and not `typical`.
        for name in summary["results"][:2]:
            mark, *_ = new[name]["screening"]["reasons"]
            assert mark["code"] == "voice_in_doubt"
            others = [r for r in old[name]["screening"]["reasons"] if r["code"] != "within_norms"]
            old[name]["screening"] |= {"verdict": "inconclusive", "reasons": [mark, *others]}
    assert kept(new, old) == old
    for format in ("csv", "fhir"):
        assert "sudden_change" in run("export", "--format", format, "--state-dir", state)


@pytest.fixture(params=["device/phonoscope.db", "backup.db"])
def device(request, tmp_path):
    if request.param == "backup.db":
        run("restore", shutil.copy(RELEASED / "backup.db", tmp_path), "--state-dir", tmp_path / "s")
    else:
        shutil.copytree(RELEASED / "device", tmp_path / "s")
    return tmp_path / "s"


def test_a_device_keeps_every_field_of_every_message_and_its_outbox(device):
    assert_exports_whole(device, "device/phonoscope.db", 12)
    with Store(device) as store:
        assert store.outbox.depth() == 12


def test_a_device_keeps_its_enrolment_and_what_has_happened_since(device):
    old = stored("device/phonoscope.db", "SELECT json FROM documents ORDER BY kind")
    with Store(device) as store:
        (enrolment,) = load_enrolments(store, "synthetic-1")
        new = msgspec.json.encode([load_state(store, enrolment), enrolment])
    course, enrolled = old
    for sums in (enrolled["speech"], course["today"]["speech"], *course["sudden"]["level"]):
        for row in ("expected", "excess", "squares"):
            del sums[row][3]  # movement, which is no longer compared
    assert kept(json.loads(new), old) == old


def test_a_device_still_knows_the_voice_and_compares_it_with_the_baseline(device):
    options = ("--state-dir", device, "--models", BUNDLE, "--json")
    result = json_lines(run("run", "--input", samples.CLEAR, *options))[0]
    assert (result["subject"], result["comparison"]["state"]) == ("synthetic-1", "unchanged")


def test_the_open_alert_can_be_acknowledged(device):
    (alert,) = json_lines(run("acknowledge", "--state-dir", device, "--json"))
    assert (alert["kind"], alert["state"]) == ("sudden_change", "acknowledged")


def test_an_exam_s_report_goes_with_its_subject(tmp_path):
    state = shutil.copytree(RELEASED / "device", tmp_path / "state")
    assert list(state.rglob("*.html"))
    run("erase", "--subject", "synthetic-2", "--state-dir", state)
    assert not list(state.rglob("*.html"))


def test_a_monitor_keeps_its_messages_its_gap_and_what_was_handled(tmp_path):
    state = shutil.copytree(RELEASED / "monitor", tmp_path / "state")
    assert_exports_whole(state, "monitor/phonoscope.db", 11)
    with Store(state) as store:
        assert [(gap.first, gap.last) for gap in store.gap_tracker.gaps()] == [(4, 4)]
        assert [a.kind for a in store.episodes() if a.state == "open"] == ["sudden_change"]
        concerns = Concerns(store, OwnDevice(store, is_exposed=False), keep_days=730).all()
        assert [c.stage for c in concerns if c.matter.alert.state == "open"] == ["unresolved"]


@pytest.mark.parametrize(
    ("norms", "norms_id"),
    [(None, "en-cae79651"), (RELEASED / "site-norms.json", "site-en-50ed337e")],
)
def test_the_bundle_screens_with_its_own_norms_and_with_a_site_s(norms, norms_id):
    analyzer = Analyzer(AnalysisConfig(models=str(BUNDLE), norms=norms and str(norms)))
    for path, verdict in ((samples.CLEAR, "typical"), (samples.SLURRED, "atypical")):
        result = analyzer.analyze_file(path, text=samples.TEXT)
        assert result.screening.verdict == verdict
        assert (result.bundle, result.norms) == (BUNDLE_ID, norms_id)


def test_a_new_field_of_the_manifest_leaves_a_bundle_s_id(monkeypatch):
    class Later(bundle.Manifest, frozen=True, kw_only=True):
        added: int = 1

    monkeypatch.setattr(bundle, "Manifest", Later)
    assert bundle.load_bundle(BUNDLE).id == BUNDLE_ID


def test_the_id_follows_the_manifest_s_values_and_not_its_line_ends(tmp_path):
    manifest = shutil.copytree(BUNDLE, tmp_path / "bundle") / "manifest.json"
    text = manifest.read_bytes()
    manifest.write_bytes(text.replace(b"\n", b"\r\n"))
    assert bundle.load_bundle(manifest.parent).id == BUNDLE_ID
    manifest.write_bytes(text.replace(b'"training_data": {', b'"training_data": {"more": 1,'))
    assert bundle.load_bundle(manifest.parent).id != BUNDLE_ID
