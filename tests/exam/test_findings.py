"""What takes add up to, from made-up results."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from phonoscope.exam import Step
from phonoscope.exam.findings import UNCONFIRMED, StepRecord, conclude, is_undecided
from phonoscope.exam.scoring import Attempt
from phonoscope.messages.result import Reason, Screening
from support import made_up

OUTCOMES = ("typical", "atypical", "borderline", "cannot_rule_out", "too_noisy", "two_voices")


def screening(outcome):
    verdict = outcome if outcome in ("typical", "atypical") else "inconclusive"
    code = {"typical": "within_norms", "atypical": "imprecise_articulation"}.get(outcome, outcome)
    return Screening(verdict=verdict, reasons=(Reason(code=code, text=outcome),))


def attempt(outcome):
    return Attempt(replace(made_up.result(), screening=screening(outcome)))


def record(*outcomes, name="talk", discarded=()):
    step = Step(id=name, task="free", instruction="Talk")
    return StepRecord(step, [*map(attempt, outcomes)], [*map(attempt, discarded)])


def codes(findings):
    return [reason.code for reason in findings.reasons]


def test_a_borderline_take_is_a_finding_and_one_that_cannot_rule_out_is_taken_again():
    assert not attempt("borderline").faults and attempt("cannot_rule_out").faults


def test_takes_that_are_too_little_alone_can_be_typical_together():
    records = [record("cannot_rule_out", "cannot_rule_out")]
    assert codes(conclude(records, None, screening("cannot_rule_out"))) == ["cannot_rule_out"]
    findings = conclude(records, None, screening("typical"))
    assert findings.verdict == "typical" and findings.steps[0].usable


def test_a_clear_retry_does_not_hide_what_both_takes_show_together():
    findings = conclude([record("cannot_rule_out", "typical")], None, screening("borderline"))
    assert (findings.verdict, codes(findings)) == ("inconclusive", ["borderline", "retried"])


def test_a_typical_take_clears_nobody_unless_all_the_speech_together_does():
    findings = conclude([record("typical")], None, screening("cannot_rule_out"))
    assert (findings.verdict, codes(findings)) == ("inconclusive", ["cannot_rule_out"])


def reserve(*outcomes):
    return [
        dataclasses.replace(record(outcome, name=f"more-{number}"), is_reserve=True)
        for number, outcome in enumerate(outcomes)
    ]


@given(
    st.sampled_from([*OUTCOMES, "accent_or_disorder"]),
    st.lists(st.sampled_from(OUTCOMES), max_size=3),
    st.sampled_from(OUTCOMES[:4]),
)
def test_further_sentences_outweigh_one_borderline_take_and_nothing_worse(first, more, together):
    findings = conclude([record(first), *reserve(*more)], None, screening(together))
    takes = [first, *more]
    # The next sentence makes up for an unusable one in reserve.
    ends = {first, *more[-1:]} - {"typical", "cannot_rule_out", "borderline"}
    is_cleared = together == "typical" and not ends and "atypical" not in takes
    if "borderline" in takes:
        others = sum(outcome in ("typical", "cannot_rule_out") for outcome in more)
        is_cleared &= takes.count("borderline") == 1 and others >= 2
    assert (findings.verdict == "typical") == is_cleared
    assert (findings.verdict == "atypical") == ("atypical" in (*takes, together))
    if is_cleared and "borderline" in takes:
        assert "just outside the healthy range" in findings.reasons[1].text


def test_no_later_sentence_makes_up_for_one_that_the_examiner_said():
    records = [record("typical"), *reserve("voice_in_doubt", "typical")]
    findings = conclude(records, None, screening("typical"))
    assert (findings.verdict, codes(findings)) == ("inconclusive", ["voice_in_doubt"])


@pytest.mark.parametrize(
    ("outcome", "together", "is_open"),
    [
        ("typical", "typical", False),
        ("typical", "cannot_rule_out", True),
        ("cannot_rule_out", "cannot_rule_out", True),
        ("borderline", "borderline", True),
        ("atypical", "atypical", False),
        ("no_response", None, False),
        ("too_noisy", None, False),
    ],
)
def test_more_speech_is_asked_for_only_where_it_can_decide(outcome, together, is_open):
    assert is_undecided([record(outcome)], None, together and screening(together), []) == is_open


def test_a_discarded_finding_is_told_and_prevents_typical():
    findings = conclude([record("typical", discarded=["atypical"])], None, None)
    assert findings.verdict == "inconclusive"
    assert "outside the healthy range" in findings.reasons[0].text


@pytest.mark.parametrize(
    ("verdict", "code"), [("typical", "clear_voice"), ("atypical", "hoarse_voice")]
)
def test_a_vowels_verdict_neither_clears_nor_flags_the_speech(verdict, code):
    voice = Screening(verdict=verdict, reasons=(Reason(code=code, text=""),))
    take = Attempt(replace(made_up.result(), task="vowel", screening=voice))
    vowel = StepRecord(Step(id="aah", task="vowel", instruction="Hold"), [take])
    assert conclude([vowel], None, None).verdict == "inconclusive"
    findings = conclude([vowel, record("typical")], None, None)
    assert findings.verdict == "typical" and ("hoarse_voice" in codes(findings)) == (
        verdict == "atypical"
    )


@given(
    st.lists(st.sampled_from(OUTCOMES), min_size=1, max_size=4),
    st.sampled_from([None, *OUTCOMES[:4]]),
    st.booleans(),
)
def test_nothing_hides_a_finding_and_no_doubt_leaves_typical(outcomes, together, is_doubted):
    records = [record(outcome, name=str(number)) for number, outcome in enumerate(outcomes)]
    findings = conclude(
        records, UNCONFIRMED if is_doubted else None, together and screening(together)
    )
    everything = {*outcomes, together}
    assert (findings.verdict == "atypical") == ("atypical" in everything)
    if "borderline" in everything and findings.verdict != "atypical":
        assert findings.verdict == "inconclusive" and "borderline" in codes(findings)
    if is_doubted or "two_voices" in outcomes:
        assert "typical" not in {findings.verdict, *(step.verdict for step in findings.steps)}
