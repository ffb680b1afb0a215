"""Who spoke when. It gives spans and voices, and the pipeline measures them.

Speech is cut into cells of about a syllable. Talk in the background is set aside, the rest is
clustered, and Viterbi's path through the clusters places the changes of voice. The constants were
tuned on conversations staged from speakers whom the encoder never heard, none of a test split.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import groupby, pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from phonoscope.core.arrays import Doubles, Floats, Ints, Mask, Sums, runs, viterbi
from phonoscope.features.segments import LONGEST_PAUSE_S, Segment
from phonoscope.features.voice_frames import STEP_FRAMES
from phonoscope.models.speaker_encoder import STEP_S, Embedding, SpeakerEncoder, VoiceTrack, unit

BATCH_S = 60.0
"""The audio of a file that is labelled at once. It is 6 MB."""
_CELL_STEPS = 8
_MARGIN_STEPS = 10  # as the segmenter leaves round speech
_PEAK_STEPS = 10
_SEED_S, _SEED_PAUSE_S = 1.4, 0.2
_ONE_VOICE = 3.0
"""Clusters at least this similar are one voice."""
_TWO_PEOPLE = (0.8, 1.5, 7.0), (-4.5, -2.5, 2.5)
"""Two voices are two people below a similarity, which depends on the shorter's seconds. A cluster
of a few seconds is often only the oddest of one person's speech."""
_BRIEF_S, _LONG_SPEECH_S = 1.5, 25.0
_LEAST_VOICE_S, _LEAST_MAIN_S = 0.8, 1.5
_FIT_PER_S = 20.0
"""Turns a cell's cosine with a voice into the units of the costs of a change."""
_CHANGE_COST, _CHANGE_COST_IN_PAUSE, _CLEAR_PAUSE_S = 8.0, 1.5, 0.3
_ROUNDS = 3
MOST_VOICES, _MEMORY_S = 16, 60.0

_QUIETER_DB = 7.0  # as the BiLSTM has it
_OUT_OF_EARSHOT_DB = 28.0
_SURELY_TALK_DB, _LIKELY_TALK_DB = 26.0, 31.5
"""`background_db` was under these for about half and for most of the speakers with a television
15 dB down, and for 1% and 3% of those without. It reads high."""
_IN_FRONT_OF_TALK_DB = 23.0
_LOUD_CELLS, _LOUD_RANGE_DB = 5, 6.0
_NEARBY_S, _RECENT_S = 20.0, 60.0


@dataclass(frozen=True, slots=True)
class Voice(Sums):
    """Some speech of one speaker, or what is taken for it."""

    embedding: Embedding = field(default_factory=Embedding)
    level_db_s: float = 0.0
    background_db_s: float = 0.0

    @property
    def seconds(self) -> float:
        return self.embedding.seconds

    @property
    def level_db(self) -> float:
        return self.level_db_s / self.seconds

    @property
    def background_db(self) -> float:
        """How far other talk is below this speech: about 35 if there is none."""
        return self.background_db_s / self.seconds

    def is_behind(self, main: "Voice") -> bool:
        """Whether this is likely to be talk that goes on behind `main`, such as a television's.

        A television goes on while `main` speaks, and a quiet person does not.
        """
        return main.level_db - self.level_db >= _QUIETER_DB and main.background_db < _LIKELY_TALK_DB


@dataclass(frozen=True, slots=True)
class Turn:
    frames: slice
    """Of its segment, with the pauses round the speech: `segment[turn.frames]`."""
    start_s: float
    end_s: float
    """Of the speech itself, from the start of the stream."""
    speaker: int | None
    """None for talk in the background, such as a television's."""
    voice: Voice


@dataclass(frozen=True, slots=True)
class _Cells:
    """One row for each cell."""

    first: Ints
    stop: Ints
    """In steps of its segment."""
    time_s: Doubles
    totals: Floats
    level_db: Doubles
    background_db: Doubles

    @property
    def seconds(self) -> Doubles:
        return (self.stop - self.first) * STEP_S

    @property
    def pauses_s(self) -> Doubles:
        """Before each."""
        return np.asarray(self.time_s - np.append(-np.inf, (self.time_s + self.seconds)[:-1]))

    def __getitem__(self, rows: Mask | Ints) -> "_Cells":
        return _Cells(*(getattr(self, column.name)[rows] for column in fields(self)))

    def voice(self) -> Voice:
        seconds = self.seconds
        embedding = Embedding(self.totals.sum(axis=0), float(seconds.sum()))
        return Voice(embedding, float(self.level_db @ seconds), float(self.background_db @ seconds))


def _joined(parts: Sequence[_Cells]) -> _Cells:
    columns = ([getattr(part, column.name) for part in parts] for column in fields(_Cells))
    return _Cells(*map(np.concatenate, columns))


def _cells(track: VoiceTrack, start_s: float) -> _Cells:
    spans = [
        span
        for start, stop in zip(*(ends.tolist() for ends in runs(track.speech)), strict=True)
        for count in [-(-(stop - start) // _CELL_STEPS)]
        for span in pairwise(start + (stop - start) * part // count for part in range(count + 1))
    ]
    first, stop = np.array(spans, np.intp).reshape(-1, 2).T
    padded = np.pad(track.power * track.speech, (_PEAK_STEPS, _PEAK_STEPS + 1))
    peak = sliding_window_view(padded, 2 * _PEAK_STEPS + 1)[(first + stop) // 2].max(axis=1)
    starts = np.cumsum(stop - first) - (stop - first)
    background = np.add.reduceat(track.background_db[track.speech], starts) / (stop - first)
    totals = np.add.reduceat(track.vectors[track.speech], starts)
    level_db = 10 * np.log10(peak, dtype=np.float64)
    return _Cells(first, stop, start_s + first * STEP_S, totals, level_db, background)


def _background(cells: _Cells, nearby: _Cells) -> Mask:
    """Those of a segment's cells that are surely behind the loudest speech nearby."""
    if len(nearby.first) <= _LOUD_CELLS:
        return np.zeros(len(cells.first), bool)
    loud = nearby.level_db > np.sort(nearby.level_db)[-_LOUD_CELLS] - _LOUD_RANGE_DB
    alike = np.abs(cells.level_db[:, None] - cells.level_db) < _LOUD_RANGE_DB
    weights = (alike & (np.abs(cells.time_s[:, None] - cells.time_s) < 2)) * cells.seconds
    smoothed = weights @ cells.background_db / weights.sum(axis=1)
    main = nearby[loud].voice()
    below = main.level_db - cells.level_db
    # Quiet speech with talk behind it is a person's, in front of the television.
    could_be_talk = (below >= _QUIETER_DB) & (smoothed > _IN_FRONT_OF_TALK_DB)
    is_talk = could_be_talk & (main.background_db < _SURELY_TALK_DB)
    return np.asarray(is_talk | (below >= _OUT_OF_EARSHOT_DB))


class _Clustering:
    """The first clusters are the voices heard before, and never merge with each other."""

    def __init__(self, encoder: SpeakerEncoder, cells: _Cells, before: Sequence[Embedding]) -> None:
        self._encoder, self._cells, self._known = encoder, cells, len(before)
        self._before = before
        self._costs = np.interp(
            cells.pauses_s, [0, _CLEAR_PAUSE_S], [_CHANGE_COST, _CHANGE_COST_IN_PAUSE]
        )
        self.labels = self._known + self._seeds()
        self._merge(_ONE_VOICE)
        for _ in range(_ROUNDS):
            before_round = self.labels.copy()
            self._realign()
            self._merge(_ONE_VOICE)
            if np.array_equal(before_round, self.labels):
                break

    def _seeds(self) -> Ints:
        """Stretches so short that most hold one voice."""
        labels, label, filled = [], 0, 0.0
        for seconds, pause in zip(self._cells.seconds, self._cells.pauses_s, strict=True):
            if filled >= (_SEED_S / 2 if pause >= _SEED_PAUSE_S else _SEED_S):
                label, filled = label + 1, 0.0
            labels.append(label)
            filled += seconds
        return np.array(labels)

    def _clusters(self) -> tuple[Floats, Doubles]:
        """Each one's total and seconds, once those that are empty have lost their numbers."""
        # Not union1d, which imports numpy.ma.
        used = np.flatnonzero(np.bincount(np.concatenate([np.arange(self._known), self.labels])))
        self.labels = np.searchsorted(used, self.labels)
        members = self.labels == np.arange(len(used))[:, None]
        totals = members.astype(np.float32) @ self._cells.totals
        seconds = members @ self._cells.seconds
        for index, voice in enumerate(self._before):
            totals[index] += voice.total
            seconds[index] += voice.seconds
        return totals, seconds

    def _merge(self, least: float) -> None:
        totals, seconds = self._clusters()
        directions, is_open = unit(totals), np.ones(len(totals), bool)

        def similarities(rows: slice) -> Doubles:
            cosine = (directions[rows] @ directions.T).astype(np.float64)
            return self._encoder.similarities(
                cosine, seconds[rows, None], seconds, "same_recording"
            )

        # Only the upper triangle is used, so a cluster always joins an earlier one.
        scores = similarities(slice(None))
        allowed = np.triu(np.ones(scores.shape, bool), 1)
        allowed[:, : self._known] = False
        while True:
            candidates = np.where(allowed & is_open & is_open[:, None], scores, -np.inf)
            kept, gone = divmod(int(candidates.argmax()), len(scores))
            if candidates[kept, gone] < least:
                return
            self.labels[self.labels == gone], is_open[gone] = kept, False
            totals[kept] += totals[gone]
            seconds[kept] += seconds[gone]
            directions[kept] = unit(totals[kept])
            scores[kept] = scores[:, kept] = similarities(slice(kept, kept + 1))[0]

    def _realign(self) -> None:
        totals, seconds = self._clusters()
        viable = np.flatnonzero(seconds >= min(_LEAST_VOICE_S, seconds.max()))
        if len(viable) == 1:
            self.labels[:] = viable[0]
            return
        cells = unit(self._cells.totals)
        fit = cells @ unit(totals).T
        # Without the cell itself, or a small cluster would always keep its own.
        rest = unit(totals[self.labels] - self._cells.totals)
        fit[np.arange(len(fit)), self.labels] = np.sum(cells * rest, axis=1)
        scores = _FIT_PER_S * self._cells.seconds[:, None] * fit[:, viable]
        changes = 1 - np.eye(len(viable), dtype=np.float32)
        costs = self._costs[1:, None, None].astype(np.float32) * changes
        self.labels = viable[viterbi(scores, costs)]


def _turns(segment: Segment, cells: _Cells, speakers: Ints) -> list[Turn]:
    """`speakers` is -1 for the background, which interrupts a turn only as a long pause would."""
    groups: list[Ints] = []
    for speaker, run in groupby(range(len(speakers)), speakers.__getitem__):
        rows = np.array(list(run))
        if len(groups) > 1 and speaker >= 0 and speakers[groups[-1][0]] < 0:
            last = groups[-2][-1]
            pause_s = (cells.first[rows[0]] - cells.stop[last]) * STEP_S
            if speakers[last] == speaker and pause_s < LONGEST_PAUSE_S:
                groups[-2:] = [np.concatenate([groups[-2], rows])]
                continue
        groups.append(rows)
    labels = [int(speakers[rows[0]]) for rows in groups]
    spans = [(int(cells.first[rows[0]]), int(cells.stop[rows[-1]])) for rows in groups]

    def margin(index: int, side: int) -> int:
        """It may reach into the background, and never half way to the next person's speech."""
        beside = index + side if labels[index + side] >= 0 else index + 2 * side
        if not 0 <= beside < len(spans):
            return _MARGIN_STEPS
        earlier, later = sorted((index, beside))
        return min(_MARGIN_STEPS, (spans[later][0] - spans[earlier][1]) // 2)

    turns, frames = [], len(segment.frames.bands)
    for index, (first, stop) in enumerate(spans):
        start, end = 0, frames
        if index > 0:
            start = max(0, first - margin(index, -1)) * STEP_FRAMES
        if index + 1 < len(spans):
            end = min(frames, (stop + margin(index, 1)) * STEP_FRAMES)
        start_s, end_s = (round(segment.start_s + step * STEP_S, 2) for step in (first, stop))
        speaker = labels[index] if labels[index] >= 0 else None
        turns.append(Turn(slice(start, end), start_s, end_s, speaker, cells[groups[index]].voice()))
    return turns


class Diarizer:
    """Labels the turns of one recording or stream, and remembers its latest voices.

    `known` are voices from the same recording or room, such as an examiner's. They are speakers
    0, 1 and so on, and are never forgotten or changed. Others are numbered as they appear.
    """

    def __init__(self, encoder: SpeakerEncoder, known: Sequence[Embedding] = ()) -> None:
        self._encoder, self._known = encoder, len(known)
        self.voices = dict(enumerate(known))
        """By speaker, each weighing a minute at most. The one heard last comes last."""
        self._next = len(known)
        self._recent: list[_Cells] = []

    def label(self, segments: Sequence[Segment]) -> list[list[Turn]]:
        """Each segment's turns, which are none if no speech is found in it.

        Segments come in the order of time. Those that are given together are labelled better.
        """
        if not segments:
            return []
        parts = [_cells(self._encoder.track(segment), segment.start_s) for segment in segments]
        around = _joined([*self._recent, *parts])
        behind = []
        for segment, cells in zip(segments, parts, strict=True):
            after = around.time_s - segment.start_s
            nearby = (after > -_RECENT_S) & (around.time_s < segment.end_s + _NEARBY_S)
            behind.append(_background(cells, around[nearby]))
        self._recent = [around[around.time_s > segments[-1].end_s - _RECENT_S]]

        in_front = ~np.concatenate(behind)
        speakers = np.full(len(in_front), -1)
        if in_front.any():
            speakers[in_front] = self._assign(_joined(parts)[in_front])
        each = np.split(speakers, np.cumsum([len(mask) for mask in behind])[:-1])
        return [_turns(*part) for part in zip(segments, parts, each, strict=True)]

    def _assign(self, cells: _Cells) -> Ints:
        labels = _Clustering(self._encoder, cells, list(self.voices.values())).labels
        numbers = dict(enumerate(self.voices))
        for label in dict.fromkeys(labels.tolist()):
            if label not in numbers:
                numbers[label], self._next = self._next, self._next + 1
            if (speaker := numbers[label]) >= self._known:
                heard = cells[labels == label].voice().embedding
                voice = self.voices.pop(speaker, Embedding()) + heard
                self.voices[speaker] = voice.at_most(_MEMORY_S)
        for speaker in list(self.voices)[self._known : -MOST_VOICES]:
            del self.voices[speaker]
        return np.array([numbers[label] for label in labels.tolist()])

    def turns(self, segments: Iterable[Segment]) -> Iterator[tuple[Segment, list[Turn]]]:
        """A whole recording, in batches of `BATCH_S`."""
        batch: list[Segment] = []
        for segment in segments:
            batch.append(segment)
            if sum(each.end_s - each.start_s for each in batch) >= BATCH_S:
                yield from zip(batch, self.label(batch), strict=True)
                batch = []
        yield from zip(batch, self.label(batch), strict=True)


def televisions(voices: Mapping[int, Voice]) -> list[int]:
    """Those of a recording's speakers that are likely to be talk behind the loudest."""
    main = max(
        voices.values(), key=lambda v: (v.seconds >= _LEAST_MAIN_S, v.level_db), default=None
    )
    return [speaker for speaker, voice in voices.items() if main and voice.is_behind(main)]


def people(encoder: SpeakerEncoder, voices: Mapping[int, Voice]) -> list[list[int]]:
    """A recording's speakers but `televisions`, grouped unless they are likely to be two people.

    Each group starts with the speaker who said most.
    """
    waiting = sorted({*voices} - {*televisions(voices)}, key=lambda n: -voices[n].seconds)
    groups: list[list[int]] = []
    sums: list[Embedding] = []

    def margin(speaker: int, group: int) -> float:
        own = voices[speaker].embedding
        # The longer someone speaks, the more odd speech there is to find.
        scaled_s = _LONG_SPEECH_S * own.seconds / sums[0].seconds
        least = np.interp(min(own.seconds, max(scaled_s, _BRIEF_S)), *_TWO_PEOPLE)
        return encoder.similarity(own, sums[group], "same_recording") - float(least)

    while waiting:  # the surest first, since a voice that has grown knows the rest better
        pairs = ((margin(one, n), one, n) for one in waiting for n in range(len(groups)))
        best, speaker, group = max(pairs, default=(-np.inf, 0, 0))
        if best < 0 and len(groups) < MOST_VOICES:
            speaker, group = waiting[0], len(groups)
            groups.append([])
            sums.append(Embedding())
        waiting.remove(speaker)
        groups[group].append(speaker)
        sums[group] += voices[speaker].embedding
    return groups
