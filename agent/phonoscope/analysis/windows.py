"""Which seconds of an utterance the CNN sees."""

import numpy as np

from phonoscope.arrays import Floats, Mask
from phonoscope.posteriors import FRAME_S

WINDOW_FRAMES = round(1 / FRAME_S)
_LEAST_SPEECH_FRAMES = 70


def speech_windows(speech: Mask) -> list[int]:
    """The first frames of seconds that start on speech, are mostly speech, and do not overlap."""
    total = np.concatenate([[0], np.cumsum(speech)])
    ahead = total[WINDOW_FRAMES:] - total[:-WINDOW_FRAMES]
    candidates = np.flatnonzero((ahead >= _LEAST_SPEECH_FRAMES) & speech[: len(ahead)])
    starts: list[int] = []
    index = 0
    while index < len(candidates):
        starts.append(int(candidates[index]))
        index = int(np.searchsorted(candidates, starts[-1] + WINDOW_FRAMES))
    return starts or [int(np.argmax(ahead)) if len(ahead) else 0]


def cut_seconds(samples: Floats, starts: list[int], rate: int) -> Floats:
    """(windows, rate), padded with zeros where the audio ends."""
    clips = np.zeros((len(starts), rate), np.float32)
    for clip, start in zip(clips, starts, strict=True):
        piece = samples[start * rate // WINDOW_FRAMES :][:rate]
        clip[: len(piece)] = piece
    return clips
