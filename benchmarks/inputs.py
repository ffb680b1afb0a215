"""Real speech to time, from the LibriSpeech test speakers."""

from collections import Counter
from pathlib import Path

import numpy as np
import soundfile

from phonoscope.audio.files import read
from phonoscope.audio.manifest import Row, read_manifest
from phonoscope.core.arrays import Floats

RATE = 16000
_UTTERANCES = 100


def quiet(samples: int) -> Floats:
    """The hiss of a microphone in a quiet room."""
    return np.random.default_rng(0).normal(0, 3e-4, samples).astype(np.float32)


class Inputs:
    def __init__(self, data: Path, folder: Path, *, small: bool = False) -> None:
        self.data, self.folder, self._small = data, folder, small
        rows = read_manifest(data / "librispeech" / "manifest.csv")
        self._test = test = [row for row in rows if row.get("split") == "test"]
        chosen = test[:: len(test) // _UTTERANCES][:_UTTERANCES]
        self.utterances = [read(row.path, rate=RATE) for row in chosen]
        self.texts = [row.get("text") or "" for row in chosen]
        self.speech = np.concatenate(self.utterances)

    def scaled(self, size: int) -> int:
        return max(1, size // 10) if self._small else size

    def speaker(self, rank: int) -> list[tuple[Floats, str]]:
        """The sentences of the speaker who has most of them, or the next most, and so on."""
        name = Counter(row.get("speaker") for row in self._test).most_common()[rank][0]
        own = (row for row in self._test if row.get("speaker") == name)
        return [(read(row.path, rate=RATE), row.get("text") or "") for row in own]

    def italian(self, task: str) -> list[Row]:
        rows = read_manifest(self.data / "italian-parkinson" / "manifest.csv")
        return [row for row in rows if row.get("task") == task]

    def save(self, name: str, samples: Floats, *, times: int = 1) -> Path:
        """As 16-bit WAV, the one format that Phonet reads."""
        path = self.folder / f"{name}.wav"
        if not path.exists():
            container = "RF64" if times * len(samples) > 2**30 else "WAV"
            with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16", format=container) as file:
                for _ in range(times):
                    file.write(samples)
        return path

    def lasting(self, seconds: int) -> Path:
        """Up to ten minutes, or a whole number of ten minutes."""
        piece = np.resize(self.speech, min(seconds, 600) * RATE)
        return self.save(f"{seconds}s", piece, times=max(1, seconds // 600))

    def manifest(self, rows: int) -> Path:
        names = [self.save(f"utterance{n}", each).name for n, each in enumerate(self.utterances)]
        path = self.folder / "manifest.csv"
        path.write_text("\n".join(["path", *(names[n % len(names)] for n in range(rows))]))
        return path
