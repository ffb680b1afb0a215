"""Finds the speech in audio, runs both models over it, and measures it."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats, Mask
from phonoscope.core.phonology import PHONES, SILENCE, SPE
from phonoscope.features.mfcc import mfcc
from phonoscope.features.segments import Segment, Segmenter
from phonoscope.measures.evidence import CnnSums, Evidence, Window, measure_profile
from phonoscope.measures.hoarseness import SPEECH, measure_hoarseness
from phonoscope.measures.phonation import measure_phonation
from phonoscope.measures.prosody import measure_prosody, measure_timing
from phonoscope.measures.quality import clipped_ratio, foreground, measure_quality
from phonoscope.measures.reading import measure_reading
from phonoscope.measures.utterance import Pool, Utterance
from phonoscope.measures.words import FoundWord, Stretch, find_stretches, find_words
from phonoscope.messages.result import TimedPhone
from phonoscope.models.bilstm import BiLstm
from phonoscope.models.bundle import BILSTM, CNN, CNN_HALVES, MANIFEST, Manifest
from phonoscope.models.cnn import Cnn, cut_seconds, speech_windows
from phonoscope.models.posteriors import FRAME_S, Joined, Posteriors, packed
from phonoscope.text.lexicon import Word

LONGEST_READING_S = 900  # bounds memory: a reading's posteriors are kept until it is aligned
_UNPACKED_S = 60  # of a reading; its later posteriors are packed, for the same reason
_LEAST_SNR_DB = -3.0  # the BiLSTM can hear words in plain hiss, which is then at -6 dB
_LEAST_SPEECH_FRAMES = 15  # chosen by hand: about one short syllable
_RATE, _HOP = 16_000, 160
_MOST_SILENT_FRAMES = 3000  # in one chunk, which bounds memory
_MOST_PUSHED = 11 * _RATE  # samples at once, for the same reason
_KEPT_BYTES = 4_000_000  # more than any array of one utterance
_WORD_HISS_DB = 36  # under a word's loudest frames, which is about 30 under the word
MOST_STRETCHES = 60  # the least clear are kept, which bounds memory and the result


@dataclass(frozen=True, slots=True)
class Heard:
    evidence: Evidence
    phones: tuple[TimedPhone, ...] = ()
    """The prompt's phones, where there was one."""
    words: tuple[FoundWord, ...] = ()
    stretches: tuple[Stretch, ...] = ()


class EvidenceExtractor:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.front_end = manifest.bilstm.front_end
        if (self.front_end.rate, self.front_end.hop) != (_RATE, _HOP):
            raise PhonoscopeError(
                f"{folder / MANIFEST}: its BiLSTM has a hop of {self.front_end.hop} samples at "
                f"{self.front_end.rate} Hz, and every rate and duration needs {_HOP} at {_RATE} "
                "Hz; train the bundle with that front end"
            )
        self.bilstm = BiLstm(folder / BILSTM, manifest.bilstm)
        halves = CNN_HALVES if manifest.checksums.keys() >= {*CNN_HALVES} else ()
        self.cnn = Cnn(folder / CNN, manifest.cnn, [folder / name for name in halves])
        self._limits = manifest.rules.limits
        self._hears_words = False
        # Once it has freed a block this large, glibc keeps smaller ones for reuse (mallopt(3)).
        # Otherwise every utterance's arrays come fresh from the system, at a fifth more time.
        np.empty(_KEPT_BYTES, np.uint8)

    def for_words(self) -> "EvidenceExtractor":
        """One for single words, whose segments are mostly silence. It shares the models."""
        extractor = copy(self)
        extractor._hears_words = True
        return extractor

    def segmenter(self) -> Segmenter:
        return Segmenter(self.front_end)

    def hear(self, segment: Segment, *, voice: bool = True) -> Utterance | None:
        """None if the segment holds no speech. Without `voice`, only what the points need."""
        heard = mfcc(_over_hiss(segment), self.front_end) if self._hears_words else segment.frames
        posteriors = self.bilstm(heard.cepstra[: len(segment.frames.cepstra)])
        return self._measure(segment, posteriors, voice=voice)

    def part(self, utterance: Utterance, frames: slice) -> Utterance | None:
        """What the points need of some of its frames, without running the BiLSTM again."""
        return self._measure(utterance.segment[frames], utterance.posteriors[frames], voice=False)

    def _measure(
        self, segment: Segment, posteriors: Posteriors, *, voice: bool
    ) -> Utterance | None:
        speech = foreground(segment, posteriors, self.front_end)
        if speech.sum() < _LEAST_SPEECH_FRAMES:
            return None
        timing = measure_timing(posteriors, speech)
        if not timing.syllables or posteriors.non_speech[speech].mean() > self._limits.non_speech:
            return None
        quality = measure_quality(segment, posteriors, speech, self.front_end)
        if quality.steady_snr_db < _LEAST_SNR_DB * quality.frames:
            return None
        if self._hears_words:  # among so much silence, a word's own peaks pass for a ceiling
            said = np.resize(segment.samples, (len(speech), _HOP))[speech].ravel()
            quality = replace(quality, clipped_ratio=quality.frames * clipped_ratio(said))
        evidence = Evidence(
            duration_s=segment.end_s - segment.start_s,
            profile=measure_profile(segment.frames.cepstra, posteriors, speech),
            timing=timing,
            quality=quality,
            cnn=self._screen(segment, speech),
        )
        if voice:
            evidence = replace(
                evidence,
                prosody=measure_prosody(segment, posteriors, speech),
                phonation=measure_phonation(segment, speech),
                hoarseness=measure_hoarseness(segment.samples, SPEECH, speech),
            )
        return Utterance(segment, posteriors, speech, evidence)

    def _screen(self, segment: Segment, speech: Mask) -> CnnSums:
        by_word = self.cnn.spec.windows == "word"
        starts = [int(np.argmax(speech))] if by_word else speech_windows(speech)
        windows = self.cnn.windows(cut_seconds(segment.samples, starts, segment.rate))
        logits = self.cnn.logits(windows)
        best = int(np.argmax(logits))
        start_s = segment.start_s + starts[best] * FRAME_S
        top_window = Window(float(logits[best]), start_s, windows[best].copy())
        return CnnSums(len(starts), float(logits.sum()), top_window)

    def segments(
        self, blocks: Iterable[Floats], segmenter: Segmenter | None = None
    ) -> Iterator[Segment]:
        segmenter = segmenter or self.segmenter()
        for block in blocks:
            for start in range(0, len(block), _MOST_PUSHED):
                yield from segmenter.push(block[start : start + _MOST_PUSHED])
        yield from segmenter.finish()

    def features(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Every frame's 15 posteriors as `hear` gets them, in chunks. The rest is silence."""
        segmenter, done = self.segmenter(), 0
        for segment in self.segments(blocks, segmenter):
            start = round(segment.start_s / FRAME_S)
            yield from _silence(start - done)
            yield self.bilstm.features(segment.frames.cepstra)
            done = start + len(segment.frames.cepstra)
        yield from _silence(segmenter.frames_seen - done)

    def utterances(self, blocks: Iterable[Floats]) -> Iterator[Utterance]:
        return filter(None, map(self.hear, self.segments(blocks)))

    def gather(self, blocks: Iterable[Floats], words: Sequence[Word] = ()) -> Heard:
        """A whole recording of one person. Without `words`, memory does not grow with it."""
        counted, speech = CountedBlocks(blocks), Speech(words)
        for utterance in self.utterances(counted):
            speech.add(utterance)
        return speech.heard(counted.samples / self.front_end.rate)


class CountedBlocks:
    def __init__(self, blocks: Iterable[Floats]) -> None:
        self._blocks, self.samples = blocks, 0

    def __iter__(self) -> Iterator[Floats]:
        for block in self._blocks:
            self.samples += len(block)
            yield block


def _over_hiss(segment: Segment) -> Floats:
    """In near silence the BiLSTM takes 3 in 10 lone words for noise, and over a hiss hardly any."""
    frames = np.resize(segment.samples, (len(segment.frames.cepstra), _HOP))
    level = np.sort(frames.std(axis=1))[-5:].mean() * 10 ** (-_WORD_HISS_DB / 20)
    hiss = np.random.default_rng(0).standard_normal(frames.size, np.float32)
    return np.asarray(frames.ravel() + level * hiss, np.float32)


def _silence(frames: int) -> Iterator[Floats]:
    for first in range(0, frames, _MOST_SILENT_FRAMES):
        count = min(frames - first, _MOST_SILENT_FRAMES)
        yield np.tile(SPE[SILENCE].astype(np.float32), (count, 1))


def _least_clear(stretches: Iterable[Stretch]) -> list[Stretch]:
    return sorted(stretches, key=attrgetter("precision", "start_s"))[:MOST_STRETCHES]


class _Kept(NamedTuple):
    start_s: float
    phones: NDArray[Any]
    features: NDArray[Any]
    speech: Mask


class Speech:
    """One voice's utterances, in order, to be aligned with the prompt's `words` if any."""

    def __init__(self, words: Sequence[Word] = ()) -> None:
        self._words, self._pool = words, Pool()
        self._kept: list[_Kept] = []
        self._stretches: list[Stretch] = []

    @classmethod
    def joined(cls, parts: Sequence["Speech"], words: Sequence[Word]) -> "Speech":
        whole = cls(words)
        whole._pool = Pool(evidence=sum((part._pool.evidence for part in parts), Evidence()))
        whole._kept = sorted(
            (kept for part in parts for kept in part._kept), key=attrgetter("start_s")
        )
        whole._stretches = _least_clear(chain(*(part._stretches for part in parts)))
        return whole

    def add(self, utterance: Utterance, *, after_another: bool = False) -> None:
        """The time that another person spoke in is no pause."""
        if after_another:
            self._pool = Pool(evidence=self._pool.evidence)
        self._pool.add(utterance)
        self._stretches = _least_clear(chain(self._stretches, find_stretches(utterance)))
        if self._words:
            if self._pool.evidence.duration_s > LONGEST_READING_S:
                raise PhonoscopeError(
                    f"a prompted reading may last {LONGEST_READING_S // 60} minutes; "
                    "split it, or use --task free"
                )
            keep = packed if self._pool.evidence.duration_s > _UNPACKED_S else np.asarray
            phones, features = (
                keep(utterance.posteriors.phones),
                keep(utterance.posteriors.features),
            )
            self._kept.append(_Kept(utterance.segment.start_s, phones, features, utterance.speech))

    def heard(self, duration_s: float | None = None, *, marks: bool = True) -> Heard:
        """`duration_s` is the recording's, if that is more than the utterances'.

        Without `marks`, it spares the search for each word, which a reading's verdict can do.
        """
        evidence = self._pool.evidence
        if duration_s is not None:
            evidence = replace(evidence, duration_s=duration_s)
        if not self._kept:
            return Heard(evidence, (), tuple(map(FoundWord, self._words)), tuple(self._stretches))
        heard = _with_reading(evidence, self._kept, self._words, marks=marks)
        return replace(heard, stretches=tuple(self._stretches))


def combine(utterances: Iterable[Utterance], words: Sequence[Word] = ()) -> Heard:
    speech = Speech(words)
    for utterance in utterances:
        speech.add(utterance)
    return speech.heard()


def _with_reading(
    evidence: Evidence, parts: Sequence[_Kept], words: Sequence[Word], *, marks: bool
) -> Heard:
    posteriors, features = Joined([p.phones for p in parts]), Joined([p.features for p in parts])
    spoken = np.concatenate([part.speech for part in parts])
    reading, spans = measure_reading(posteriors, features, spoken, words)
    times = np.concatenate([part.start_s + np.arange(len(part.speech)) * FRAME_S for part in parts])
    starts = times[[span.start for span in spans]].round(2).tolist()
    ends = (times[[span.stop - 1 for span in spans]] + FRAME_S).round(2).tolist()
    phones = tuple(
        TimedPhone(phone=PHONES[span.phone], start_s=start_s, end_s=end_s)
        for span, start_s, end_s in zip(spans, starts, ends, strict=True)
    )
    cnn = evidence.cnn
    if window := cnn.top_window:
        inside = (p for p in phones if p.end_s > window.start_s and p.start_s < window.start_s + 1)
        cnn = replace(cnn, top_window=replace(window, phones=tuple(inside)))
    found = find_words(posteriors, spoken, times, words) if marks else ()
    left_out = sum(len(each.word.pronunciations[0]) for each in found if not each.sounds)
    reading = replace(reading, left_out=left_out)
    return Heard(replace(evidence, reading=reading, cnn=cnn), phones, found)
