"""Measures home monitoring in staged households: `evaluate --only home`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path
from statistics import median

import msgspec
import numpy as np

from phonoscope.audio.files import read
from phonoscope.audio.manifest import read_manifest
from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats
from phonoscope.device.clock import HOUR_S
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope_training.augment.rooms import reverberate, simulate_room
from phonoscope_training.corpora.corpus import Recording, by_speaker
from phonoscope_training.corpora.roles import assign_roles, find_manifests
from phonoscope_training.evaluation import home_variation
from phonoscope_training.evaluation.figures import Case, Figure, Target, figure, share
from phonoscope_training.evaluation.home_scenes import Acoustics, levelled
from phonoscope_training.evaluation.home_trials import (
    DAYS,
    LONGEST_WAIT_S,
    ROUTINE,
    SLOWING,
    STEADY_DAYS,
    WEEK,
    FalseAlert,
    Household,
    Outcome,
    Slur,
    Who,
)
from phonoscope_training.evaluation.tables import write_card
from phonoscope_training.models.voiceprint.train import held_back, voices_to_learn
from phonoscope_training.models.voiceprint.voices import chapters, excerpt, joined, slur_for_tuning
from phonoscope_training.progress import track
from phonoscope_training.simulate.held_out import HARDLY_SLOW, SLOW, slur
from phonoscope_training.workspace import RATE, Workspace, seeded

_HOURS, _TUNING_HOURS = 24, 4
_TUNING_ROOMS = 6
_PROGRAMME_VOICES, _PROGRAMME_TURN_S = 40, 25
_DEADLINE_S = 30
_OTHERS: tuple[Who, ...] = ("visitor", "slurred visitor", "television")


@dataclass
class Cast:
    """Who and what the households are staged from."""

    people: dict[str, list[Recording]]
    residents: list[str]
    """Those of them whom the speaker encoder never heard. They also visit each other."""
    broadcasters: list[list[Recording]]
    responses: list[Floats]
    noises: list[Floats]
    slur: Slur
    work: Workspace

    def sessions(self, speaker: str) -> list[Floats]:
        return [joined(chapter, self.work) for chapter in chapters(self.people[speaker])]

    def room(self, number: int) -> Acoustics:
        rng = seeded("programme", number)
        chosen = rng.permutation(len(self.broadcasters))[:_PROGRAMME_VOICES]
        voices = (joined(self.broadcasters[index], self.work) for index in chosen)
        talk = np.concatenate([levelled(excerpt(each, _PROGRAMME_TURN_S, rng)) for each in voices])
        near, far = (self.responses[index % len(self.responses)] for index in (number, number + 1))
        return Acoustics(near, levelled(reverberate(talk, far)), self.noises)


def _of(corpus: str, recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    return dict(sorted(by_speaker([each for each in recordings if each.corpus == corpus]).items()))


def _slur_for_testing(samples: Floats, rng: np.random.Generator) -> Floats:
    return slur(samples, rng, pace=float(rng.choice([SLOW, HARDLY_SLOW])))


def load_cast(data: Path, work: Workspace, *, tuning: bool) -> Cast:
    roles = assign_roles(find_manifests([data]))
    if tuning:
        people = _of("librispeech", (*roles.healthy, *roles.calibration))
        # Learners too, since the test's television has accents.
        broadcasters = _of("librispeech-voices", roles.calibration)
        broadcasters |= _of("speechocean", roles.calibration)
        responses = [simulate_room(seeded("home", index)) for index in range(_TUNING_ROOMS)]
        noise = roles.noise
        unheard = held_back(voices_to_learn(roles))
        residents = [name for name in people if name in unheard]
    else:
        people, broadcasters = _of("librispeech", roles.test), _of("accent-archive", roles.test)
        residents = list(people)
        responses = [read(path, rate=RATE) for path in sorted(data.glob("rooms/*.wav"))]
        rows = read_manifest(data / "noise" / "manifest.csv")
        noise = [row.path for row in rows if row.get("split") == "test"]
    if not (residents and broadcasters and responses and noise):
        raise PhonoscopeError(f"{data}: lacks a corpus that firmware_models/home.md names")
    simulate: Slur = slur_for_tuning if tuning else _slur_for_testing
    noises = [work.audio(path) for path in noise]
    return Cast(people, residents, list(broadcasters.values()), responses, noises, simulate, work)


def households(cast: Cast, analyzer: Analyzer, *, tuning: bool) -> Iterator[Case[Outcome]]:
    """Each of a resident's sessions in turn is the enrolment. Tuning takes only the first."""
    voices = {name: cast.sessions(name) for name in cast.residents}
    homes = [(name, index) for name, own in voices.items() for index in range(len(own))]
    homes = [(name, index) for name, index in homes if len(voices[name]) > 1 and not tuning * index]
    seconds = (_TUNING_HOURS if tuning else _HOURS) * HOUR_S / len(homes)
    for number, (name, index) in enumerate(track(homes, "Homes")):
        own, rng = voices[name], seeded("home", name, index)
        visitors = [each for who, theirs in voices.items() if who != name for each in theirs]
        later = [*own[:index], *own[index + 1 :]]
        home = Household(analyzer, cast.room(number), own[index], later, visitors, cast.slur, rng)
        yield Case(cast.people[name][0], home.run(name, seconds, with_drift=not index))


def variation(data: Path, analyzer: Analyzer, earlier: Analyzer, work: Workspace) -> str:
    """Of every training speaker with several sessions."""
    cast = load_cast(data, work, tuning=True)
    rooms = [cast.room(number) for number in range(len(cast.responses))]
    names = [name for name, own in cast.people.items() if len(chapters(own)) > 1]
    now, then = [], []
    for number, name in enumerate(track(names, "Variation")):
        room, rng = rooms[number % len(rooms)], seeded("variation", name)
        sounds = [home_variation.stage_session(each, room, rng) for each in cast.sessions(name)]
        now.append([list(home_variation.samples(analyzer, sound)) for sound in sounds])
        then.append([list(home_variation.samples(earlier, sound)) for sound in sounds])
    return f"{home_variation.variation_table(now, then)}\n\n{home_variation.drift_table(now)}"


def _filed(whose: Sequence[Who], outcomes: list[Outcome]) -> float:
    filed = sum(each.filed_s.get(who, 0) for each in outcomes for who in whose)
    return filed / max(sum(each.spoken_s.get(who, 0) for each in outcomes for who in whose), 1)


def _count_alerts(counts: Callable[[FalseAlert], bool], outcomes: list[Outcome]) -> float:
    return sum(counts(alert) for each in outcomes for alert in each.false_alerts)


def _false_alerts(done: Sequence[Case[Outcome]]) -> Iterator[Figure]:
    hours = sum(case.outcome.staged_s for case in done) / HOUR_S
    every = partial(_count_alerts, lambda _: True)
    yield figure(f"False alerts in {hours:.1f} h", done, every, Target(most=1))
    yield figure("Of those, urgent", done, partial(_count_alerts, attrgetter("urgent")))
    for kind in ("sudden_change", "unknown_voice"):
        yield figure(f"Of those, `{kind}`", done, partial(_count_alerts, _has("kind", kind)))
    for scene in sorted({activity.name for activity in ROUTINE}):
        yield figure(f"Of those, {scene}", done, partial(_count_alerts, _has("scene", scene)))


def _has(field: str, value: str) -> Callable[[FalseAlert], bool]:
    return lambda alert: getattr(alert, field) == value


def figures(cases: Sequence[Case[Outcome]]) -> Iterator[Figure]:
    yield share("Enrolments accepted", [Case(c.recording, c.outcome.enrolled) for c in cases])
    done = [case for case in cases if case.outcome.enrolled]
    onsets = [Case(case.recording, wait_s) for case in done for wait_s in case.outcome.onsets_s]
    for limit, target in ((_DEADLINE_S, Target(least=0.95)), (LONGEST_WAIT_S, None)):
        alerted = [Case(case.recording, (case.outcome or np.inf) <= limit) for case in onsets]
        name = f"{len(onsets)} onsets of simulated dysarthria: alerted within {limit} s of speech"
        yield share(name, alerted, target)
    yield figure(
        "The median wait, in seconds", onsets, lambda s: median(x or LONGEST_WAIT_S for x in s)
    )
    in_time = [(case.outcome.onset_in_company_s or np.inf) <= _DEADLINE_S for case in done]
    name = f"{len(done)} onsets between a healthy visitor's turns: alerted within {_DEADLINE_S} s"
    yield share(
        name, [Case(c.recording, alerted) for c, alerted in zip(done, in_time, strict=True)]
    )
    yield from _false_alerts(done)
    yield figure("Spoken checks in those hours", done, lambda own: sum(each.checks for each in own))
    name, target = "Other people's speech filed under the resident", Target(most=0.02)
    yield figure(name, done, partial(_filed, _OTHERS), target, "share")
    for who in (*_OTHERS, "resident"):
        yield figure(f"The {who}'s speech filed so", done, partial(_filed, [who]), unit="share")
    yield figure(
        "The resident's samples taken for another room",
        done,
        lambda own: sum(each.other_room for each in own) / max(sum(e.samples for e in own), 1),
        unit="share",
    )
    drifts = [case for case in done if case.outcome.drift_day is not None]
    name = f"Simulated slowing by {SLOWING:.0%} over {DAYS} days: alerted by the end"
    yield share(name, [Case(case.recording, bool(case.outcome.drift_day)) for case in drifts])
    name = f"False `drift` alerts in {len(drifts) * STEADY_DAYS // WEEK} simulated weeks"
    yield figure(name, drifts, lambda own: sum(each.false_drifts for each in own))


def measure(
    data: Path,
    analyzer: Analyzer,
    work: Workspace,
    cards: Path | None,
    output: Path | None,
    *,
    tuning: bool,
) -> list[Figure]:
    cases = []
    for case in households(load_cast(data, work, tuning=tuning), analyzer, tuning=tuning):
        cases.append(case)
        if output:
            record = {"bundle": analyzer.bundle.id, "trials": [each.outcome for each in cases]}
            output.write_bytes(msgspec.json.encode(record))
    measured = [each for each in figures(cases) if "all" in each.groups]
    if cards:
        write_card(cards / "home.md", analyzer.bundle.id, measured)
    return measured
