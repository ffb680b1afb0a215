"""The speech that tests use."""

from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
DATA = REPOSITORY.parent / "shared" / "data"
SAMPLES = REPOSITORY / "agent" / "phonoscope" / "samples"
CLEAR = SAMPLES / "synthetic-clear.flac"
SLURRED = SAMPLES / "synthetic-slurred.flac"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the corpora are not in ../shared/data")
