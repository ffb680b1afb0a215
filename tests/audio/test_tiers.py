import pytest
from parselmouth.praat import call
from pympi.Elan import Eaf

from phonoscope.audio.excerpt import Excerpt
from phonoscope.audio.tiers import choose_intervals
from phonoscope.core import PhonoscopeError

MARKS = [(1, 2, "story"), (2, 3.5, "Story"), (6, 8, "ça va")]
RTTM = "".join(f"SPEAKER a 1 {a} {b - a} <NA> <NA> Zoë <NA> <NA>\n" for a, b, _ in MARKS)


def textgrid(folder, command="Save as text file"):
    """As Praat itself writes it, which is UTF-16 with these letters."""
    grid = call("Create TextGrid", 0, 10, "doctor Zoë bell", "bell")
    for edge in (1, 2, 3.5, 6, 8):
        call(grid, "Insert boundary", 2, edge)
    for number, (_, _, label) in zip((2, 3, 5), MARKS, strict=True):
        call(grid, "Set interval text", 2, number, label)
    call(grid, command, str(folder / "a.TextGrid"))
    return folder / "a.TextGrid"


def elan(folder, origin_ms=0):
    document = Eaf()
    document.add_linked_file("file:///a.wav", time_origin=origin_ms or None)
    document.add_tier("Zoë")
    for start, end, label in reversed(MARKS):
        document.add_annotation("Zoë", *(int(t * 1000) - origin_ms for t in (start, end)), label)
    document.to_file(str(folder / "a.eaf"))


def rttm(folder, text=RTTM):
    (folder / "a.rttm").write_text(text, "utf-8")


WRITERS = {
    "TextGrid": textgrid,
    "short TextGrid": lambda folder: textgrid(folder, "Save as short text file"),
    "ELAN": elan,
    "ELAN with an offset": lambda folder: elan(folder, 500),
    "RTTM": rttm,
    "a corpus's RTTM": lambda folder: rttm(folder, "SPEAKER b 1 4 1 - - Zoë - -\n;; a\n" + RTTM),
}


def chosen(folder, **limits):
    return choose_intervals(folder / "a.wav", Excerpt(**({"tier": "zoë"} | limits)))


@pytest.mark.parametrize("kind", WRITERS)
def test_each_format_gives_the_same_intervals(tmp_path, kind):
    WRITERS[kind](tmp_path)
    assert chosen(tmp_path) == [(1, 3.5), (6, 8)]
    assert chosen(tmp_path, start_s=3, end_s=7) == [(3, 3.5), (6, 7)]


@pytest.mark.parametrize("write", [textgrid, elan])
def test_a_label_chooses_among_a_tiers_intervals(tmp_path, write):
    write(tmp_path)
    assert chosen(tmp_path, tier_label="story") == [(1, 3.5)]


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"tier": "bell"}, "no tier of intervals is named 'bell' .* only 'doctor', 'Zoë'"),
        ({"tier": "doctor"}, "no interval labelled"),
        ({"tier_label": "vowel"}, "no interval labelled 'vowel', only 'story'"),
        ({"start_s": 9}, "marks nothing between"),
        ({"tier": None, "tier_label": "story"}, "name the tier"),
    ],
)
def test_a_choice_of_nothing_is_never_the_whole_file(tmp_path, limits, cause):
    textgrid(tmp_path)
    with pytest.raises(PhonoscopeError, match=cause):
        chosen(tmp_path, **limits)


@pytest.mark.parametrize("command", ["Save as text file", "Save as short text file"])
def test_a_textgrid_that_is_cut_anywhere_is_refused_or_gives_the_whole_tier(tmp_path, command):
    lines = textgrid(tmp_path, command).read_text("utf-16").splitlines(keepends=True)
    found = set()
    for count in range(len(lines)):
        (tmp_path / "a.TextGrid").write_text("".join(lines[:count]), "utf-8")
        try:
            found.add(tuple(chosen(tmp_path)))
        except PhonoscopeError:
            found.add("refused")
    assert found == {"refused", ((1, 3.5), (6, 8))}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.rttm", RTTM, "no a.TextGrid, .eaf or .rttm is beside it"),
        ("a.rttm", RTTM.replace("1.5", "1,5"), "line 2"),
        ("a.rttm", RTTM.replace(" a ", " b ") + RTTM.replace(" a ", " c "), "only for 'b', 'c'"),
        ("a.eaf", "<ANNOTATION_DOCUMENT", "cannot be read as an ELAN file"),
        ("a.TextGrid", "notes", "cannot be read as a TextGrid"),
    ],
)
def test_a_missing_or_damaged_file_is_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text, "utf-8")
    with pytest.raises(PhonoscopeError, match=cause):
        chosen(tmp_path)


def test_two_files_with_the_tier_are_not_chosen_between(tmp_path):
    rttm(tmp_path)
    elan(tmp_path)
    with pytest.raises(PhonoscopeError, match="2 tiers are named"):
        chosen(tmp_path)
    assert chosen(tmp_path, tier_file=tmp_path / "a.eaf") == [(1, 3.5), (6, 8)]
