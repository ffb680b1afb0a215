import json
import subprocess
import sys

import pytest

from phonoscope.samples import TEXT
from phonoscope.text.language import is_other_than_english
from support.data import CLEAR, SLURRED


@pytest.mark.parametrize("cell", ["Mandarin", "zh-CN", "fr_FR", "Nederlands", "中文"])
def test_another_first_language_is_recognised(cell):
    assert is_other_than_english(cell)


@pytest.mark.parametrize(
    "cell", [None, "", "-", "?", "N/A", "Not known", "EN", "en-GB", "English (UK)", "Hindi/English"]
)
def test_english_or_an_empty_answer_does_not_blunt_the_screen(cell):
    assert not is_other_than_english(cell)


def test_an_accent_lowers_three_weights_says_so_and_slurring_is_still_found(analyzer):
    native, accented = (
        analyzer.analyze_file(SLURRED, text=TEXT, first_language=first).screening
        for first in ("English", "Polish")
    )
    pairs = zip(native.contributions, accented.contributions, strict=True)
    lowered = {own.name for own, other in pairs if other.weight < own.weight}
    assert lowered == {"consonants", "precision", "timing"}
    assert accented.verdict == "atypical"
    assert accented.has_reason("accent_allowed") and not native.has_reason("accent_allowed")


@pytest.mark.parametrize("by", ["file", "speaker"])
def test_each_row_of_a_manifest_has_its_own_first_language(tmp_path, by):
    manifest = tmp_path / "manifest.csv"
    manifest.write_text(f"path,speaker,first_language\n{CLEAR},a,Polish\n{CLEAR},b,\n")
    command = [sys.executable, "-m", "phonoscope", "analyze", "--manifest", manifest, "--json"]
    lines = subprocess.check_output([*command, "--by", by], text=True).splitlines()
    reasons = [[r["code"] for r in json.loads(line)["screening"]["reasons"]] for line in lines]
    assert reasons == [["within_norms", "accent_allowed"], ["within_norms"]]
