"""One enrolled person: their samples against their baseline, hour by hour and day by day."""

import math
import uuid
from collections.abc import Iterator, Sequence

from phonoscope.config import HomeConfig
from phonoscope.device.clock import DAY_S, HOUR_S, MINUTE_S, Moment, Stamp
from phonoscope.home import changes, wording
from phonoscope.home.baseline import Baseline, BaselineStats, Change, Sample, stats
from phonoscope.home.changes import CHANGED, RECENT_DAYS, USUAL, Finding, pooled, speech_of
from phonoscope.home.check import Answer, Check
from phonoscope.home.enrolling import WANTED_S
from phonoscope.home.episodes import Episodes
from phonoscope.home.records import Enrolment, Episode, SubjectState, save_state
from phonoscope.measures.evidence import Evidence
from phonoscope.messages import Alert, AlertKind
from phonoscope.messages.reasons import ReasonCode
from phonoscope.messages.result import Comparison, Quality, Reason, Result
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.speakers.diarization import Voice
from phonoscope.store import Store

# These were chosen, not fitted, and no real home has been measured.
LEARNING_DAYS = 7
LEAST_DAY_S = 15.0
OTHER_ROOM_DB = 7.0
_ELSEWHERE_SAMPLES = 20
_KEPT_DAYS = 14
_OVERNIGHT_S = 20 * HOUR_S
ONLY_OTHERS_S = 2 * HOUR_S
_LULL_S = 30 * MINUTE_S
"""The most of a silence between other voices that counts towards ONLY_OTHERS_S."""
_TALK_HEARD_DB = 27.0
"""Other talk less far down than this may pass for an echo."""
_REPEAT_S = 2 * MINUTE_S
"""Two changed samples this close start a check."""
_LEVEL_WEIGHT = 0.25

_DISTANT_DB = 7.0  # tuned by `evaluate --only home --tuning`


class SubjectMonitor:
    """The only holder of a subject's state."""

    def __init__(
        self,
        enrolment: Enrolment,
        state: SubjectState,
        analyzer: Analyzer,
        episodes: Episodes,
        config: HomeConfig,
        *,
        is_known: bool,
    ) -> None:
        """`is_known`: whether a model here can recognise the enrolled voice."""
        self.enrolment, self._state = enrolment, state
        self._says: str | None = None
        self._microphone: str | None = None
        self._is_known = is_known
        self._analyzer, self._episodes, self._config = analyzer, episodes, config
        self._baseline = self._make_baseline()
        self._has_ticked = False
        if state.check:  # nobody could answer while the device was off
            state.check = Check(cause=state.check.cause)
        # A power cut may have come between remembering an alert and storing it.
        state.notified = {code: id for code, id in state.notified.items() if episodes.get(id)}
        if state.sudden and not episodes.get(state.sudden.id):
            state.sudden = None
        if state.drift and not episodes.get(state.drift.id):
            state.drift = None

    def _make_baseline(self) -> Baseline:
        state = self._state
        if state.rebuild:
            return Baseline(state.rebuild.earlier, other_models=True)
        return Baseline([state.rebuilt or self.enrolment.speech, *state.learned])

    @property
    def obstacle(self) -> Reason | None:
        """A model or microphone that the baseline does not hold for."""
        if not self._is_known:
            return wording.NEW_MODEL
        if self._microphone not in (None, self._state.microphone):
            return wording.NEW_MICROPHONE
        return None

    @property
    def suspension(self) -> Reason | None:
        """What a person has to put right."""
        state = self._state
        if state.rebuild and state.days_heard >= LEARNING_DAYS:
            return self.obstacle or wording.NOT_REBUILT
        return self.obstacle or (
            wording.NEW_ROOM if state.elsewhere >= _ELSEWHERE_SAMPLES else None
        )

    @property
    def is_rebuilding(self) -> bool:
        return bool(self._state.rebuild)

    @property
    def notices(self) -> list[Reason]:
        """Why a change may be missed."""
        notice = self.suspension or (wording.REBUILDING if self.is_rebuilding else None)
        only_others = wording.ONLY_OTHERS if self._state.others_s >= ONLY_OTHERS_S else None
        return [each for each in (notice, only_others) if each]

    @property
    def check(self) -> Check | None:
        return self._state.check

    @property
    def is_about_to_ask(self) -> bool:
        return bool(self._state.check and not self._state.check.asked)

    def use_microphone(self, microphone: str | None) -> None:
        """None is a recording. A baseline from recordings adopts the first microphone."""
        self._microphone = microphone
        self._state.microphone = self._state.microphone or microphone

    def wait(self, passed_s: float) -> None:
        self._state.watched_s += passed_s

    def listen(self, age_s: float) -> None:
        """To an utterance that began that long ago."""
        if check := self._state.check:
            check.listen(self._state.watched_s - age_s)

    def hear_own_voice(self, voice: Voice) -> None:
        state = self._state
        state.others_s, state.others_heard_s = 0.0, None
        if voice.seconds:
            before = voice.level_db if state.level_db is None else state.level_db
            state.level_db = before + _LEVEL_WEIGHT * (voice.level_db - before)

    def hear_other_voice(self) -> None:
        state = self._state
        if state.others_heard_s is not None:
            state.others_s += min(state.watched_s - state.others_heard_s, _LULL_S)
        state.others_heard_s = state.watched_s

    def is_distant(self, voice: Voice) -> bool:
        """Whether it is far quieter than the person, as a television is."""
        own_db = self._state.level_db
        if own_db is None and self._microphone == self.enrolment.microphone:
            own_db = self.enrolment.level_db
        return bool(voice.seconds) and own_db is not None and voice.level_db < own_db - _DISTANT_DB

    def start_check(self) -> bool:
        """For speech that may be the person's. Gives whether one is now under way."""
        if not (self._state.check or any(alert.urgent for alert in self._open_alerts())):
            self._state.check = Check(cause=None)
        return bool(self._state.check)

    def hear_answer(self, answer: Answer, *, has_company: bool) -> None:
        state = self._state
        if answer is Answer.USUAL:
            state.check, self._says = None, wording.THANKS
            if has_company:  # so what seemed changed was theirs
                state.recent = []
        elif state.check:
            state.check.note(answer)

    def _was_just_changed(self) -> bool:
        state = self._state
        is_fresh = state.recent and state.watched_s - state.heard_s < _REPEAT_S
        return bool(is_fresh) and self.change(state.recent[-1].speech) >= CHANGED

    def _open_alerts(self) -> list[Alert]:
        return [alert for alert in self._episodes.open if alert.subject == self.enrolment.subject]

    def say(self) -> str | None:
        """What is to be spoken now. It is given once."""
        text, self._says = self._says, None
        return text

    def save(self, store: Store) -> None:
        save_state(store, self.enrolment, self._state)

    def _stamp(self, now: Moment) -> Stamp:
        return Stamp(time=now.time, trusted=now.trusted, watched_s=self._state.watched_s)

    def _known_level(self) -> Sequence[BaselineStats]:
        """What a sudden change departs from: the last alert's speech, or the last days'."""
        state = self._state
        if state.sudden:
            return state.sudden.level
        settled = state.days_heard > LEARNING_DAYS
        return speech_of(state.days[-RECENT_DAYS:]) if settled else ()

    def change(self, speech: BaselineStats) -> float:
        """How far it is from the baseline, and from what is already known of the person."""
        known = self._known_level()
        return 0.0 if self.obstacle else changes.score(self._baseline, [speech], known)

    def comparable_change(self, evidence: Evidence, *, is_off: bool) -> float | None:
        """`is_off`: whether it leans towards a disorder, by the norms."""
        speech = stats(evidence, self._analyzer.norms)
        if self.obstacle or self._other_room(speech, evidence.quality.mean(), is_off=is_off):
            return None
        return self.change(speech)

    def is_pressing(self, speech: BaselineStats) -> bool:
        """Whether it calls for a check: it is marked, or the second changed sample."""
        return self.change(speech) >= (CHANGED if self._was_just_changed() else changes.MARKED)

    def take(
        self, speech: BaselineStats, result: Result, now: Moment, *, has_company: bool
    ) -> tuple[Comparison, list[Alert]]:
        """A usable sample of the person's speech. In slurring company it may hold another's."""
        state, change = self._state, self._baseline.change([speech])
        is_pressing = self.is_pressing(speech)
        state.silences_s[-1] = max(state.silences_s[-1], state.watched_s - state.heard_s)
        state.heard_s = state.watched_s
        state.notified.pop("not_heard", None)
        points = sum(part.points for part in result.screening.contributions)
        is_off = result.screening.is_outside_norms or points >= changes.LEANING
        if reason := self.obstacle or self._other_room(speech, result.quality, is_off=is_off):
            state.elsewhere += not self.obstacle
            return Comparison(state="suspended", baseline=self.enrolment.id, reasons=(reason,)), []
        state.elsewhere = 0
        sample = Sample(speech=speech, result=result.id, turned=self._has_turned(change, result))
        comparison = self._comparison(change, sample)
        so_far = state.today.speech if state.today else BaselineStats()
        state.today = Sample(speech=so_far + speech, result=result.id)
        if change.score < USUAL and not (state.sudden or state.check):
            state.last_typical = self._stamp(now)
        found = None if has_company else self._look_for_sudden(sample, is_pressing=is_pressing)
        if not found and state.sudden and self._has_recovered():
            state.sudden, state.last_typical = None, self._stamp(now)
        alerts = [self._raise_sudden(found, now)] if found else []
        self._rebuild(speech, is_changed=comparison.state == "changed")
        return comparison, alerts

    def _look_for_sudden(self, sample: Sample, *, is_pressing: bool) -> Finding | None:
        state, check = self._state, self._state.check
        state.recent = [*state.recent, sample][-changes.RECENT_SAMPLES :]
        found = changes.sudden_change(self._baseline, state.recent, self._known_level())
        if not check:
            if found or sample.turned or is_pressing:
                state.check = Check(cause=sample)
        elif found and check.listens:
            state.check, self._says = None, wording.THANKS
        elif not check.cause and (sample.turned or self.change(sample.speech) >= CHANGED):
            check.cause = sample
        return found

    def _other_room(
        self, speech: BaselineStats, quality: Quality, *, is_off: bool
    ) -> Reason | None:
        """Slurring can sound like an echo. No room makes speech slow, or outside the norms."""
        has_talk = (quality.background_db or math.inf) < _TALK_HEARD_DB
        if has_talk or self._state.rebuild:  # another BiLSTM hears a room differently
            return None
        if self._baseline.room_distance_db(speech) <= OTHER_ROOM_DB:
            return None
        is_speech = self._baseline.change([speech]).slowing >= CHANGED or (
            self.enrolment.within_norms and is_off
        )
        return None if is_speech else wording.NEW_ROOM

    def _has_turned(self, change: Change, result: Result) -> bool:
        """New models may call atypical what the old ones measured alike and called typical."""
        screening = result.screening
        is_atypical = screening.verdict == "atypical" or screening.has_reason(
            ReasonCode.ACCENT_OR_DISORDER
        )
        is_news = self._state.rebuild and self.enrolment.within_norms and not self._state.sudden
        return bool(is_news) and is_atypical and change.score >= USUAL

    def _comparison(self, change: Change, sample: Sample) -> Comparison:
        id, rebuilding = self.enrolment.id, (wording.REBUILDING,) * bool(self._state.rebuild)
        if change.score >= CHANGED or sample.turned:
            reasons = (*wording.findings(change.shifts), *rebuilding)
            return Comparison(state="changed", baseline=id, shifts=change.shifts, reasons=reasons)
        if rebuilding:
            return Comparison(state="suspended", baseline=id, reasons=rebuilding)
        return Comparison(state="unchanged", baseline=id, shifts=change.shifts)

    def _rebuild(self, speech: BaselineStats, *, is_changed: bool) -> None:
        """It takes as much speech as an enrolment, and none that is worse than the earlier."""
        state = self._state
        if not (rebuild := state.rebuild):
            return
        if state.sudden or state.drift:
            rebuild.heard = rebuild.run = BaselineStats()
            return
        rebuild.heard += speech
        rebuild.run = BaselineStats() if is_changed else rebuild.run + speech
        if rebuild.run.seconds < WANTED_S:
            return
        if all(
            self._baseline.change([each]).score < USUAL for each in (rebuild.run, rebuild.heard)
        ):
            state.rebuilt = self._baseline.held_up(rebuild.run)
            state.rebuild, state.days_heard = None, 0
            self._baseline = self._make_baseline()
        rebuild.run = BaselineStats()

    def _has_recovered(self) -> bool:
        recent = self._state.recent
        is_enough = len(recent) == changes.RECENT_SAMPLES
        return is_enough and self._baseline.change(pooled(recent).level).score < USUAL

    def tick(self, now: Moment) -> list[Alert]:
        alerts = [*self._follow_check(now), *self._end_day(now), *self._notices(now)]
        self._has_ticked = True
        return alerts

    def _follow_check(self, now: Moment) -> Iterator[Alert]:
        state = self._state
        if not ((check := state.check) and check.is_due(state.watched_s)):
            return
        if question := check.ask(state.watched_s):
            self._says = question
            return
        state.check, outcome = None, check.outcome
        if not check.cause:
            reasons = [wording.UNKNOWN_VOICE, outcome]
            yield self._alert("unknown_voice", now, reasons, typical=state.last_typical)
            return
        found = pooled([check.cause])
        alert = self._episodes.get(state.sudden.id) if state.sudden else None
        if state.sudden and alert and check.cause.result in alert.results:
            found = Finding(state.sudden.level, alert.results, found.turned)
        if outcome == wording.NO_ANSWER or not state.sudden:
            yield self._raise_sudden(found, now, outcome)

    def _end_day(self, now: Moment) -> Iterator[Alert]:
        state, began = self._state, self._state.day_began
        # Only across a restart is the calendar asked: it may end a day, and can do no more.
        was_off = not self._has_ticked and False not in (began.trusted, now.trusted)
        overnight = was_off and (now.time - began.time).total_seconds() >= _OVERNIGHT_S
        if state.watched_s - began.watched_s < DAY_S and not overnight:
            return
        state.day_began = self._stamp(now)
        if state.rebuild:
            state.rebuild.heard = state.rebuild.run
        state.silences_s = [*state.silences_s[-_KEPT_DAYS:], 0.0]
        if not (day := state.today) or day.speech.seconds < LEAST_DAY_S:
            return  # its speech counts towards the next
        state.today, state.days = None, [*state.days, day][-_KEPT_DAYS:]
        state.days_heard += 1
        score = self._baseline.change([day.speech]).score
        if score < USUAL and not state.drift:
            state.last_typical_day = began
        learning = state.days_heard <= LEARNING_DAYS and not (state.sudden or state.rebuild)
        if learning and score < CHANGED:
            state.learned.append(day.speech)
            self._baseline = self._make_baseline()
        yield from self._look_for_drift(now)

    def _look_for_drift(self, now: Moment) -> Iterator[Alert]:
        state = self._state
        latest = speech_of(state.days[-RECENT_DAYS:])
        if self._baseline.change(latest).score < USUAL:
            state.drift = None
        known = state.drift or state.sudden
        if found := changes.drift(self._baseline, state.days, known.level if known else ()):
            worse = [wording.WORSE] if known else []
            alert = self._alert("drift", now, worse, found, state.last_typical_day)
            state.drift = Episode(id=alert.episode, level=found.level)
            yield alert

    def _notices(self, now: Moment) -> Iterator[Alert]:
        state, hours = self._state, self._config.not_heard_hours
        usual_s = changes.longest_usual_silence_s(state.silences_s[:-1])
        silent_s = state.watched_s - state.heard_s
        due: dict[str, tuple[AlertKind, Reason]] = {}
        if suspension := self.suspension:
            due[suspension.code] = ("suspended", suspension)
        if silent_s >= (hours * HOUR_S if hours else usual_s):
            due["not_heard"] = ("not_heard", wording.not_heard(silent_s))
        for code, (kind, reason) in due.items():
            if code not in state.notified:
                typical = state.last_typical if kind == "not_heard" else None
                alert = self._alert(kind, now, [reason], typical=typical)
                state.notified[code] = alert.episode
                yield alert
        if state.heard_s == state.watched_s:  # only new speech shows that a condition is over
            state.notified = {code: state.notified[code] for code in due}

    def _raise_sudden(self, found: Finding, now: Moment, *outcome: Reason) -> Alert:
        state = self._state
        worse = state.sudden and found.level != state.sudden.level
        reasons = [
            *outcome,
            *[wording.WORSE] * bool(worse),
            *[wording.TURNED_ATYPICAL] * found.turned,
        ]
        alert = self._alert("sudden_change", now, reasons, found, state.last_typical)
        state.sudden, state.recent = Episode(id=alert.episode, level=found.level), []
        return alert

    def _alert(
        self,
        kind: AlertKind,
        now: Moment,
        reasons: Sequence[Reason],
        found: Finding | None = None,
        typical: Stamp | None = None,
    ) -> Alert:
        """It takes the place of an open alert of its kind, and keeps that one's urgency."""
        earlier = next((alert for alert in self._open_alerts() if alert.kind == kind), None)
        shifts = self._baseline.change(found.level).shifts if found else ()
        told = [*reasons, *wording.findings(shifts)]
        then = typical.as_of(self._stamp(now)) if typical else None
        if then:
            told += [wording.last_typical(then, now.time, now.trusted), wording.EXAM]
        alert = Alert(
            subject=self.enrolment.subject,
            time=now.time,
            clock_trusted=now.trusted,
            bundle=self._analyzer.bundle.id,
            norms=self._analyzer.norms.id,
            kind=kind,
            episode=earlier.episode if earlier else str(uuid.uuid4()),
            urgent=wording.NO_ANSWER in reasons or bool(earlier and earlier.urgent),
            reasons=tuple(told),
            results=found.results if found else (),
            shifts=shifts,
            last_typical=then,
        )
        return self._episodes.note(alert)
