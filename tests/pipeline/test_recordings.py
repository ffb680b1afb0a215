import numpy as np
import pytest
import soundfile

from phonoscope import Excerpt, analyze_study
from phonoscope.audio.channels import TICK_S, own_channels
from phonoscope.audio.mono import ArrayTrack
from phonoscope.samples import TEXT
from support.data import CLEAR, SLURRED

RATE = 16_000
clear, slurred = (soundfile.read(path, dtype="float32")[0] for path in (CLEAR, SLURRED))


def hiss(count, seed=0):
    return 1e-4 * np.random.default_rng(seed).standard_normal(count, np.float32)


def saved(folder, samples, name="a.wav"):
    soundfile.write(folder / name, samples, RATE, "FLOAT")
    return folder / name


def times(result):
    explanation = result.explanation
    timed = [*result.prompt.words, explanation, *explanation.top, *explanation.phones]
    return np.array([(each.start_s, each.end_s) for each in timed])


def test_a_stretch_gives_the_result_of_a_cut_file_with_the_whole_files_times(analyzer, tmp_path):
    path = saved(tmp_path, np.r_[slurred[: 15 * RATE], clear])
    part = analyzer.analyze_file(path, text=TEXT, excerpt=Excerpt(start_s=15, end_s=27.5))
    alone = analyzer.analyze_file(CLEAR, text=TEXT)
    assert (part.screening, part.timing) == (alone.screening, alone.timing)
    np.testing.assert_allclose(times(part), times(alone) + 15, atol=1e-6)
    assert part.title == "a.wav, 15 to 27.19 s"


def test_a_tier_keeps_the_interviewer_out_of_the_result_and_its_times(analyzer, tmp_path):
    cut = 4 * RATE
    path = saved(tmp_path, np.r_[clear[:cut], slurred[:cut], clear[cut : 3 * cut], slurred[cut:]])
    lines = (f"SPEAKER a 1 {start} 4 <NA> <NA> patient <NA> <NA>\n" for start in (4, 16))
    (tmp_path / "a.rttm").write_text("".join(lines))
    (result,) = analyzer.analyze_voices(path, excerpt=Excerpt(tier="patient"))
    assert (result.screening.verdict, result.duration_s) == ("atypical", 8)
    assert [(each.start_s, each.end_s) for each in result.stretches] == [(4, 8), (16, 20)]
    assert len(result.turns) == 2
    assert result.unclear
    for span in (*result.turns, *result.unclear):
        assert 4 <= span.start_s < span.end_s <= 8 or 16 <= span.start_s < span.end_s <= 20


@pytest.fixture(scope="module")
def interview():
    """The patient's channel is 26 dB quieter, and overhears the interviewer."""
    asks, answers = np.r_[clear[: 6 * RATE], np.zeros(7 * RATE)], np.zeros(13 * RATE)
    answers[6 * RATE :] = slurred[: 7 * RATE]
    second = 0.05 * (answers + 0.1 * asks + hiss(len(asks), 1))
    return np.stack([asks + hiss(len(asks)), second], axis=1).astype(np.float32)


def test_a_quiet_patient_on_the_second_channel_is_not_mixed_away(analyzer, tmp_path, interview):
    assert analyzer.analyze_samples(interview[:, 0], RATE).screening.verdict == "typical"
    result = analyzer.analyze_samples(interview, RATE)
    assert (result.screening.verdict, result.channel) == ("atypical", 2)
    assert result.turns[0].start_s > 6
    assert "--channel" in result.screening.reasons[-1].text
    path = saved(tmp_path, interview)
    (pooled,) = analyze_study(path, by="speaker", subject="a", analyzer=analyzer)
    assert pooled["verdict"] == "atypical"
    (chosen,) = analyze_study(path, excerpt=Excerpt(channel=1), analyzer=analyzer)
    assert (chosen["verdict"], chosen["channel"]) == ("typical", 1)


def apart(*channels):
    return own_channels(ArrayTrack(np.stack(channels, axis=1), RATE, TICK_S).chunks(0))


def test_each_channel_loses_only_the_others_turn(interview):
    left, right = interview.T
    channels = apart(left, left / 2, right)
    (first,), (third,) = channels.pop(1, None) or channels.pop(2), channels.pop(3)
    assert not channels
    assert first.start_s == 0
    assert first.end_s == pytest.approx(6.2, abs=0.4)
    assert third == (pytest.approx(6.2, abs=0.4), np.inf)


def test_people_who_talk_at_once_are_told_apart_too():
    assert list(apart(clear, 0.03 * slurred[: len(clear)])) == [1, 2]


def test_one_speaker_on_two_channels_is_mixed():
    from scipy.signal import fftconvolve

    room = 1e3 * hiss(RATE // 2) * 10 ** -np.linspace(0, 3, RATE // 2)
    for other in (clear, -0.1 * clear, 0 * clear, fftconvolve(clear, room)[: len(clear)]):
        assert not apart(clear, other + hiss(len(clear)))
