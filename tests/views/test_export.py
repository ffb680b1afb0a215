import csv
import io
import json
import re
import stat
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from typer.testing import CliRunner

from phonoscope.cli import build_app
from phonoscope.core import PhonoscopeError
from phonoscope.messages import decode
from phonoscope.messages.result import TYPICAL_CAVEAT, VOICE_CAVEAT
from phonoscope.store import Store
from phonoscope.views import export as export_module
from phonoscope.views import result_measures
from phonoscope.views.export import SYSTEM, csv_lines, fhir_bundle
from support import fhir, made_up


@pytest.fixture
def stored(tmp_path):
    messages = [
        made_up.result(day=0),
        made_up.result("atypical", day=1, subject="Zoë 7", device="bed-5"),
        made_up.result("inconclusive", day=2, subject=None),
        made_up.alert(day=3, urgent=True),
        made_up.alert(day=3.1, kind="test", episode="set-up"),
        *made_up.exam(day=4),
    ]
    with Store(tmp_path / "state") as store:
        store.receive(messages)
    return messages


@pytest.fixture
def export(tmp_path):
    def run(format, *options):
        arguments = ["export", "--state-dir", str(tmp_path / "state"), "--format", format, *options]
        outcome = CliRunner().invoke(build_app("export"), arguments, catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome.stdout

    return run


def observations(text):
    fhir.validate(json.loads(text))
    return [entry["resource"] for entry in json.loads(text).get("entry", [])]


def leaves(element):
    """Every value, and every list or object that is empty."""
    children = element.values() if isinstance(element, dict) else element
    if isinstance(element, dict | list) and element:
        return [leaf for child in children for leaf in leaves(child)]
    return [element]


def test_json_lines_are_the_stored_messages(stored, export):
    assert [decode(line) for line in export("jsonl").splitlines()] == stored


def test_csv_has_a_row_for_each_message_and_numbers_stay_numbers(stored, export):
    rows = list(csv.DictReader(io.StringIO(export("CSV"))))
    assert [row["id"] for row in rows] == [message.id for message in stored]
    typical, atypical, inconclusive, alert, *_, summary = rows
    assert typical["limits"] == TYPICAL_CAVEAT
    assert (atypical["subject"], atypical["strident.z"]) == ("Zoë 7", "-4.0")
    assert (inconclusive["screening.score"], inconclusive["reason_codes"]) == ("", "too_noisy")
    assert (alert["kind"], alert["urgent"]) == ("sudden_change", "true")
    assert "cannot rule out a stroke" in summary["limits"]


@given(st.text('=+-@;,\t\r\n" a1', max_size=8), st.sampled_from(",;\t"))
def test_no_text_becomes_a_formula_whatever_the_spreadsheet_splits_at(text, separator):
    lines = "".join(csv_lines([made_up.alert(subject=text, episode=f"{text}=1")]))
    cells = [
        c for row in csv.reader(io.StringIO(lines, newline=""), delimiter=separator) for c in row
    ]
    assert not [cell for cell in cells if cell.lstrip(" ").startswith(tuple("=+-@"))]


def test_the_fhir_bundle_is_valid_and_says_what_was_found(stored, export):
    found = observations(export("fhir"))
    typical, atypical, inconclusive, alert, *takes, summary = found
    assert len(found) == len(stored) - 1  # without the test alert
    assert TYPICAL_CAVEAT in typical["valueCodeableConcept"]["text"]
    assert atypical["valueCodeableConcept"]["coding"] == [{"system": SYSTEM, "code": "atypical"}]
    assert atypical["subject"]["identifier"]["value"] == "Zoë 7"
    parts = {part["code"]["coding"][0]["code"]: part for part in atypical["component"]}
    assert parts["timing.articulation_rate"]["valueQuantity"]["value"] == 2.6
    assert parts["timing.articulation_rate"]["referenceRange"][0]["low"]["value"] == 3.5
    assert "Move closer" in inconclusive["dataAbsentReason"]["text"]
    assert "timing.articulation_rate" not in leaves(inconclusive)
    assert "repetition.rate" in leaves(takes[-1])
    assert alert["interpretation"][0]["coding"][0]["code"] == "AA"
    assert [member["identifier"] for member in summary["hasMember"]] == [
        take["identifier"][0] for take in takes
    ]


def test_each_observation_has_an_id_of_its_own_and_a_value_or_the_reason_for_none(stored, export):
    found = observations(export("fhir"))
    assert all(("dataAbsentReason" in one) != ("valueCodeableConcept" in one) for one in found)
    assert not [leaf for leaf in leaves(found) if leaf in (None, "", [], {})]
    assert len({one["id"] for one in found}) == len(found)
    assert "entry" not in json.loads(export("fhir", "--since", "2040-01-01"))


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('"status":"final",', "", "status is missing"),
        ('"status":"final"', '"status":"done"', "not one of"),
        ('"issued"', '"sent"', "unknown"),
        ('Z","valueCodeableConcept"', '","valueCodeableConcept"', "no instant"),
        ('"issued"', '"dataAbsentReason":{"text":"?"},"issued"', "obs-6"),
        ('"type":"collection"', '"type":"transaction"', "bdl-3"),
    ],
)
def test_the_validator_refuses_a_broken_bundle(right, wrong, cause):
    with pytest.raises(ValueError, match=cause):
        observations("".join(fhir_bundle([made_up.alert()])).replace(right, wrong))


def test_an_episode_is_one_resource_in_every_export(tmp_path, export):
    raised = made_up.alert(day=0, id="raised", results=("r1",))
    worse = made_up.alert(day=1, id="worse", results=("r2",), urgent=True)
    seen = replace(made_up.alert(day=2, id="seen", urgent=True), state="acknowledged")
    with Store(tmp_path / "state") as store:
        store.receive([raised])
        (before,) = observations(export("fhir"))
        store.receive([worse, seen, replace(raised, id="elsewhere", device="bed-9")])
    (after,) = observations(export("fhir", "--device-id", raised.device))
    assert (after["id"], after["identifier"]) == (before["id"], before["identifier"])
    assert after["effectiveDateTime"] == before["effectiveDateTime"] < after["issued"]
    assert "AA" in leaves(after) and "AA" not in leaves(before)
    assert "acknowledged" in leaves(after) and "open" not in leaves(after)
    assert {"r1", "r2"} <= set(leaves(after["derivedFrom"]))
    assert observations(export("fhir", "--since", seen.time.isoformat())) == [after]
    assert len({one["id"] for one in observations(export("fhir"))}) == 2


@pytest.mark.parametrize(
    ("options", "places"),
    [
        (["--subject", "Zoë 7"], [1]),
        (["--device-id", "bed-5"], [1]),
        (["--since", "2026-11-03T00:00Z", "--until", "2026-11-04T23:00Z"], [1, 2]),
        (["--subject", "p017", "--until", "2026-11-03T12:00+02:00"], [0]),
    ],
)
def test_filters(stored, export, options, places):
    ids = [decode(line).id for line in export("jsonl", *options).splitlines()]
    assert ids == [stored[place].id for place in places]


def test_a_day_is_taken_whole_in_local_time(stored, export):
    day = stored[1].time.astimezone().date().isoformat()
    assert decode(export("jsonl", "--since", day, "--until", day)) == stored[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--since", "01/02/2027"], "year first"),
        (["--since", "2027-02-02", "--until", "2027-02-01"], "later than"),
        (["--subject", "P017"], "nothing of the subject"),
        (["--device-id", "bed-9"], "nothing from the device"),
    ],
)
def test_a_mistake_is_named_and_not_an_empty_export(stored, export, options, cause):
    with pytest.raises(PhonoscopeError, match=cause):
        export("csv", *options)


def test_a_mistyped_state_directory_is_not_created(tmp_path, export):
    with pytest.raises(PhonoscopeError, match="nothing is stored"):
        export("csv")
    assert not (tmp_path / "state").exists()


def test_the_output_is_private_and_cannot_replace_the_store(stored, export, tmp_path):
    export("csv", "--output", str(tmp_path / "all.csv"))
    assert stat.S_IMODE((tmp_path / "all.csv").stat().st_mode) == 0o600
    assert (tmp_path / "all.csv").read_bytes().startswith(b"\xef\xbb\xbftype,")
    with pytest.raises(PhonoscopeError, match="state directory"):
        export("csv", "--output", str(tmp_path / "state" / "phonoscope.db"))


@pytest.mark.parametrize("write", [csv_lines, fhir_bundle])
def test_exports_stream(write):
    chunks = write(made_up.result(id=f"number-{index}") for index in count())
    next(chunks)
    assert "number-0" in next(chunks)


def test_every_unit_has_a_ucum_code():
    listed = (*result_measures.SPEECH, *result_measures.QUALITY)
    codes = {export_module._UCUM.get(measure.unit, measure.unit) for measure in listed}
    assert {re.sub(r"\{\w+\}", "1", code) for code in codes} <= {
        "1",
        "1/s",
        "/s",
        "s",
        "Hz",
        "dB",
        "%",
    }


def test_released_columns_keep_their_names_and_places():
    released = (Path(__file__).parents[1] / "released/columns.csv").read_text().strip()
    assert next(csv_lines([])).startswith(f"{released},")
    assert len(set(export_module.COLUMNS)) == len(export_module.COLUMNS)


def test_the_findings_reach_both_exports():
    messages = [
        made_up.with_findings(made_up.result("atypical")),
        made_up.vowel(),
        made_up.handed_over(made_up.exam()[-1]),
    ]
    reading, vowel, exam = csv.DictReader(csv_lines(messages))
    found = observations("".join(fhir_bundle(messages)))
    parts = {p["code"]["coding"][0]["code"]: p for one in found[::-1] for p in one["component"]}
    for row, code, text in (
        (reading, "prompt.unclear_words", "can't"),
        (reading, "prompt.missing_words", "teach"),
        (reading, "contrasts.lost", "voicing"),
        (reading, "subsystems.articulation", "outside"),
        (exam, "handover", messages[2].handover),
    ):
        assert row[code] == parts[code]["valueString"] == text
    for row, code in ((reading, "contrasts.voicing.d_prime"), (vowel, "voice.dysphonia")):
        assert float(row[code]) == parts[code]["valueQuantity"]["value"]
    assert exam["observations"] == "month: no_answer"
    assert "observation.no_answer" in leaves(parts["observation"])
    assert parts["last_known_well"]["valueDateTime"][:19] == exam["last_known_well"][:19]


def test_a_clear_vowel_is_not_exported_as_typical_speech():
    (row,) = csv.DictReader(csv_lines([made_up.vowel()]))
    assert (row["verdict_of"], row["limits"]) == ("voice", VOICE_CAVEAT)
    (found,) = observations("".join(fhir_bundle([made_up.vowel()])))
    assert found["valueCodeableConcept"]["coding"][0]["code"] == "voice.typical"
