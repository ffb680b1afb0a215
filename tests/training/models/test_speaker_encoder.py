import numpy as np
import soundfile
import soxr

from phonoscope.audio.files import read
from phonoscope.models.speaker_encoder import SPEAKERS, read_speaker_encoder
from phonoscope_training.corpora.roles import assign_roles
from phonoscope_training.models.voiceprint import material, train
from phonoscope_training.models.voiceprint.voices import whole_segment
from phonoscope_training.workspace import Workspace
from support.cohorts import cohort, write_table
from support.data import CLEAR
from support.voices import RATE, man


def test_a_few_speakers_leave_the_shipped_encoder_in_use(tmp_path):
    roles = assign_roles([cohort(tmp_path / "data", controls=6, seconds=1)])
    train.train_voiceprint(roles, Workspace(tmp_path / "work"), tmp_path)
    assert not (tmp_path / SPEAKERS).exists()


def test_a_short_run_gives_a_quantized_encoder_that_tells_voices_apart(tmp_path, monkeypatch):
    woman, rows = read(CLEAR, rate=RATE), []
    for speaker in range(8):
        said = soxr.resample((woman, man())[speaker % 2], RATE * (0.9 + 0.03 * speaker), RATE)
        for sitting, part in enumerate(np.array_split(said, 2)):
            soundfile.write(tmp_path / f"{speaker}-{sitting}-0.wav", part, RATE)
            rows.append({"path": f"{speaker}-{sitting}-0.wav", "speaker": speaker})
    roles = assign_roles([write_table(tmp_path / "manifest.csv", rows)])
    for name, value in (("FEWEST_SPEAKERS", 8), ("_HELD_WITH_SITTINGS", 4), ("_ROOMS", 1)):
        monkeypatch.setattr(train, name, value)
    monkeypatch.setattr(material, "_FEWEST_CLIPS", 4)
    monkeypatch.setattr(train, "_STEPS_A_ROUND", 30)
    work = Workspace(tmp_path / "work")
    train.train_voiceprint(roles, work, tmp_path, steps=60)
    assert work.load("speaker-encoder")[0] == 60  # where a stopped run would go on

    encoder = read_speaker_encoder(tmp_path / SPEAKERS)
    known, same, other = (
        encoder.track(whole_segment(samples)).embedding()
        for samples in (woman[: 5 * RATE], woman[5 * RATE :], man())
    )
    assert encoder.similarity(known, same, "another_day") > 0
    assert encoder.similarity(known, other, "another_day") < 0
