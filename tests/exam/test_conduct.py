import numpy as np
import pytest
from msgspec.structs import replace

from phonoscope.audio.files import read
from phonoscope.exam import Protocol, Step, load_protocol, run_exam
from phonoscope.exam.takes import Take
from phonoscope.messages import Alert, ExamSummary
from phonoscope.messages.result import TYPICAL_CAVEAT, Result
from phonoscope.messages.takes import is_set_aside
from phonoscope.samples import TEXT
from support.data import CLEAR, SLURRED
from support.voices import (
    RATE,
    Script,
    join,
    pa_ta_ka,
    quiet,
    spoken,
    syllables,
    vowel,
    with_television,
)

STROKE = load_protocol("stroke")
STROKE = replace(STROKE, steps=STROKE.steps[:3])  # test_language.py has its questions
PASSAGE = Protocol(
    name="one", steps=(Step(id="read", task="reading", instruction="Read", text=TEXT),)
)
SENTENCE, WORDS = spoken("woman", "sentence"), spoken("woman", "words")
PA_TA_KA, SILENCE = pa_ta_ka(), quiet(3)
OTHER_WORDS = read(CLEAR, rate=RATE)[: 4 * RATE]


@pytest.fixture
def sit(analyzer):
    def sit(*events, protocol=STROKE, confirmed=True, **options):
        sit.script, sit.messages = Script(*events, confirmed=confirmed), []
        summary = run_exam(protocol, sit.script, analyzer, emit=sit.messages.append, **options)
        assert not sit.script.events
        return summary

    return sit


def codes(record):
    return [reason.code for reason in record.reasons]


def test_a_clear_speaker_is_typical_though_two_steps_have_no_norms(sit):
    summary = sit(SENTENCE, WORDS, PA_TA_KA, subject="p017")
    assert (summary.verdict, summary.urgent) == ("typical", False)
    assert TYPICAL_CAVEAT in summary.reasons[0].text
    assert set(STROKE.limits) < set(summary.limits)
    assert [type(message) for message in sit.messages] == [Result] * 3 + [ExamSummary]
    assert summary.results == tuple(result.id for result in sit.messages[:3])
    assert {(message.subject, message.exam) for message in sit.messages} == {("p017", summary.exam)}


def test_slurred_speech_is_atypical_even_if_the_exam_stops_there(sit):
    protocol = replace(PASSAGE, steps=(*PASSAGE.steps, STROKE.steps[2]))
    summary = sit(read(SLURRED, rate=RATE), "stop", protocol=protocol)
    assert summary.verdict == "atypical" and "interrupted" in codes(summary)
    alert = sit.messages[-1]
    assert isinstance(alert, Alert) and (alert.episode, alert.urgent) == (summary.exam, False)


def test_silence_is_urgent_after_one_retry_and_raises_an_alert(sit):
    summary = sit(SILENCE, SILENCE, SILENCE, SILENCE)
    assert (summary.verdict, summary.urgent, codes(summary)) == (
        "inconclusive",
        True,
        ["no_response"],
    )
    alert = sit.messages[-1]
    assert isinstance(alert, Alert) and alert.urgent and alert.results == summary.results


def test_an_answer_at_the_second_try_counts_and_is_noted(sit):
    summary = sit(SILENCE, SENTENCE, WORDS, PA_TA_KA)
    assert sit.script.retries == ["no_response"]
    assert (summary.verdict, summary.urgent) == ("typical", False)
    assert "retried" in codes(summary) and summary.steps[0].result == summary.results[1]


def test_the_wrong_words_are_urgent_twice_and_not_once(sit):
    assert not sit(OTHER_WORDS, SENTENCE, WORDS, PA_TA_KA).urgent
    summary = sit(OTHER_WORDS, OTHER_WORDS, WORDS, PA_TA_KA)
    assert summary.urgent and codes(summary)[0] == "wrong_words"


def test_speech_cut_short_by_the_beep_is_not_the_wrong_words(sit):
    early = Take(OTHER_WORDS, source="microphone", began_early=True)
    summary = sit(early, early, WORDS, PA_TA_KA)
    assert not summary.urgent and "too_early" in codes(summary)


def test_an_unusable_required_step_is_never_typical(sit):
    brief = join(0.3, vowel(0.3), 0.3)
    summary = sit(SENTENCE, WORDS, brief, brief)
    assert (summary.verdict, summary.urgent) == ("inconclusive", False)
    assert [step.usable for step in summary.steps] == [True, True, False]


SLOW_PA_TA_KA = syllables([0.5] * 10, hz=200)
UNEVEN_PA_TA_KA = syllables([0.17, 0.3, 0.2, 0.36, 0.16, 0.18] * 3, hz=200)


@pytest.mark.parametrize(
    ("poor", "sign"), [(SLOW_PA_TA_KA, "were slow"), (UNEVEN_PA_TA_KA, "were irregular")]
)
@pytest.mark.parametrize("second", ["the same", "skip"])
def test_a_slow_or_irregular_pa_ta_ka_is_never_typical(sit, poor, sign, second):
    summary = sit(SENTENCE, WORDS, poor, second if second == "skip" else poor)
    assert (summary.verdict, codes(summary)[0]) == ("inconclusive", "borderline")
    assert sign in summary.reasons[0].text and "may be slurred" in summary.handover


def test_the_better_of_two_tries_at_pa_ta_ka_counts_and_the_other_is_told(sit):
    summary = sit(SENTENCE, WORDS, SLOW_PA_TA_KA, PA_TA_KA)
    assert summary.verdict == "typical" and "were slow" in summary.reasons[1].text


def test_an_optional_step_may_go_unanswered(sit):
    steps = (STROKE.steps[0], replace(STROKE.steps[2], required=False))
    summary = sit(SENTENCE, SILENCE, SILENCE, protocol=replace(STROKE, steps=steps))
    assert (summary.verdict, summary.urgent) == ("typical", False)


def test_an_exam_with_no_norms_at_all_has_no_verdict(sit):
    summary = sit(PA_TA_KA, protocol=replace(STROKE, steps=STROKE.steps[2:], reserve=()))
    assert (summary.verdict, codes(summary)) == ("inconclusive", ["no_norms"])


@pytest.mark.parametrize(
    "take",
    [
        Take(np.zeros(RATE, np.float32), source="microphone", fault="it delivers only zeros"),
        Take(SENTENCE, source="microphone", lost_s=1.0),
    ],
)
def test_a_failed_microphone_is_not_a_silent_patient(sit, take):
    summary = sit(take, take)
    assert (summary.verdict, summary.urgent) == ("inconclusive", False)
    assert codes(summary) == ["microphone_failed", "interrupted"]


def test_an_examiner_before_a_silent_patient_is_urgent_and_no_step_is_typical(sit):
    summary = sit(spoken("man", "sentence"), SILENCE, SILENCE, SILENCE)
    assert summary.urgent and "voice_in_doubt" in codes(summary)
    assert {step.verdict for step in summary.steps} == {"inconclusive"} == {summary.verdict}


@pytest.mark.parametrize("pause_s", [0, 1.5])
@pytest.mark.parametrize("patient", ["repeats", "slurs", "manages a few words"])
def test_an_examiner_and_a_patient_in_one_take_are_doubted_and_never_typical(sit, patient, pause_s):
    held_out = pytest.importorskip("phonoscope_training.simulate.held_out")
    slurred = held_out.slur(SENTENCE, np.random.default_rng(0))
    replies = {"repeats": SENTENCE, "slurs": slurred, "manages a few words": slurred[: 2 * RATE]}
    sit(join(spoken("man", "sentence"), pause_s, replies[patient]), "stop")
    result = sit.messages[0]
    assert result.screening.is_outside_norms or (
        result.screening.verdict == "inconclusive" and result.profile is None
    )
    assert result.screening.has_reason("two_voices", "extra_speech") and is_set_aside(result)


def test_a_clear_take_with_a_voice_behind_it_is_taken_again(sit):
    summary = sit(with_television(SENTENCE), SENTENCE, WORDS, PA_TA_KA)
    assert sit.script.retries == ["background_speech"] and summary.verdict == "typical"
    assert sit.messages[0].screening.verdict == "inconclusive"


def test_two_voices_in_free_speech_are_inconclusive(sit):
    protocol = Protocol(name="talk", steps=(Step(id="talk", task="free", instruction="Talk"),))
    sit(join(OTHER_WORDS, 1.0, spoken("man", "words")), "stop", protocol=protocol)
    assert codes(sit.messages[0].screening) == ["two_voices"]


def test_an_examiner_in_one_step_is_given_away_by_the_voice_in_the_next(sit):
    summary = sit(SENTENCE, spoken("man", "words"), PA_TA_KA)
    assert summary.verdict != "typical" and "two_voices" in codes(summary)


def test_a_clear_sentence_before_slurred_words_in_a_like_voice_is_not_typical(sit):
    held_out = pytest.importorskip("phonoscope_training.simulate.held_out")
    summary = sit(SENTENCE, held_out.slur(WORDS, np.random.default_rng(0), 1.3), PA_TA_KA)
    assert summary.verdict == "atypical" and "voice_in_doubt" in codes(summary)
    assert summary.steps[0].verdict == "inconclusive"


def test_an_operator_who_does_not_vouch_for_the_voice_prevents_typical(sit):
    summary = sit(SENTENCE, WORDS, PA_TA_KA, confirmed=False)
    assert (summary.verdict, codes(summary)) == ("inconclusive", ["voice_in_doubt"])


def test_a_clear_speaker_who_says_half_of_the_words_gets_a_retry_and_no_finding(sit):
    summary = sit(SENTENCE, join(WORDS[: 4 * RATE], 1.0), WORDS, PA_TA_KA)
    assert sit.script.retries == ["text_mismatch"] and summary.verdict == "typical"


def test_a_discarded_take_is_not_stored_and_uses_no_retry(sit):
    summary = sit("discard", "discard", SENTENCE, WORDS, PA_TA_KA)
    assert summary.verdict == "typical" and len(summary.results) == 3


def test_going_back_takes_the_last_step_again_and_says_so(sit):
    summary = sit(spoken("man", "sentence"), "back", SENTENCE, WORDS, PA_TA_KA)
    assert summary.verdict == "typical" and "discarded" in codes(summary)
    assert summary.steps[0].result == summary.results[1]


@pytest.mark.parametrize("rest", [("stop",), ("skip", PA_TA_KA)])
def test_an_incomplete_exam_is_neither_typical_nor_urgent(sit, rest):
    summary = sit(SENTENCE, *rest)
    assert (summary.verdict, summary.urgent, codes(summary)) == (
        "inconclusive",
        False,
        ["interrupted"],
    )


def test_an_error_still_leaves_the_results_so_far_and_a_summary(sit):
    with pytest.raises(KeyboardInterrupt):
        sit(SENTENCE, KeyboardInterrupt())
    result, summary = sit.messages
    assert summary.results == (result.id,) and codes(summary) == ["interrupted"]


def test_nothing_of_one_patient_reaches_the_next(sit):
    first = sit(SENTENCE, WORDS, PA_TA_KA)
    alone = sit.messages[0].screening
    second = sit(spoken("man", "sentence"), SILENCE, "stop")
    third = sit(SENTENCE, WORDS, PA_TA_KA)
    assert len({first.subject, second.subject, third.subject}) == 3
    assert sit.messages[0].screening == alone and third.reasons == first.reasons


@pytest.mark.parametrize(
    ("events", "confirmed", "code"),
    [
        ((SENTENCE, WORDS, PA_TA_KA), False, "voice_in_doubt"),
        ((SENTENCE, SILENCE, SILENCE, SILENCE), True, "voice_in_doubt"),
        ((SENTENCE, "back", "stop"), True, "discarded"),
    ],
)
def test_a_take_that_does_not_count_is_never_published_as_typical(sit, events, confirmed, code):
    sit(*events, confirmed=confirmed)
    first = sit.messages[0].screening
    assert (sit.messages[0].step, first.verdict, codes(first)) == (
        "sentence",
        "inconclusive",
        [code],
    )


def test_a_finding_is_published_before_the_next_step_begins(sit):
    protocol = replace(STROKE, steps=(STROKE.steps[0], *PASSAGE.steps, STROKE.steps[2]))
    sit(SENTENCE, read(SLURRED, rate=RATE), PA_TA_KA, protocol=protocol)
    assert [each.step for each in sit.messages[:3]] == ["read", "sentence", "pa-ta-ka"]


EXAMINER = join(spoken("man", "words"), 0.5, spoken("man", "sentence"))
DEMONSTRATION = spoken("man", "sentence")


def overheard(before, samples):
    return Take(samples, source="microphone", before=[before])


def test_after_a_set_up_the_examiners_demonstration_is_left_out(sit):
    summary = sit(
        EXAMINER, join(DEMONSTRATION, 0.6, SENTENCE), WORDS, PA_TA_KA, set_up_examiner=True
    )
    assert (summary.verdict, codes(summary)) == ("typical", ["within_norms", "several_voices"])
    assert len(summary.results) == 3 and sit.messages[0].voice.f0_hz > 160


def test_the_examiner_is_learned_from_what_they_say_before_the_beep(sit):
    first = overheard(spoken("man", "words"), join(DEMONSTRATION, 0.6, SENTENCE))
    summary = sit(first, WORDS, PA_TA_KA)
    assert (summary.verdict, codes(summary)) == ("typical", ["within_norms", "several_voices"])


def test_an_examiner_who_answers_for_the_patient_gets_a_retry_and_no_typical(sit):
    words = spoken("man", "words")
    summary = sit(
        EXAMINER, DEMONSTRATION, DEMONSTRATION, words, words, PA_TA_KA, set_up_examiner=True
    )
    assert sit.script.retries == ["voice_in_doubt"] * 2 and summary.verdict == "inconclusive"
    assert all(each.profile is None for each in sit.messages[:-1])


def test_an_examiner_who_urges_a_silent_patient_on_does_not_hold_back_the_alert(sit):
    urging = spoken("man", "words")
    summary = sit(EXAMINER, urging, urging, "stop", set_up_examiner=True)
    assert summary.urgent and codes(summary)[0] == "no_response"


def test_a_set_up_without_speech_is_tried_twice_and_the_exam_goes_on(sit):
    summary = sit(SILENCE, SILENCE, SENTENCE, WORDS, PA_TA_KA, set_up_examiner=True)
    assert summary.verdict == "typical" and "not learned" in summary.limits[-1]
    assert len(summary.results) == 3


@pytest.mark.parametrize("doubt", ["another voice", "did the set-up", "spoke first", "too early"])
def test_no_doubt_hides_slurred_speech(sit, doubt):
    slurred = read(SLURRED, rate=RATE)
    events = {
        "another voice": [join(EXAMINER, 0.6, slurred)],
        "did the set-up": [slurred, slurred],
        "spoke first": [overheard(slurred, join(slurred, 0.6, DEMONSTRATION))],
        "too early": [Take(slurred[len(slurred) // 2 :], source="microphone", began_early=True)],
    }[doubt]
    summary = sit(*events, protocol=PASSAGE, set_up_examiner=doubt == "did the set-up")
    assert summary.verdict == sit.messages[0].screening.verdict == "atypical"
    assert is_set_aside(sit.messages[0]) or doubt == "too early"


def test_a_patient_who_did_the_set_up_is_not_cleared_by_the_examiners_demonstration(sit):
    slurred, clear = read(SLURRED, rate=RATE), spoken("man", "sentence")
    protocol = replace(STROKE, steps=STROKE.steps[:1])
    summary = sit(slurred, join(clear, 0.6, slurred), protocol=protocol, set_up_examiner=True)
    assert summary.verdict == "atypical" and is_set_aside(sit.messages[0])


def _with_reserve(sit, *events):
    """The first answer is too short to decide, and its retry is skipped."""
    talk, again = Step(id="talk", task="free", instruction="Talk"), PASSAGE.steps[0]
    protocol = Protocol(name="talk", steps=(talk,), reserve=(again, replace(again, id="spare")))
    sit.shown = []
    short = read(CLEAR, rate=RATE)[: 3 * RATE]
    return sit(short, "skip", *events, protocol=protocol, on_progress=sit.shown.append)


@pytest.mark.parametrize(("sample", "verdict"), [(CLEAR, "typical"), (SLURRED, "atypical")])
def test_an_undecided_exam_asks_for_more_speech_until_it_is_decided(sit, sample, verdict):
    summary = _with_reserve(sit, read(sample, rate=RATE))
    assert summary.verdict == verdict
    assert [step.step for step in summary.steps] == ["talk", "read"]
    assert [(each.step, each.steps) for each in (sit.shown[0], sit.shown[-1])] == [(1, 1), (2, 2)]


def test_an_examiner_who_gives_the_further_speech_clears_nobody(sit):
    talk = Step(id="talk", task="free", instruction="Talk")
    protocol = Protocol(name="talk", steps=(talk,), reserve=STROKE.steps[:1])
    short = read(CLEAR, rate=RATE)[: 3 * RATE]
    summary = sit(short, "skip", DEMONSTRATION, protocol=protocol)
    assert summary.verdict == "inconclusive"
    assert {"two_voices", "voice_in_doubt"} & set(codes(summary))


def test_two_short_answers_are_judged_together(sit):
    protocol = Protocol(name="talk", steps=(Step(id="talk", task="free", instruction="Talk"),))
    clear = read(CLEAR, rate=RATE)
    summary = sit(clear[: 3 * RATE], clear[3 * RATE : 6 * RATE], protocol=protocol)
    assert sit.script.retries == ["too_little_speech"]
    assert [each.screening.verdict for each in sit.messages[:2]] == ["inconclusive"] * 2
    assert summary.verdict == "typical" and "together" in summary.reasons[0].text


@pytest.mark.parametrize("seed", range(6))
def test_hiss_is_no_response_even_where_the_bilstm_hears_speech_in_it(sit, seed):
    hiss = quiet(1.5, 0.02, seed)
    summary = sit(hiss, hiss, protocol=PASSAGE)
    assert summary.urgent and codes(summary) == ["no_response"]
