"""One enrolment in a staged home: ordinary hours, sudden slurring, and a slow decline."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

import msgspec
import numpy as np

from phonoscope.core import PhonoscopeError
from phonoscope.core.arrays import Floats
from phonoscope.device.clock import DAY_S
from phonoscope.home.enrolling import Enroller
from phonoscope.home.records import Consent, Enrolment
from phonoscope.messages.result import Result
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope_training.evaluation.home_scenes import (
    START,
    Acoustics,
    Scene,
    SimulatedHome,
    Tape,
    simulated_home,
)
from phonoscope_training.models.voiceprint.voices import excerpt
from phonoscope_training.simulate.held_out import slow
from phonoscope_training.workspace import RATE

Slur = Callable[[Floats, np.random.Generator], Floats]
Who = Literal["resident", "visitor", "slurred visitor", "television"]

LONGEST_WAIT_S = 60
DAYS, SLOWING, STEADY_DAYS, WEEK = 30, 0.25, 35, 7
SHORT_TURN_S, PAUSE_S = (2.0, 6.0), (0.3, 4.0)
_VISITOR_TURN_S, _REPLY_PAUSE_S, _ANSWER_S = (2.0, 10.0), (0.2, 1.0), 8.0
_ENROLMENT_S, _SCENE_S, _BEFORE_ONSET_S, _SLURRED_S, _DAY_S = 90, 120, 20, 30, 30
_ONSETS = 3
_LONGEST_SCENE_S = 600
"""Or a device that kept asking would never see the scene end."""


@dataclass(frozen=True, slots=True)
class Activity:
    speakers: tuple[Who, ...]
    """In turn."""
    television: bool
    gated: bool = False
    is_home: bool = True
    """Whether the resident answers a spoken check."""

    @property
    def name(self) -> str:
        """Scenes that differ only in the television or the gate share one."""
        others = [who for who in self.speakers if who != "resident"]
        if not others:
            return "the resident alone"
        return f"a {others[0]}, with the resident {'at home' if self.is_home else 'out'}"


ROUTINE = (
    Activity(("resident",), television=True),
    Activity(("visitor", "resident"), television=False),
    Activity(("television",), television=True),
    Activity(("resident",), television=False, gated=True),
    Activity(("slurred visitor", "resident"), television=True),
    Activity(("television",), television=True, is_home=False),
    Activity(("visitor", "resident"), television=True),
    Activity(("resident",), television=False),
    Activity(("slurred visitor", "resident"), television=False),
    Activity(("visitor",), television=True, is_home=False),
)


class FalseAlert(msgspec.Struct):
    """One episode."""

    kind: str
    urgent: bool
    scene: str


class Outcome(msgspec.Struct, kw_only=True):
    speaker: str
    enrolled: bool = True
    staged_s: float = 0.0
    false_alerts: list[FalseAlert] = []
    checks: int = 0
    samples: int = 0
    other_room: int = 0
    spoken_s: dict[Who, float] = {}
    filed_s: dict[Who, float] = {}
    """Of that, what went into the resident's results."""
    onsets_s: list[float | None] = []
    """For each onset, how long the person had spoken by its alert."""
    onset_in_company_s: float | None = None
    drift_day: int | None = None
    """0 for no alert, and None if there was no such trial."""
    false_drifts: int = 0
    """In STEADY_DAYS without a change, if there was a trial of drift."""


@dataclass
class Household:
    analyzer: Analyzer
    room: Acoustics
    first: Floats
    later: Sequence[Floats]
    """The resident's other sessions."""
    visitors: Sequence[Floats]
    slur: Slur
    rng: np.random.Generator

    def _pick(self, voices: Sequence[Floats]) -> Floats:
        return voices[int(self.rng.integers(len(voices)))]

    def _slurred(self, voice: Floats) -> Tape:
        return Tape(self.slur(excerpt(voice, _SLURRED_S, self.rng), self.rng), self.rng)

    def run(self, speaker: str, seconds: float, *, with_drift: bool) -> Outcome:
        enroller, quiet = (
            Enroller(self.analyzer, START),
            Scene(self.room, self.rng, television=False),
        )
        talk = quiet.sound(self.first[: _ENROLMENT_S * RATE], 1.0)
        enroller.hear(self.analyzer.extractor.utterances([talk]))
        try:
            made = enroller.finish(speaker, Consent(statement="", given_by="", time=START.time))
        except PhonoscopeError:
            return Outcome(speaker=speaker, enrolled=False)
        outcome = self._ordinary_hours(made, seconds)
        outcome.onsets_s = [self._onset(made) for _ in range(_ONSETS)]
        if with_drift:
            outcome.drift_day, outcome.false_drifts = self._drift(made), self._steady_weeks(made)
        outcome.onset_in_company_s = self._onset(made, Tape(self._pick(self.visitors), self.rng))
        return outcome

    def _ordinary_hours(self, enrolment: Enrolment, seconds: float) -> Outcome:
        """A false alert is acknowledged at the end of its scene, so that it hides no other."""
        outcome, spans = Outcome(speaker=enrolment.subject), []
        routine = cycle(np.roll(np.arange(len(ROUTINE)), self.rng.integers(len(ROUTINE))))
        with simulated_home(self.analyzer, enrolment) as home:
            while home.elapsed_s < seconds:
                activity, before = ROUTINE[next(routine)], len(home.alerts)
                spans += self._act(home, activity)
                last = {alert.episode: alert for alert in home.alerts[before:]}.values()
                outcome.false_alerts += [FalseAlert(a.kind, a.urgent, activity.name) for a in last]
                home.acknowledge()
            home.finish()
        reasons = [result.comparison.reasons for result in home.results if result.comparison]
        outcome.staged_s, outcome.checks, outcome.samples = (
            home.elapsed_s,
            home.checks,
            len(reasons),
        )
        outcome.other_room = sum(each.code == "new_room" for some in reasons for each in some)
        outcome.spoken_s, outcome.filed_s = _tally(spans, home.results)
        return outcome

    def _act(self, home: SimulatedHome, activity: Activity) -> list[tuple[Who, float, float]]:
        """One scene, which lasts until a check is over. Gives who spoke when."""
        rng, spans = self.rng, []
        scene = Scene(self.room, rng, television=activity.television, gated=activity.gated)
        visitor, is_slurred = self._pick(self.visitors), "slurred visitor" in activity.speakers
        own = Tape(self._pick(self.later), rng)
        theirs = self._slurred(visitor) if is_slurred else Tape(visitor, rng)
        pauses = _REPLY_PAUSE_S if len(activity.speakers) > 1 else PAUSE_S
        end_s, speakers = home.elapsed_s + _SCENE_S, cycle(activity.speakers)
        latest_s = home.elapsed_s + _LONGEST_SCENE_S
        while home.elapsed_s < end_s:
            who, seconds = next(speakers), rng.uniform(*SHORT_TURN_S)
            if home.is_asked:
                home.is_asked = False
                end_s = min(max(end_s, home.elapsed_s + LONGEST_WAIT_S), latest_s)
                who, seconds = ("resident", _ANSWER_S) if activity.is_home else (who, seconds)
            speech = None
            if who != "television":
                speech = (
                    own.turn(seconds)
                    if who == "resident"
                    else theirs.turn(rng.uniform(*_VISITOR_TURN_S))
                )
            sound = scene.sound(speech, seconds if speech is None else rng.uniform(*pauses))
            spoken_s = len(sound if speech is None else speech) / RATE
            spans.append((who, home.elapsed_s, home.elapsed_s + spoken_s))
            home.play(sound)
        return spans

    def _onset(self, enrolment: Enrolment, partner: Tape | None = None) -> float | None:
        """Short turns over the television, which go on whatever the device asks."""
        rng, voice = self.rng, self._pick(self.later)
        scene = Scene(self.room, rng, television=True)
        usual, slurred = Tape(voice, rng), self._slurred(voice)
        pauses = _REPLY_PAUSE_S if partner else PAUSE_S
        spoken_s = 0.0
        with simulated_home(self.analyzer, enrolment) as home:

            def speak(own: Tape) -> float:
                speech = own.turn(rng.uniform(*SHORT_TURN_S))
                home.play(scene.sound(speech, rng.uniform(*pauses)))
                if partner:
                    reply = partner.turn(rng.uniform(*_VISITOR_TURN_S))
                    home.play(scene.sound(reply, rng.uniform(*pauses)))
                return len(speech) / RATE

            while home.elapsed_s < _BEFORE_ONSET_S:
                speak(usual)
            before = len(home.alerts)
            while spoken_s < LONGEST_WAIT_S:
                spoken_s += speak(slurred)
                if home.alerts[before:]:
                    return round(spoken_s, 1)
        return None

    def _steady_weeks(self, enrolment: Enrolment) -> int:
        """A session lasts a week, so that the baseline has not learned how the later ones sound."""
        sessions = [*self.later, self.first]
        with simulated_home(self.analyzer, enrolment) as home:
            home.wait(0)
            for day in range(STEADY_DAYS):
                said = excerpt(sessions[day // WEEK % len(sessions)], _DAY_S, self.rng)
                scene = Scene(self.room, self.rng, television=self.rng.random() < 0.5)
                home.play(scene.sound(said, 1.0))
                home.finish()
                home.wait(DAY_S)
                home.acknowledge()
        return sum(alert.kind == "drift" for alert in home.alerts)

    def _drift(self, enrolment: Enrolment) -> int:
        with simulated_home(self.analyzer, enrolment) as home:
            home.wait(0)
            for day in range(1, DAYS + 1):
                said = excerpt(self.later[day % len(self.later)], _DAY_S, self.rng)
                scene = Scene(self.room, self.rng, television=False)
                home.play(scene.sound(slow(said, 1 - SLOWING * day / DAYS), 1.0))
                home.finish()
                home.wait(DAY_S)
                if any(alert.kind in ("sudden_change", "drift") for alert in home.alerts):
                    return day
        return 0


def _tally(
    spans: Sequence[tuple[Who, float, float]], results: Sequence[Result]
) -> tuple[dict[Who, float], dict[Who, float]]:
    """For how long each spoke, and how much of that lies within the results' turns."""
    turns = [
        (result.time - START.time).total_seconds() + np.array([turn.start_s, turn.end_s])
        for result in results
        for turn in result.turns
    ]
    starts, ends = np.reshape(turns, (-1, 2)).T
    spoken: dict[Who, float] = defaultdict(float)
    filed: dict[Who, float] = defaultdict(float)
    for who, start_s, end_s in spans:
        spoken[who] += end_s - start_s
        filed[who] += float((np.minimum(ends, end_s) - np.maximum(starts, start_s)).clip(0).sum())
    return dict(spoken), dict(filed)
