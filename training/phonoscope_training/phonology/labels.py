"""Frame labels for the BiLSTM's training speech."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter1d

from phonoscope.analysis.alignment import align
from phonoscope.arrays import Floats, Ints
from phonoscope.phonology import SILENCE
from phonoscope.posteriors import Posteriors
from phonoscope.text.lexicon import pronounce_text
from phonoscope_training.corpora.alignments import HOP, force_align, given_intervals, to_frames
from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.progress import track
from phonoscope_training.workspace import Workspace

Labels = dict[Path, Ints]


def first_labels(recordings: Sequence[Recording], work: Workspace) -> Labels:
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


def relabel(
    recordings: Sequence[Recording],
    posteriors_of: Callable[[Floats], Posteriors],
    work: Workspace,
) -> Labels:
    """Labels from a partly trained BiLSTM, for the speech that its corpus gave none for.

    It aligns accented speech that PocketSphinx, a model of native speech, stumbles on. Where
    there is no text, its likeliest phones stand in: that adds voices and microphones.
    """
    labels = {}
    unlabelled = [each for each in recordings if given_intervals(each) is None]
    for recording in track(unlabelled, "Realigning"):
        posteriors = posteriors_of(work.audio(recording.path))
        if not recording.text:
            labels[recording.path] = uniform_filter1d(posteriors.phones, 3, axis=0).argmax(axis=1)
            continue
        words = [word.pronunciations for word in pronounce_text(recording.text)]
        if alignment := align(posteriors.phones, posteriors.speech, words):
            own = np.full(len(posteriors.phones), SILENCE, np.intp)
            for span in alignment.spans:
                own[span.start : span.stop] = span.phone
            labels[recording.path] = own
    return labels
