"""The same speech, however it was saved, through the shipped models."""

import numpy as np
import pytest
import soundfile
import soxr

from phonoscope.audio.files import read
from support.data import CLEAR, SLURRED
from support.recordings import encode

RATE = 16_000


def saved(name, rate=RATE, gains=(1,), **options):
    def save(folder, samples):
        frames = np.outer(soxr.resample(samples, RATE, rate), gains)
        soundfile.write(folder / name, frames, rate, **options)
        return folder / name

    return save


def from_phone(folder, samples):
    return encode(folder / "a.m4a", soxr.resample(samples, RATE, 44_100), 44_100, codec="aac")


WAYS = {
    "192 kHz": saved("a.wav", 192_000, subtype="PCM_24", format="WAVEX"),
    "mp3": saved("a.mp3", 22_050),
    "vorbis": saved("a.ogg"),
    "sphere": saved("a.sph", format="NIST"),
    "inverted": saved("a.flac", 48_000, gains=(1, -1)),
    "dead": saved("a.wav", gains=(0, 1)),
    "30 dB quieter": saved("a.wav", gains=(0.03,)),
    "60 dB quieter": saved("a.wav", gains=(0.001,), subtype="FLOAT"),
    "m4a": from_phone,
    "8 kHz": saved("a.wav", 8000),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("original", [CLEAR, SLURRED], ids=["clear", "slurred"])
def test_the_same_speech_gives_the_same_verdict(analyzer, tmp_path, original, way):
    expected = analyzer.analyze_file(original).screening.verdict
    assert expected != "inconclusive"
    found = analyzer.analyze_file(WAYS[way](tmp_path, read(original, rate=RATE))).screening
    too_narrow = way == "8 kHz" and "narrow_band" in [reason.code for reason in found.reasons]
    assert found.verdict == ("inconclusive" if too_narrow else expected)
