import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from phonoscope import service
from phonoscope.core.phonology import FEATURES
from phonoscope.device.mute import mute, unmute
from phonoscope.service import profile_stream
from phonoscope.service.profile_stream import ProfileStream, RecentShares
from phonoscope.store import Store
from support import agent
from support.broker import secure_broker
from support.data import CLEAR
from support.home import SUBJECT, empty_house, house, speech


def attach(house, live=None):
    """The stream, and the list of what it publishes."""
    sent = []
    stream = ProfileStream(
        house.analyzer,
        house.home,
        live,
        lambda publication: sent.append(json.loads(publication.payload)),
        state_dir=house.store.state_dir,
        device="d",
        subject=None,
    )
    house.home.on_turn = stream.hear
    return stream, sent


def seconds(utterances):
    return int(sum(each.evidence.speech_s for each in utterances))


@pytest.mark.parametrize("is_on", [False, True])
def test_it_is_off_by_default_and_otherwise_passes_the_shipped_acl_unstored(
    tmp_path, secure_broker, analyzer, is_on
):
    subscriber, mqtt = secure_broker.subscriber(), secure_broker.config(agent.DEVICE)
    config = agent.settings(tmp_path, mqtt=replace(mqtt, profile=True) if is_on else mqtt)
    results = []
    service.run(config, recording=CLEAR, show=results.append, analyzer=analyzer)
    subscriber.wait("availability", 2)
    profiles = subscriber.payloads("profile")
    assert len(profiles) == is_on * int(sum(result.speech_s for result in results))
    with Store(tmp_path) as store:
        assert store.count() == len(results)
    if is_on:
        assert {m.qos for m in subscriber.received if m.topic.endswith("profile")} == {0}
        assert profiles[0]["shares"] is None
        assert tuple(profiles[-1]["shares"]) == tuple(profiles[-1]["healthy"]) == FEATURES
        later = secure_broker.subscriber()
        later.wait("availability")
        assert not later.payloads("profile")


def test_with_someone_enrolled_only_their_voice_is_published(house, speech):
    _, sent = attach(house)
    house.hear(speech.visitor)
    assert not sent
    house.hear(speech.usual)
    assert [profile["subject"] for profile in sent] == [SUBJECT] * seconds(speech.usual)


def test_nothing_is_published_while_an_enrolment_is_awaited(empty_house, speech):
    empty_house.restart(require_enrolment=True)
    _, sent = attach(empty_house)
    empty_house.hear(speech.usual)
    assert not sent


@pytest.mark.parametrize("cause", [None, "mute", "erase", "exam"])
def test_it_goes_out_a_second_at_a_time_until_it_may_not(house, speech, monkeypatch, cause):
    clock, live = SimpleNamespace(monotonic=lambda: now), SimpleNamespace(state="listening")
    monkeypatch.setattr(profile_stream, "time", clock)
    stream, sent = attach(house, live)
    now = 100.0
    house.hear(speech.usual)
    now += 2
    stream.publish()
    assert len(sent) == 3
    if cause == "mute":
        mute(house.store.state_dir, "remote")
    elif cause == "erase":
        house.store.erase(SUBJECT)
        house.home.refresh()
    elif cause == "exam":
        live.state = "exam"
    stream.publish()
    unmute(house.store.state_dir, "remote")
    live.state, now = "listening", now + 60
    stream.publish()
    assert len(sent) == (3 if cause else seconds(speech.usual))


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 50))
def test_the_shares_follow_the_speech_however_it_is_cut(seed, pieces):
    rng = np.random.default_rng(seed)
    truth = rng.random(len(FEATURES))
    frames = (rng.random((6050, len(FEATURES))) < truth).astype(np.float32)
    recent = RecentShares(seed=seed)
    published = [each for piece in np.array_split(frames, pieces) for each in recent.add(piece)]
    assert len(published) == 60
    assert published[-1] == pytest.approx(truth, abs=0.11)  # four times its sampling error
    assert np.array_equal(published[-1], list(RecentShares(seed=seed).add(frames))[-1])


def test_no_word_moves_the_shares_by_more_than_chance_does():
    usual = (np.random.default_rng(0).random((4000, len(FEATURES))) < 0.3).astype(np.float32)
    with_word = usual.copy()
    with_word[3000:3040] = 1

    def run(frames, seed):
        return np.array(list(RecentShares(seed=seed).add(frames))[30:])

    by_word = np.mean([abs(run(with_word, seed) - run(usual, seed)).mean() for seed in range(10)])
    by_chance = np.mean(
        [abs(run(usual, seed + 10) - run(usual, seed)).mean() for seed in range(10)]
    )
    assert by_word < by_chance / 2
