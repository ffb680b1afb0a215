"""Prints PRIVACY.md's tables: how well words can be recovered from the profile stream.

Attacks are fitted on LibriSpeech's training speakers. They are told who spoke, when each word was
said, and which words to choose from, none of which the stream tells.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeCV

from benchmarks import clock
from benchmarks.inputs import RATE
from phonoscope.audio.files import read
from phonoscope.core.arrays import Doubles, Floats, Ints
from phonoscope.core.phonology import PHONE_INDEX, SPE
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.extraction import EvidenceExtractor
from phonoscope.service.profile_stream import DRAWN, WINDOW_S, RecentShares
from phonoscope.text.lexicon import Word, pronounce_text
from phonoscope_training.corpora.alignments import FRAMES_A_SECOND as SECOND
from phonoscope_training.corpora.alignments import given_intervals, to_frames
from phonoscope_training.corpora.corpus import Recording, by_speaker, load_corpus

_WORDS = 50  # the commonest
_LEAST_PHONES = 4  # shorter words are mostly grammar, and are harder to find
_PASSAGES, _PASSAGE_S = 50, 5
_PARTS = 3  # a word is described by its beginning, its middle and its end
_HELD_OUT = 20  # training speakers, since the development split has only six
_TRIED = ((1, 1.0), (10, 1.0), (10, 0.05), (10, 0.02), (20, 0.01), (30, 0.005), (40, 0.005))
_REPEATS = 10  # the stream is random, and one run of it would add luck to the figure
_ALPHAS = np.logspace(-3, 3, 7)


@dataclass(frozen=True, slots=True)
class Talker:
    """All of one speaker's speech frames, joined as the stream joins them."""

    posteriors: Floats
    truth: Floats
    """The features of the aligned phones, (frames, 15)."""
    words: list[tuple[str, int, int]]
    """Each with its first frame, and the one after its last."""


def _word_spans(words: Sequence[Word], phones: Sequence[int]) -> list[tuple[int, int]]:
    """The phones of each word. Empty if the dictionary cannot spell the aligned phones."""
    paths: dict[int, list[tuple[int, int]]] = {0: []}
    for word in words:
        paths = {
            at + len(way): [*path, (at, at + len(way))]
            for at, path in paths.items()
            for way in word.pronunciations
            if tuple(phones[at : at + len(way)]) == way
        }
    return paths.get(len(phones), [])


def _talker(extractor: EvidenceExtractor, recordings: Sequence[Recording]) -> Talker:
    posteriors, truth, found, done = [], [], [], 0
    for recording in recordings:
        segments = extractor.segments([read(recording.path, rate=RATE)])
        heard = [one for each in segments if (one := extractor.hear(each, voice=False))]
        if not (heard and (intervals := given_intervals(recording))):
            continue
        frames = np.concatenate(
            [round(one.segment.start_s * SECOND) + np.flatnonzero(one.speech) for one in heard]
        )
        posteriors += [one.posteriors.features[one.speech] for one in heard]
        truth.append(SPE[to_frames(intervals, frames[-1] + 1)[frames]])
        said = [each for each in intervals if each[2] != "SIL"]
        words = pronounce_text(recording.text or "")
        spans = _word_spans(words, [PHONE_INDEX.get(phone, -1) for _, _, phone in said])
        for word, (first, stop) in zip(words, spans, strict=False):
            start, end = np.searchsorted(
                frames, [said[first][0] * SECOND, said[stop - 1][1] * SECOND]
            )
            if stop - first >= _LEAST_PHONES and end - start >= _PARTS:
                found.append((word.spelling, done + int(start), done + int(end)))
        done += len(frames)
    return Talker(np.concatenate(posteriors), np.concatenate(truth), found)


def _shape(frames: Floats) -> Doubles:
    return np.concatenate([part.mean(axis=0) for part in np.array_split(frames, _PARTS)])


Reader = Callable[[Talker], Floats]
"""Gives an estimate of each frame's features, from what is published."""


def _context(talker: Talker, recent: RecentShares, window_s: int) -> Doubles:
    """For each second, all that was published from well before it until well after it."""
    published = recent.add(talker.posteriors)
    rows = np.array([np.full(SPE.shape[1], np.nan) if row is None else row for row in published])
    reach = window_s + 3
    padded = np.pad(np.nan_to_num(rows - np.nanmean(rows, axis=0)), ((reach, reach), (0, 0)))
    around = padded[np.arange(len(rows))[:, None] + np.arange(2 * reach + 1)]
    return np.asarray(around.reshape(len(rows), -1))


def _seconds(frames: Floats) -> Floats:
    whole = len(frames) // SECOND
    return np.asarray(frames[: whole * SECOND].reshape(whole, SECOND, -1).mean(axis=1))


def _stream_reader(training: Sequence[Talker], window_s: int, drawn: float) -> Reader:
    """Learns to undo the averaging, as far as a regression can."""
    seeds = count()

    def context(talker: Talker) -> Doubles:
        return _context(talker, RecentShares(window_s, drawn, next(seeds)), window_s)

    inputs = np.concatenate([context(talker) for talker in training])
    targets = np.concatenate([_seconds(talker.truth) for talker in training])
    model = RidgeCV(alphas=_ALPHAS).fit(inputs, targets)

    def estimate(talker: Talker) -> Floats:
        seconds = context(talker) @ model.coef_.T + model.intercept_
        return np.asarray(np.repeat(seconds, SECOND, axis=0), np.float32)

    return estimate


def _examples(talker: Talker, reader: Reader, vocabulary: Sequence[str]) -> tuple[Doubles, Ints]:
    frames = reader(talker)
    chosen = [
        (_shape(frames[start:end]), vocabulary.index(word))
        for word, start, end in talker.words
        if word in vocabulary and end <= len(frames)
    ]
    shapes = np.array([shape for shape, _ in chosen]).reshape(-1, _PARTS * SPE.shape[1])
    return shapes, np.array([label for _, label in chosen], np.intp)


def _guess_words(
    training: Sequence[Talker], tested: Sequence[Talker], reader: Reader
) -> Iterator[Doubles]:
    """For each speaker, each word's right guesses and all its occurrences, (2, words)."""
    counts = Counter(word for talker in training for word, _, _ in talker.words)
    examples = partial(
        _examples, reader=reader, vocabulary=[w for w, _ in counts.most_common(_WORDS)]
    )
    shapes, labels = (np.concatenate(each) for each in zip(*map(examples, training), strict=True))
    priors = np.full(_WORDS, 1 / _WORDS)
    model = LinearDiscriminantAnalysis("lsqr", shrinkage="auto", priors=priors).fit(shapes, labels)

    def guess(talker: Talker) -> Doubles:
        shapes, labels = examples(talker)
        right = labels[model.predict(shapes) == labels] if len(labels) else labels
        return np.array([np.bincount(each, minlength=_WORDS) for each in (right, labels)], float)

    for talker in tested:
        yield np.mean([guess(talker) for _ in range(_REPEATS)], axis=0)


def _passages(talker: Talker, reader: Reader) -> tuple[Doubles, Doubles]:
    """Each passage's features second by second: as estimated, and by its aligned phones."""
    whole, width = len(talker.truth) // (SECOND * _PASSAGE_S), _PASSAGE_S * SPE.shape[1]
    estimated, true = (
        _seconds(frames)[: whole * _PASSAGE_S].reshape(whole, width).astype(float)
        for frames in (reader(talker), talker.truth)
    )
    return estimated, true


def _guess_passages(
    training: Sequence[Talker], tested: Sequence[Talker], reader: Reader
) -> Iterator[Doubles]:
    """As `_guess_words`, where a guess is one of so many known passages by the same speaker."""
    pairs = [_passages(talker, reader) for talker in training]
    estimated, true = (np.concatenate(each) for each in zip(*pairs, strict=True))
    model = RidgeCV(alphas=_ALPHAS).fit(true, estimated)
    precision = np.linalg.pinv(np.cov((estimated - model.predict(true)).T))
    rng = np.random.default_rng(0)
    for estimated, true in (_passages(talker, reader) for talker in tested):
        expected, right = model.predict(true), 0
        if len(true) >= _PASSAGES:
            for place, seen in enumerate(estimated):
                others = rng.choice(np.delete(np.arange(len(true)), place), _PASSAGES - 1, False)
                errors = expected[[*others, place]] - seen
                right += np.argmin(((errors @ precision) * errors).sum(axis=1)) == _PASSAGES - 1
            yield np.array([[right], [len(true)]], float)


def _accuracy(by_speaker: Iterator[Doubles]) -> str:
    """The mean over the classes, with a 95% interval from resampling the speakers."""

    def balanced(counts: Doubles) -> float:
        right, all_ = counts.sum(axis=0)
        return float(np.mean(right[all_ > 0] / all_[all_ > 0]))

    counts, rng = np.array(list(by_speaker)), np.random.default_rng(0)
    resampled = [balanced(rng.choice(counts, len(counts))) for _ in range(1000)]
    low, high = 100 * np.percentile(resampled, [2.5, 97.5])
    return f"{balanced(counts):.1%} ({low:.1f} to {high:.1f}), n = {counts[:, 1].sum():.0f}"


def _report(
    training: Sequence[Talker], tested: Sequence[Talker], settings: Sequence[tuple[int, float]]
) -> None:
    readers: dict[str, Reader] = {"Posteriors of every 10 ms frame": lambda one: one.posteriors}
    for window_s, drawn in settings:
        name = f"Each second, {100 * drawn:g}% of the frames of the last {window_s} s"
        readers[name] = _stream_reader(training, window_s, drawn)
    clock.header("What is published", f"A word, of {_WORDS}", f"A known passage, of {_PASSAGES}")
    for name, reader in readers.items():
        attacks = (_guess_words, _guess_passages)
        clock.row(name, *(_accuracy(attack(training, tested, reader)) for attack in attacks))
    clock.row("Nothing (chance)", f"{1 / _WORDS:.1%}", f"{1 / _PASSAGES:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of corpora")
    manifest = parser.parse_args().data / "librispeech" / "manifest.csv"
    extractor, speakers = Analyzer().extractor, by_speaker(load_corpus(manifest)).values()
    training, dev, test = (
        [_talker(extractor, own) for own in speakers if own[0].split == split]
        for split in ("train", "dev", "test")
    )
    print("To choose the resolution, on speakers from the training and development splits:")
    _report(training[_HELD_OUT:], [*dev, *training[:_HELD_OUT]], _TRIED)
    print("\nOn the test speakers:")
    _report(training, test, [*_TRIED[:2], (WINDOW_S, DRAWN)])


if __name__ == "__main__":
    main()
