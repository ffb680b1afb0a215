"""How clearly a prompt's phones were produced, and whether it was the prompt that was read."""

from collections.abc import Sequence

import numpy as np

from phonoscope.analysis.alignment import Span, align
from phonoscope.analysis.evidence import ReadingSums
from phonoscope.arrays import Floats, Mask
from phonoscope.phonology import PHONES
from phonoscope.text.lexicon import Word


def measure_reading(
    phones: Floats, features: Floats, speech: Mask, words: Sequence[Word]
) -> tuple[ReadingSums, tuple[Span, ...]]:
    """`phones` and `features` are the posteriors of the whole reading."""
    one_hot = np.eye(len(PHONES))
    alignment = align(phones, speech, [word.pronunciations for word in words])
    # The text backwards has the same phones, so it shows what chance alone would explain.
    backwards = [[variant[::-1] for variant in word.pronunciations] for word in reversed(words)]
    decoy = align(phones, speech, backwards)
    if alignment is None or decoy is None:
        called = [phone for word in words for phone in word.pronunciations[0]]
        return ReadingSums(called=one_hot[called].sum(axis=0)), ()

    spans = alignment.spans
    kinds = np.array([span.phone for span in spans])
    starts, stops = np.array([(span.start, span.stop) for span in spans]).T
    guessed = np.array([words[span.word].guessed for span in spans])
    scored = one_hot[kinds] * (1 if guessed.all() else ~guessed[:, None])
    lengths = stops - starts

    def over_spans(values: Floats) -> Floats:
        padded = np.concatenate([values, values[:1]])  # reduceat needs its last index inside
        return np.add.reduceat(padded, np.stack([starts, stops], axis=1).ravel())[::2]

    own = over_spans(phones)[np.arange(len(spans)), kinds] / lengths
    sums = ReadingSums(
        called=one_hot[kinds].sum(axis=0),
        scored=scored.sum(axis=0),
        frames=scored.T @ lengths,
        detected=scored.T @ over_spans((features > 0.5).astype(np.float32)),
        precision=scored.T @ own,
        feature_precision=scored.T @ (over_spans(features) / lengths[:, None]),
        gain=decoy.cost - alignment.cost,
        possible_gain=decoy.cost,
    )
    return sums, spans
