"""How one healthy person's speech varies in a home: the source of `home.baseline`'s constants,
and of the limit for drift."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from phonoscope.core.arrays import Doubles, Floats
from phonoscope.home.baseline import PATTERNS, WATCHED, Baseline, BaselineStats, stats
from phonoscope.home.changes import CHANGED, drift_score
from phonoscope.home.subject import LEARNING_DAYS
from phonoscope.home.voices import Voices
from phonoscope.measures.utterance import SAMPLE_S, Pool
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.verdict.usability import recording_faults
from phonoscope_training.evaluation.home_scenes import Acoustics, Scene, Tape
from phonoscope_training.evaluation.home_trials import DAYS, PAUSE_S, SHORT_TURN_S, SLOWING, WEEK
from phonoscope_training.evaluation.tables import table
from phonoscope_training.workspace import RATE, seeded

Session = list[BaselineStats]
"""Its samples."""
_SESSION_S = 45
_TELEVISION_SHARE, _GATED_SHARE = 0.5, 0.15
_DAY_SAMPLES = 3
_DRIFT_LIMITS = np.arange(2.0, 4.1, 0.25)


def stage_session(voice: Floats, room: Acoustics, rng: np.random.Generator) -> list[Floats]:
    """Short turns. Each session has its own conditions, so what they add lies between sessions."""
    television, gated = rng.random(2) < (_TELEVISION_SHARE, _GATED_SHARE)
    scene, tape = Scene(room, rng, television=television, gated=gated), Tape(voice, rng)
    turns = round(min(_SESSION_S, len(voice) / RATE) / np.mean(SHORT_TURN_S))
    lengths = rng.uniform(*SHORT_TURN_S, turns)
    return [scene.sound(tape.turn(seconds), rng.uniform(*PAUSE_S)) for seconds in lengths]


def samples(analyzer: Analyzer, sound: Sequence[Floats]) -> Iterator[BaselineStats]:
    """As home monitoring makes them, of the voice that speaks most."""
    voices = Voices(analyzer)
    turns = [turn for each in analyzer.extractor.utterances(sound) for turn in voices.turns(each)]
    weights = [turn.utterance.evidence.speech_s for turn in turns]
    main = np.bincount([turn.speaker + 1 for turn in turns], weights, minlength=1).argmax() - 1
    pool = Pool()
    for turn in turns:
        if turn.speaker == main:
            pool.add(turn.utterance)
        if pool.evidence.speech_s >= SAMPLE_S:
            if not recording_faults(pool.evidence, analyzer.rules.limits):
                yield stats(pool.evidence, analyzer.norms)
            pool = Pool()


def _whole(session: Session) -> BaselineStats:
    return sum(session, BaselineStats())


def variances(speakers: Sequence[Sequence[Session]]) -> tuple[Doubles, Doubles, Doubles]:
    """Between sessions, within one for a second of speech, and of the patterns' sums of z."""
    people = [[_whole(session) for session in own if session] for own in speakers]
    people = [own for own in people if len(own) > 1]
    sessions = [session for own in people for session in own]
    scatter = sum(np.array(each.squares) - each.seconds * each.mean**2 for each in sessions)
    within = scatter / sum(each.samples - 1 for each in sessions)
    spread = sum(np.var([each.mean for each in own], axis=0) * len(own) for own in people)
    by_chance = np.mean([within / each.seconds for each in sessions], axis=0)
    between = spread / (len(sessions) - len(people)) - by_chance
    residuals = [
        sample.mean - _whole([each for session in own for each in session]).mean
        for own in speakers
        for session in own
        for sample in session
    ]
    correlation = np.corrcoef(residuals, rowvar=False)
    return between.clip(0), np.asarray(within), np.diag(PATTERNS @ correlation @ PATTERNS.T)


def variation_table(
    speakers: Sequence[Sequence[Session]], earlier: Sequence[Sequence[Session]]
) -> str:
    """`earlier` is the same sound as another bundle measured it."""
    names = ("Between sessions", "Within one, for 1 s", "Of the three patterns")
    rows = dict(zip(names, variances(speakers), strict=True))
    pairs = (
        [_whole([sample for session in own for sample in session]) for own in both]
        for both in zip(speakers, earlier, strict=True)
    )
    differences = [now.mean - then.mean for now, then in pairs if now.samples and then.samples]
    rows["Between the bundles"] = np.mean(np.square(differences), axis=0)
    cells = [(name, *(f"{sd:.3f}" for sd in np.sqrt(row))) for name, row in rows.items()]
    return table((f"Standard deviation, in {len(speakers)} speakers", *WATCHED), cells)


def _slowed(speech: BaselineStats, pace: float) -> BaselineStats:
    mean = speech.mean + np.where(np.array(WATCHED) == "rate", math.log(pace), 0)
    squares = np.add(speech.squares, speech.seconds * (mean**2 - speech.mean**2))
    return replace(speech, excess=tuple(speech.seconds * mean), squares=tuple(squares))


def highest_drift(
    sessions: Sequence[Session], slowing: float, session_days: int, rng: np.random.Generator
) -> float:
    """Over a month after the first session is enrolled. The sessions take turns."""
    learned, days, highest = [_whole(sessions[0])], [], 0.0
    for day in range(DAYS):
        session = sessions[(1 + day // session_days) % len(sessions)]
        said = _whole([session[index] for index in rng.integers(len(session), size=_DAY_SAMPLES)])
        days.append(_slowed(said, 1 - slowing * (day + 1) / DAYS))
        if day < LEARNING_DAYS and Baseline(learned).change(days[-1:]).score < CHANGED:
            learned.append(days[-1])
        highest = max(highest, drift_score(Baseline(learned), days, ()))
    return highest


def drift_table(speakers: Sequence[Sequence[Session]]) -> str:
    """Each of a speaker's sessions in turn is the enrolment."""
    people = [[session for session in own if session] for own in speakers]
    months = [[*own[at:], *own[:at]] for own in people if len(own) > 1 for at in range(len(own))]
    rng = seeded("drift")
    trials = {
        "Steady, a session a day": (0.0, 1),
        "Steady, a session a week": (0.0, WEEK),
        "Slowing, a session a day": (SLOWING, 1),
        "Slowing, a session a week": (SLOWING, WEEK),
    }
    highest = [[highest_drift(each, *trial, rng) for each in months] for trial in trials.values()]
    cells = [
        (f"{limit:.2f}", *(f"{np.mean(np.array(scores) >= limit):.1%}" for scores in highest))
        for limit in _DRIFT_LIMITS
    ]
    return table((f"Of {len(months)} months, those with drift past", *trials), cells)
