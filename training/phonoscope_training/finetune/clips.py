"""The seconds that the agent would show its CNN, each with what was said when."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from phonoscope.core.arrays import Floats
from phonoscope.core.phonology import IS_VOWEL
from phonoscope.measures.utterance import Utterance
from phonoscope.models.bundle import CnnSpec
from phonoscope.models.cnn import WINDOW_FRAMES, cut_seconds, speech_windows, window_cepstra
from phonoscope.models.posteriors import FRAME_S
from phonoscope.pipeline.extraction import EvidenceExtractor
from phonoscope_training.corpora.alignments import (
    SILENT_LABELS,
    UNKNOWN_LABELS,
    Interval,
    labelled_intervals,
)
from phonoscope_training.corpora.corpus import Recording
from phonoscope_training.finetune.cohort import Preset
from phonoscope_training.models.cnn.examples import Examples, join
from phonoscope_training.workspace import RATE

_CLIPS_AT_ONCE = 128


@dataclass(frozen=True, slots=True)
class Clip:
    recording: Recording
    samples: Floats
    """One second, padded with zeros."""
    classes: tuple[str, ...]
    """For each 10 ms: `vowel`, `consonant` or empty, as the BiLSTM hears it."""
    phones: tuple[str, ...] = ()
    """The same from the corpus's own labels, for a word that has them."""


def _classes(utterance: Utterance, start: int) -> tuple[str, ...]:
    frames = slice(start, start + WINDOW_FRAMES)
    vowel = IS_VOWEL[utterance.posteriors.phones[frames].argmax(axis=1)]
    heard = np.where(utterance.speech[frames], np.where(vowel, "vowel", "consonant"), "").tolist()
    return (*heard, *[""] * (WINDOW_FRAMES - len(heard)))


def _phones(intervals: Sequence[Interval], start_s: float) -> tuple[str, ...]:
    """A phone that comes again, like the last of `Anna`, is numbered."""
    times = start_s + (np.arange(WINDOW_FRAMES) + 0.5) * FRAME_S
    labels = np.full(WINDOW_FRAMES, "", object)
    seen: Counter[str] = Counter()
    for start, end, label in intervals:
        inside = (times >= start) & (times < end)
        if label.lower() not in (*SILENT_LABELS, *UNKNOWN_LABELS) and inside.any():
            seen[label] += 1
            labels[inside] = label if seen[label] == 1 else f"{label} ({seen[label]})"
    return tuple(labels)


def hear_clips(
    extractor: EvidenceExtractor, recording: Recording, samples: Floats, preset: Preset
) -> Iterator[Clip]:
    intervals = labelled_intervals(recording) if preset == "word" else None
    extractor = extractor.for_words() if preset == "word" else extractor  # as the agent does
    for utterance in extractor.utterances([samples]):
        speech, segment = utterance.speech, utterance.segment
        starts = [int(np.argmax(speech))] if preset == "word" else speech_windows(speech)
        for start, second in zip(starts, cut_seconds(segment.samples, starts, RATE), strict=True):
            phones = _phones(intervals, segment.start_s + start * FRAME_S) if intervals else ()
            yield Clip(recording, second, _classes(utterance, start), phones)


def spread(clips: Sequence[Clip], most: int) -> list[Clip]:
    """At most so many, from all through `clips`."""
    chosen = np.linspace(0, len(clips) - 1, min(most, len(clips))).round().astype(int)
    return [clips[index] for index in chosen]


def as_examples(clips: Sequence[Clip], spec: CnnSpec, *, delay_frames: int = 0) -> Examples:
    """`delay_frames` moves the speech later in its second, or earlier if negative."""
    shift = round(delay_frames * FRAME_S * RATE)
    parts = []
    for first in range(0, len(clips), _CLIPS_AT_ONCE):
        some = clips[first : first + _CLIPS_AT_ONCE]
        padded = np.pad(np.stack([clip.samples for clip in some]), ((0, 0), (RATE, RATE)))
        parts.append(
            Examples(
                window_cepstra(padded[:, RATE - shift : 2 * RATE - shift], spec),
                np.array([clip.recording.is_patient for clip in some]),
                np.array([clip.recording.speaker for clip in some]),
            )
        )
    return join(parts)
