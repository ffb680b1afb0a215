"""Frame labels for the BiLSTM's training speech."""

from collections.abc import Sequence
from pathlib import Path

from phonoscope.arrays import Ints
from phonoscope_training.corpora.alignments import HOP, force_align, given_intervals, to_frames
from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.progress import track
from phonoscope_training.workspace import Workspace


def first_labels(recordings: Sequence[Recording], work: Workspace) -> dict[Path, Ints]:
    """The corpus's own alignment or else PocketSphinx's. Speech with neither is left out."""
    labels = {}
    for recording in track(recordings, "Phone labels"):
        samples = work.audio(recording.path)
        intervals = given_intervals(recording)
        if intervals is None and recording.text:
            intervals = force_align(samples, recording.text)
        if intervals:
            labels[recording.path] = to_frames(intervals, len(samples) // HOP)
    return labels
