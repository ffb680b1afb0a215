import itertools
import os
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from phonoscope.audio.devices import BLOCK_S, DOZE_BLOCKS, Device, choose_device
from phonoscope.audio.microphone import Microphone
from phonoscope.audio.speaker import Speaker
from phonoscope.config import AudioConfig
from phonoscope.core import PhonoscopeError
from support.microphones import RATE, no_devices, room, wait_until

TONE = 0.3 * np.sin(2 * np.pi * 1000 * np.arange(60 * RATE) / RATE)


def hear(microphone, wanted=lambda block: True):
    return wait_until(lambda: (block := microphone.read(1)) and wanted(block) and block, 60)


def is_tone(block, hz=1000):
    if len(block.samples) < 1000 or block.samples.std() < 0.2:
        return False
    peak = np.abs(np.fft.rfft(block.samples)).argmax() * RATE / len(block.samples)
    return abs(peak - hz) < 20


def fault_of(microphone):
    return wait_until(lambda: (microphone.read(0.1), microphone.status.fault)[1])


def test_a_stereo_microphone_that_refuses_16_khz_is_converted(room, tmp_path):
    tone = 0.3 * np.sin(2 * np.pi * 1000 * np.arange(10 * 48_000) / 48_000)
    np.outer(tone, [0, 1]).astype("<f4").tofile(tmp_path / "tone.raw")
    # With no converter, a plug takes only its own rate. Only its second channel has sound.
    room.list_devices(
        extra=f"""
        pcm.default {{
            type plug
            rate_converter none
            slave {{ rate 48000 format FLOAT_LE channels 2 }}
            slave.pcm {{
                type file slave.pcm.type null format raw
                file "{os.devnull}" infile "{tmp_path}/tone.raw"
            }}
        }}"""
    )
    probe = "import sounddevice; sounddevice.InputStream(samplerate=16000, channels=1)"
    refusal = subprocess.run([sys.executable, "-c", probe], capture_output=True).stderr
    assert b"PortAudioError" in refusal
    with Microphone(AudioConfig()) as microphone:
        hear(microphone, is_tone)
        assert sum(len(hear(microphone).samples) for _ in range(4)) == pytest.approx(RATE, rel=0.1)


@pytest.mark.parametrize("gains", [(0, 1), (1, -1)], ids=["dead", "inverted"])
def test_a_dead_or_inverted_channel_does_not_hide_the_sound(room, gains):
    room.play(np.outer(TONE, gains))
    with Microphone(AudioConfig()) as microphone:
        assert hear(microphone, is_tone)


def test_one_channel_can_be_chosen(room):
    room.play(np.stack([TONE, np.repeat(TONE, 2)[: len(TONE)]], axis=1))
    with Microphone(AudioConfig(channel=2)) as microphone:
        assert hear(microphone, lambda block: is_tone(block, 500))


@pytest.mark.parametrize(("fail", "mend"), [("unplug", "plug_in"), ("freeze", "thaw")])
def test_a_lost_microphone_is_reported_within_5_s_and_resumes(room, capfd, fail, mend):
    with Microphone(AudioConfig()) as microphone:
        hear(microphone)
        getattr(room, fail)()
        while microphone.read(0.5):
            pass
        microphone.read(4.5)  # with the wait above, 5 s without sound
        assert microphone.status.fault.code in ("stalled", "not_found")
        getattr(room, mend)()
        room.play(TONE)
        assert hear(microphone).lost_s > 4
        hear(microphone, is_tone)
        assert microphone.status.fault is None
        assert microphone.status.lost_s > 4
    assert capfd.readouterr().err == ""


def test_a_microphone_plugged_in_later_is_found_by_name_whatever_its_card_number(room):
    room.list_devices("default", "Webcam")
    room.play(TONE)
    with Microphone(AudioConfig(microphone="USB Mic (hw:1,0)")) as microphone:
        assert microphone.status.fault.code == "not_found"
        assert "'Webcam'" in microphone.status.fault.text
        assert microphone.read(0.1) is None
        room.list_devices("default", "Webcam", "USB Mic")
        hear(microphone, is_tone)
        assert microphone.status.name == "USB Mic"


def test_a_name_must_pick_one_device():
    names = ["USB Mic", "USB Mic 2", "Array"]
    devices = [Device(n, name, "input", 1, 48e3, name == "Array") for n, name in enumerate(names)]
    assert choose_device(devices, None, "input").name == "Array"
    assert choose_device(devices, "usb mic", "input").name == "USB Mic"
    with pytest.raises(PhonoscopeError, match="more than one microphone"):
        choose_device(devices, "usb", "input")


def test_zeros_are_a_fault_and_a_quiet_room_is_not(room):
    with Microphone(AudioConfig()) as microphone:
        assert fault_of(microphone).code == "silent"
        room.hiss(level=5e-5)
        hear(microphone, lambda block: block.samples.any())
        assert microphone.status.fault is None


def test_a_chosen_channel_that_is_dead_is_a_fault(room):
    room.play(np.outer(TONE, [1, 0]))
    with Microphone(AudioConfig(channel=2)) as microphone:
        assert fault_of(microphone).code == "silent"


def test_when_analysis_falls_behind_the_gap_is_counted_and_blocks_keep_their_time(room):
    room.hiss()
    with Microphone(AudioConfig(backlog_s=1)) as microphone:
        blocks = [hear(microphone)]
        time.sleep(6)  # the fault itself: nothing reads
        resumed = datetime.now(UTC)
        assert microphone.status.fault is None
        hear(microphone, lambda block: blocks.append(block) or block.time > resumed)
    heard_s = sum(len(block.samples) for block in blocks[:-1]) / RATE
    lost_s = sum(block.lost_s for block in blocks)
    assert (resumed - blocks[1].time).total_seconds() > 5
    assert lost_s > 2
    span_s = (blocks[-1].time - blocks[0].time).total_seconds()
    assert heard_s + lost_s == pytest.approx(span_s, abs=1)


def test_waiting_blocks_are_joined_but_never_across_a_gap(room):
    room.play(TONE)
    with Microphone(AudioConfig(backlog_s=1)) as microphone:
        hear(microphone, is_tone)
        time.sleep(5)  # long enough to lose some
        blocks = [microphone.read(3, joined=True) for _ in range(16)]
    assert len(blocks[0].samples) >= RATE and blocks[0].lost_s == 0
    assert is_tone(blocks[0]) and sum(block.lost_s for block in blocks) > 1
    for block, after in itertools.pairwise(blocks):
        end_s = block.monotonic_s + len(block.samples) / RATE
        assert end_s + after.lost_s == pytest.approx(after.monotonic_s, abs=0.5)


def test_closing_releases_the_device_and_opening_hears_again(room):
    room.play(TONE)
    microphone = Microphone(AudioConfig())
    for _ in range(2):
        with microphone:
            assert hear(microphone).lost_s == 0
            assert room.listeners() == 1
        wait_until(lambda: room.listeners() == 0)
        assert microphone.read(0) is None
        assert not microphone.status.is_open


def test_the_device_is_released_when_the_agent_is_killed(room):
    code = (
        "import time; from phonoscope.audio.microphone import *;"
        "Microphone(AudioConfig()).open(); print(flush=True); time.sleep(99)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as agent:
        agent.stdout.readline()
        listeners = room.listeners()
        agent.kill()
    assert listeners == 1
    wait_until(lambda: room.listeners() == 0)


def test_the_speaker_is_heard_unless_that_is_discarded(room):
    speaker = Speaker(AudioConfig())
    with Microphone(AudioConfig()) as microphone:
        assert speaker.tones([1000], each_s=0.8)
        hear(microphone, is_tone)
        assert speaker.speak("--help")
        microphone.discard()
        block = hear(microphone)
        assert (block.samples.std(), block.lost_s) == (pytest.approx(0, abs=0.01), 0)


def test_the_speaker_can_be_cut_short(room):
    speaker, cancel = Speaker(AudioConfig()), threading.Event()
    threading.Timer(0.5, cancel.set).start()
    assert not speaker.play(TONE, RATE, cancel=cancel)
    assert speaker.fault is None


def test_a_speaker_that_fails_is_reported_once_and_not_raised(room, monkeypatch, caplog):
    speaker = Speaker(AudioConfig(speaker="absent"))
    assert not speaker.tones()
    assert not speaker.tones()
    assert caplog.text.count("no speaker is named 'absent'") == 1
    monkeypatch.setenv("PATH", os.devnull)
    assert not speaker.speak("Hello")
    assert "apt install espeak-ng" in speaker.fault


@pytest.mark.parametrize("text", ["pcm.default {", ""], ids=["an error", "a crash"])
def test_broken_alsa_settings_are_named_and_mending_them_is_enough(room, text):
    room.list_devices(extra=text)
    with Microphone(AudioConfig()) as microphone:
        assert "asound.conf" in microphone.status.fault.text
        room.list_devices("default")
        assert hear(microphone)


def test_a_missing_portaudio_says_how_to_install_it(no_devices, tmp_path, monkeypatch):
    hide = "import ctypes.util; ctypes.util.find_library = lambda name: None"
    (tmp_path / "sitecustomize.py").write_text(hide)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(PhonoscopeError, match="apt install libportaudio2"):
        Microphone(AudioConfig()).open()
    done = subprocess.run([sys.executable, "-m", "phonoscope", "devices"], capture_output=True)
    assert done.returncode == 1
    assert done.stderr.count(b"\n") == 1
    assert b"apt install libportaudio2" in done.stderr


def test_devices_lists_names_that_can_be_pasted_into_the_settings(room):
    room.list_devices("default", "USB Mic")
    done = subprocess.run([sys.executable, "-m", "phonoscope", "devices"], capture_output=True)
    assert done.returncode == 0
    assert b"'USB Mic'" in done.stdout


def test_a_dozing_reader_gets_blocks_together_and_loses_nothing_on_waking(room):
    room.hiss()
    with Microphone(AudioConfig()) as microphone:
        dozed = [microphone.read(10, joined=True) for _ in range(6)]
        woken = [microphone.read(10) for _ in range(DOZE_BLOCKS + 2)]
    assert max(len(block.samples) for block in dozed[2:]) >= (DOZE_BLOCKS - 1) * BLOCK_S * RATE
    assert max(len(block.samples) for block in woken) < 2 * BLOCK_S * RATE
    for block, after in itertools.pairwise(dozed + woken):
        end_s = block.monotonic_s + len(block.samples) / RATE
        assert end_s + after.lost_s == pytest.approx(after.monotonic_s, abs=0.5)
