from itertools import pairwise
from math import inf

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from phonoscope.audio.excerpt import Interval, Splice, cut, overlap
from phonoscope.audio.files import read, read_blocks
from phonoscope.audio.manifest import read_manifest, read_sheet
from phonoscope.audio.mono import ArrayTrack
from phonoscope.core import PhonoscopeError
from support.recordings import encode, voice

RATE = 16_000
CODECS = {"wav": "pcm_s16le", "flac": "flac", "mp3": "libmp3lame", "m4a": "aac", "opus": "libopus"}
interval_lists = st.lists(st.integers(0, 100), min_size=2, max_size=10, unique=True).map(
    lambda edges: [Interval(a / 10, b / 10) for a, b in list(pairwise(sorted(edges)))[::2]]
)


def heard(path, *intervals, channel=None):
    chosen = [Interval(*each) for each in intervals]
    return np.concatenate(list(read_blocks(path, rate=RATE, intervals=chosen, channel=channel)))


@pytest.fixture(scope="module", params=CODECS)
def swelling(request, tmp_path_factory):
    """No two of its 20 seconds are alike."""
    path = tmp_path_factory.mktemp("swelling") / f"a.{request.param}"
    samples = voice(20) * np.linspace(0.2, 1, 20 * RATE)
    return encode(path, samples, RATE, codec=CODECS[request.param], bit_rate=48_000)


def test_stretches_are_the_same_samples_as_in_the_whole_file(swelling):
    whole = read(swelling, rate=RATE)
    expected = np.r_[whole[RATE // 2 : RATE], whole[round(15.3 * RATE) : 17 * RATE]]
    found = heard(swelling, (0.5, 1), (15.3, 17))
    assert len(found) == len(expected)
    assert np.std(found - expected) < 0.05 * np.std(expected)


@pytest.mark.parametrize("interval", [(19, 21), (20.2, inf), (1e300, inf)])
def test_a_stretch_past_the_end_is_refused_with_the_length(swelling, interval):
    with pytest.raises(PhonoscopeError, match=r"past the end of the recording, at 20\.\d\d s"):
        heard(swelling, interval)


@pytest.mark.parametrize("container", ["flac", "matroska"])
def test_what_lies_before_a_stretch_is_not_decoded(tmp_path, container):
    path = encode(tmp_path / "a", voice(60), RATE, codec="flac", container=container)
    content = bytearray(path.read_bytes())
    content[len(content) // 5 : len(content) // 5 + 20_000] = b"\x55" * 20_000
    path.write_bytes(content)
    try:
        decoded = len(read(path, rate=RATE))
    except PhonoscopeError:
        decoded = 0
    assert decoded < 60 * RATE
    assert np.std(heard(path, (50, 52)) - voice(60)[50 * RATE : 52 * RATE]) < 0.002


def test_a_channel_is_read_alone_and_a_missing_one_is_refused(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, np.stack([voice(1), 0.01 * voice(1)[::-1]], axis=1), RATE, "FLOAT")
    np.testing.assert_allclose(heard(path, channel=2), 0.01 * voice(1)[::-1], atol=2e-5)
    with pytest.raises(PhonoscopeError, match="no channel 3: the recording has 2"):
        heard(path, channel=3)


@given(interval_lists, st.floats(0.05, 3), st.floats(0, 0.999))
def test_a_time_in_what_was_heard_maps_to_the_sample_that_was_heard(intervals, block_s, share):
    clock = np.arange(10 * 4000) / 4000
    chunks = cut(ArrayTrack(clock, 4000, block_s), intervals)
    joined = np.concatenate([chunk.frames[:, 0] for chunk in chunks])
    assert len(joined) == round(4000 * sum(end - start for start, end in intervals))
    index, splice = int(share * len(joined)), Splice(intervals)
    at_s = (index + 0.5) / 4000
    assert splice.pieces(at_s, at_s)[0].start_s == pytest.approx(joined[index], abs=1e-3)
    assert splice.pieces(0, len(joined) / 4000) == intervals


@given(interval_lists, interval_lists)
def test_an_overlap_is_the_time_in_both(some, others):
    def ticks(intervals):
        return {t for start, end in intervals for t in range(round(10 * start), round(10 * end))}

    assert ticks(overlap(some, others)) == ticks(some) & ticks(others)


def excerpts(folder, text):
    (folder / "m.csv").write_text(text)
    return [row.excerpt for row in read_sheet(folder / "m.csv").rows]


@pytest.mark.parametrize(
    "typed",
    [
        *("65.5", '"65,5"', "65.500", "6.55e+01", "65.5 s", "65.5sec", "65500 ms", "1:05.5"),
        *("01:05.50", "0:01:05.5", '"00:01:05,500"', "1m5.5s", "1 min 5.5 s"),
    ],
)
def test_a_time_is_read_as_people_type_it(tmp_path, typed):
    assert excerpts(tmp_path, f"path,start\na.wav,{typed}\n")[0].start_s == 65.5


@pytest.mark.parametrize(
    "text",
    [
        "path,start,end,channel\na,1.25,1234.5,2",
        "path;Start;End;Channel\na;1,250;1.234,5;right",
        'path,start (s),End time,channel\na,1.25,"1,234.5",2.0',
        "path\tBegin Time\tend_ms\tchannel\na\t1,25\t1234500\tR",
        "path,onset,offset,channel\na,1.25,20:34.5,ch2",
    ],
)
def test_columns_are_read_under_their_usual_names_and_locales(tmp_path, text):
    (excerpt,) = excerpts(tmp_path, text)
    assert (excerpt.start_s, excerpt.end_s, excerpt.channel) == (1.25, 1234.5, 2)


def test_missing_values_and_the_onset_of_a_disease_limit_nothing(tmp_path):
    (tmp_path / "m.csv").write_text("path,start,end,channel,onset\na,NA,NaN,,2019\nb,0,,NA,2020\n")
    assert len(read_manifest(tmp_path / "m.csv")) == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('path,start\na,"1,234"', "'1,234' could be 1234 or 1.2340"),
        ("path;start;end\na;0,5;1.234", "'1.234' could be"),
        ("path,start\na,2026-03-01", "rename"),
        ("path,start\na,-1", "not a time"),
        ("path,start\na,1:75", "not a time"),
        ("path,start\na,1.2.3", "not a time"),
        ("path,start,end\na,10,5", "not after the start"),
        ("path,end\na,0", "not after the start"),
        ("path,start,duration\na,10,5", "add an 'end' column"),
        ("path,channel\na,0", "the first, or left, is 1"),
        ("path,channel\na,phone", "'phone' is not a number"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_line(tmp_path, text, cause):
    with pytest.raises(PhonoscopeError, match=f"line 2: .*{cause}"):
        excerpts(tmp_path, text)


@pytest.mark.parametrize("column", ["start", "end", "channel", "tier"])
def test_a_command_that_reads_whole_files_refuses_the_column_by_name(tmp_path, column):
    (tmp_path / "m.csv").write_text(f"path,{column}\na.wav,\nb.wav,2\n")
    with pytest.raises(PhonoscopeError, match=f"line 3: .*cannot follow '{column}'"):
        read_manifest(tmp_path / "m.csv")
