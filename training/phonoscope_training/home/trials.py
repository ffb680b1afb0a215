"""One speaker, enrolled on one chapter in one room, and monitored on their other chapters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import msgspec
import numpy as np

from phonoscope.analyzer import Analyzer
from phonoscope.arrays import Floats
from phonoscope.care.home.enrolling import Enroller
from phonoscope.care.home.moments import DAY_S
from phonoscope.care.home.records import Consent, Enrolment
from phonoscope.errors import PhonoscopeError
from phonoscope.hearing import Utterance
from phonoscope_training.home.flat import START, Flat, flat
from phonoscope_training.home.voices import Room, excerpt
from phonoscope_training.simulate.held_out import slow
from phonoscope_training.workspace import RATE

DEADLINE_S = 120
DAYS, SLOWING = 30, 0.25
_ENROLMENT_S, _BEFORE_ONSET_S, _DAY_S, _CLIP_S, _NOISE_S = 90, 30, 30, 10, 30
_OWN_CLIPS = 6
_CHANGES = ("sudden_change", "drift")

Slur = Callable[[Floats, np.random.Generator], Floats]


class Outcome(msgspec.Struct, kw_only=True):
    speaker: str
    enrolled: bool = True
    unchanged_s: float = 0.0
    """The audio played."""
    samples: int = 0
    suspended: int = 0
    false_alerts: int = 0
    false_checks: int = 0
    onsets_s: list[float | None] = []
    """For each onset, the seconds of speech until its alert."""
    drift_day: int | None = None
    clear: list[bool] = []
    """For each clip, whether any of it was kept."""
    slurred: list[bool] = []
    others: list[bool] = []
    alerts_from_others: int = 0


@dataclass
class Trial:
    analyzer: Analyzer
    room: Room
    slur: Slur
    rng: np.random.Generator

    def _heard(self, samples: Floats) -> Iterator[Utterance]:
        parts = np.array_split(samples, max(1, len(samples) // (_NOISE_S * RATE)))
        return self.analyzer.hearing.utterances(self.room.place(part, self.rng) for part in parts)

    def run(
        self, speaker: str, first: Floats, later: Sequence[Floats], others: Sequence[Floats]
    ) -> Outcome:
        enroller = Enroller(self.analyzer, START)
        enroller.hear(self._heard(first[: _ENROLMENT_S * RATE]))
        try:
            made = enroller.finish(speaker, Consent(statement="", given_by="", time=START.time))
        except PhonoscopeError:
            return Outcome(speaker=speaker, enrolled=False)
        with flat(self.analyzer, made) as unchanged:
            for chapter in later:
                unchanged.play(self._heard(chapter))
            unchanged.finish()
        states = [result.comparison.state for result in unchanged.results if result.comparison]
        own = [later[index % len(later)] for index in range(_OWN_CLIPS)]
        strangers, alerts_from_others = self._kept(made, others)
        return Outcome(
            speaker=speaker,
            unchanged_s=sum(map(len, later)) / RATE,
            samples=len(states),
            suspended=states.count("suspended"),
            false_alerts=len(unchanged.alerts),
            false_checks=unchanged.checks,
            onsets_s=[self._onset(made, chapter) for chapter in later],
            drift_day=self._drift(made, later),
            clear=self._kept(made, own)[0],
            slurred=self._kept(made, own, slurred=True)[0],
            others=strangers,
            alerts_from_others=alerts_from_others,
        )

    def _onset(self, enrolment: Enrolment, chapter: Floats) -> float | None:
        """A chapter that is too short is slurred again, in other noise."""
        with flat(self.analyzer, enrolment) as home:
            home.play(self._heard(chapter[: _BEFORE_ONSET_S * RATE]))
            onset_s, before = home.speech_s, len(home.alerts)
            parts = np.array_split(chapter, max(1, len(chapter) // (20 * RATE)))
            for index in count(1):
                for utterance in self._heard(self.slur(parts[index % len(parts)], self.rng)):
                    home.play([utterance])
                    if home.speech_s - onset_s > DEADLINE_S:
                        return None
                    if _alerted(home, before):
                        return round(home.speech_s - onset_s, 1)
                if index > DEADLINE_S / 5:  # so slurred that it is not taken for speech
                    break
        return None

    def _drift(self, enrolment: Enrolment, later: Sequence[Floats]) -> int | None:
        with flat(self.analyzer, enrolment) as home:
            home.wait(0)
            for day in range(1, DAYS + 1):
                said = excerpt(later[day % len(later)], _DAY_S, self.rng)
                home.play(self._heard(slow(said, 1 - SLOWING * day / DAYS)))
                home.finish()
                home.wait(DAY_S)
                if _alerted(home, 0):
                    return day
        return None

    def _kept(
        self, enrolment: Enrolment, voices: Sequence[Floats], *, slurred: bool = False
    ) -> tuple[list[bool], int]:
        """Whether a clip of each voice gave a result, and how many alerts they raised in all."""
        kept = []
        with flat(self.analyzer, enrolment) as home:
            for voice in voices:
                clip, before = excerpt(voice, _CLIP_S, self.rng), len(home.results)
                clip = self.slur(clip, self.rng)[: _CLIP_S * RATE] if slurred else clip
                home.play(self._heard(clip))
                home.finish()
                kept.append(len(home.results) > before)
        return kept, len(home.alerts)


def _alerted(home: Flat, before: int) -> bool:
    return any(alert.kind in _CHANGES for alert in home.alerts[before:])
