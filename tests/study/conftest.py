import pytest
import soundfile

from support.data import CLEAR, SLURRED


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with 4 s of each sample."""
    for path, name in ((CLEAR, "clear.wav"), (SLURRED, "slurred.wav")):
        soundfile.write(tmp_path / name, *soundfile.read(path, frames=4 * 16_000))
    monkeypatch.chdir(tmp_path)
    return tmp_path
