"""Takes every utterance that a device hears, and gives the results and alerts that follow."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from phonoscope.config import HomeConfig
from phonoscope.core import PhonoscopeError
from phonoscope.device.clock import HOUR_S, MINUTE_S, Moment
from phonoscope.features.segments import Segment
from phonoscope.home import records
from phonoscope.home.alarms import Alarms, Announcement
from phonoscope.home.baseline import basis_id, stats
from phonoscope.home.episodes import Episodes, dated
from phonoscope.home.records import Enrolment
from phonoscope.home.subject import SubjectMonitor
from phonoscope.home.voices import LIKELY, SAME_PERSON, HeardTurn, Talk, Traits, Voices
from phonoscope.home.watch import Watch
from phonoscope.measures.utterance import SAMPLE_S, Utterance
from phonoscope.messages import Message
from phonoscope.messages.result import Reason, Result
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.pipeline.phrases import confirmed, doubt_phrases
from phonoscope.speakers.diarization import Voice
from phonoscope.store import Store, consent
from phonoscope.store.database import StoreDamagedError, StoreError
from phonoscope.verdict import usability

_log = logging.getLogger(__name__)
_STOPPED_TALKING_S = 25.0  # longer than a segment can stay open
_STALE_S = 10 * MINUTE_S  # chosen, not measured: older speech says little of how someone is now


@contextmanager
def _surviving() -> Iterator[None]:
    """A full or failing disk must not stop an alert. The service reports the store's faults."""
    try:
        yield
    except StoreDamagedError:
        raise
    except StoreError as error:
        _log.debug("Home monitoring goes on without the store: %s", error)


class HomeMonitor:
    """It has no thread and reads no clock. The caller stores and publishes what it returns."""

    def __init__(
        self,
        analyzer: Analyzer,
        store: Store,
        config: HomeConfig,
        *,
        subject: str | None = None,
        device: str | None = None,
    ) -> None:
        """Without a `subject`, everyone who is enrolled in the store is monitored."""
        self._analyzer, self._store, self._config = analyzer, store, config
        self._subject, self._device = subject, device
        self.on_turn: Callable[[str | int, Utterance], None] | None = None
        """Gets the speech that may be published: a subject's or, with nobody enrolled, anyone's."""
        self._episodes = Episodes(store)
        self._alarms = Alarms(self._episodes, config)
        self._monitors: dict[str, SubjectMonitor] = {}
        self._voices = Voices(analyzer)
        self._watches: dict[str, Watch] = {}
        self._talks: dict[str | int, Talk] = {}
        """By subject or, with nobody enrolled, by the number of a voice."""
        self._names: list[tuple[str, str]] = []
        self._microphone: str | None = None
        self._now: Moment | None = None
        self._steady_s: float | None = None
        self._unsaved_s = 0.0
        self._loss = (0.0, 0.0)
        """The seconds of audio that were lost, and when."""
        self._is_closed = self._has_others = False
        self._refresh()
        with _surviving(), suppress(OSError):
            records.settle_consent(store)

    def check_subject(self) -> None:
        """Refuses what can only be a mistyped id, since nobody would be monitored."""
        if not self._subject or self.enrolled or not self._has_others:
            return
        if not (self._config.require_enrolment or self._store.erased_at(self._subject)):
            enrolled = ", ".join(map(repr, dict(consent.enrolment_names(self._store))))
            raise PhonoscopeError(
                f"the subject {self._subject!r} is not enrolled here, and {enrolled} would go "
                "unmonitored; correct --subject or the config's `subject`, or enrol them"
            )

    @property
    def enrolled(self) -> bool:
        return bool(self._monitors)

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(self._monitors)

    @property
    def listening(self) -> bool:
        """False while the microphone must stay closed."""
        return self.enrolled or not (self._config.require_enrolment or self._is_closed)

    @property
    def notices(self) -> tuple[Reason, ...]:
        """Why a change may be missed. They name nobody."""
        return tuple(dict.fromkeys(n for each in self._monitors.values() for n in each.notices))

    @property
    def status(self) -> str:
        """One line that names nobody, and says nothing of their speech."""
        if not self.listening:
            if self._has_others:
                return (
                    "Not listening: the subject that was named is not enrolled, and someone else "
                    "is. Correct --subject or the config's `subject`, or use `phonoscope enrol`."
                )
            if self._is_closed:
                anyone = " `phonoscope unmute --screen-anyone` screens whoever speaks instead."
                return (
                    "Not listening, since consent was withdrawn or the enrolment is gone. "
                    "`phonoscope enrol` starts monitoring."
                ) + ("" if self._config.require_enrolment else anyone)
            return "Not listening until someone is enrolled with `phonoscope enrol`."
        if not self.enrolled:
            who = "This subject is not enrolled" if self._subject else "Nobody is enrolled"
            return (
                f"{who}, so this device monitors no one: it screens whoever speaks, and raises "
                "no alert. `phonoscope enrol` starts monitoring."
            )
        if notices := self.notices:
            return " ".join(notice.text for notice in notices)
        count = len(self._monitors)
        return f"Monitoring {count} enrolled {'person' if count == 1 else 'people'}."

    def hear(
        self,
        sound: Utterance | Segment,
        now: Moment,
        *,
        microphone: str | None = None,
        lost_s: float = 0.0,
    ) -> list[Message]:
        """`microphone` is None for a recording. Of a segment, only what matters is measured."""
        with _surviving():
            self._refresh()
            if microphone != self._microphone:
                self._choose_baselines(self._names, microphone)
        self._let_time_pass(now)
        messages: list[Message] = []
        for monitor in self._monitors.values():
            monitor.listen((self._steady_s or 0.0) - now.steady_s)
        if lost_s:  # it may come with a segment that holds no speech
            self._loss = (self._lost_s(now) + lost_s, now.steady_s)
        turns = self._voices.turns(sound, now.steady_s, self._can_skip) if self.listening else ()
        # All are heard before any is filed, since a later turn can show that there is company.
        for key, turn, traits in [kept for turn in turns if (kept := self._sort(turn))]:
            talk = self._talks.setdefault(key, Talk(now))
            talk.join(turn, traits, now, self._lost_s(now))
            self._loss = (0.0, now.steady_s)
            extractor, screener = self._analyzer.extractor, self._analyzer.screener
            talk.doubt += doubt_phrases(extractor, screener, turn.utterance, turn.voice.seconds)
            if self._is_ready(key, talk):
                messages += self._judge(key, now)
        for watch in self._watches.values():
            watch.review()
        return self._sign(messages + self._advance(now))

    def tick(self, now: Moment) -> list[Message]:
        """About once a second, whether or not the microphone is open."""
        self.refresh()
        self._let_time_pass(now)
        messages: list[Message] = []
        for key, talk in list(self._talks.items()):
            if talk.waited_s >= _STOPPED_TALKING_S and self._has_enough(talk):
                messages += self._judge(key, now)
            elif talk.waited_s >= _STALE_S:
                del self._talks[key]
        return self._sign(messages + self._advance(now))

    def finish(self, now: Moment) -> list[Message]:
        """Judges what is pooled, and saves. Listening may go on afterwards."""
        messages = self.tick(now)
        if self._talks and not self.enrolled:  # the longest, to say that it was too short
            messages += self._judge(max(self._talks, key=self._speech_s), now)
        messages += self._judge_the_rest(now)
        self._save()
        return self._sign(messages)

    def acknowledge(self, episode: str | None, now: Moment) -> list[Message]:
        """One episode, or every open one."""
        self.refresh()
        return self._sign([*self._episodes.acknowledge(episode, now)])

    def announcement(self) -> Announcement | None:
        """What the device should say now. What the microphone hears meanwhile is to be dropped."""
        alarm = self._alarms.announcement(self._now) if self._now else None
        texts = [text for monitor in self._monitors.values() if (text := monitor.say())]
        if not texts:
            return alarm
        text = " ".join(dict.fromkeys(texts))
        return Announcement(f"{alarm.text} {text}", True) if alarm else Announcement(text)

    def refresh(self) -> None:
        """Takes up what `enrol`, `erase` and `acknowledge` have done from other processes."""
        with _surviving():
            self._refresh()

    def _refresh(self) -> None:
        self._episodes.refresh()
        everyone = consent.enrolment_names(self._store)
        names = [name for name in everyone if self._subject in (None, name[0])]
        self._is_closed = bool(everyone) or consent.is_closed(self._store, self._subject)
        self._has_others = names != everyone
        if self._is_closed and not self.enrolled:
            self._talks.clear()
        if names != self._names:
            self._choose_baselines(names, self._microphone)

    def _choose_baselines(self, names: list[tuple[str, str]], microphone: str | None) -> None:
        """Each person's newest that suits the models and the microphone, or else their newest."""
        before, chosen = self._monitors, {}
        for subject in dict(names):
            options = [
                before[subject]
                if subject in before and before[subject].enrolment.id == enrolment.id
                else self._monitor(enrolment)
                for enrolment in reversed(records.load_enrolments(self._store, subject))
            ]
            for monitor in options:
                monitor.use_microphone(microphone)
            if options:
                chosen[subject] = min(options, key=lambda m: (bool(m.obstacle), m.is_rebuilding))
        # Only now, so that a failed read cannot leave the home with nobody enrolled.
        self._monitors, self._names, self._microphone = chosen, names, microphone
        kept = {watch.monitor: watch for watch in self._watches.values()}
        self._watches = {
            subject: kept.get(monitor) or Watch(monitor, self._analyzer, self._voices)
            for subject, monitor in chosen.items()
        }
        for subject in before.keys() - self._monitors.keys():
            self._episodes.forget(subject)
        if before.keys() != self._monitors.keys():
            self._talks.clear()

    def _monitor(self, enrolment: Enrolment) -> SubjectMonitor:
        analyzer = self._analyzer
        holds = enrolment.is_measured_by(analyzer)
        basis = None if holds else basis_id(analyzer.bundle, analyzer.norms)
        state = records.load_state(self._store, enrolment, basis)
        is_known = self._voices.knows(enrolment)
        return SubjectMonitor(
            enrolment, state, analyzer, self._episodes, self._config, is_known=is_known
        )

    def _lost_s(self, now: Moment) -> float:
        lost_s, at_s = self._loss
        return lost_s if now.steady_s - at_s < _STOPPED_TALKING_S else 0.0

    def _can_skip(self, voice: Voice) -> bool:
        return self.enrolled and all(watch.can_skip(voice) for watch in self._watches.values())

    def _sort(self, turn: HeardTurn) -> tuple[str | int, HeardTurn, Traits] | None:
        """With the talk that it joins, if any. The watches hear it either way."""
        if not self.enrolled:
            if self.on_turn:
                self.on_turn(turn.speaker, turn.utterance)
            return turn.speaker, turn, Traits()
        traits = self._voices.traits(turn)
        speaker = Traits(Voice(turn.remembered), traits.voiceprint)
        similarity, subject = max(
            (watch.recognition.similarity(speaker), name) for name, watch in self._watches.items()
        )
        # By itself too, since a visitor's turn can be clustered with the subject's.
        alone = self._watches[subject].recognition.similarity(traits)
        is_theirs = min(similarity, alone) >= LIKELY or alone >= SAME_PERSON
        is_likely = max(similarity, alone) >= LIKELY
        for name, watch in self._watches.items():
            if name == subject or not is_likely:
                watch.hear(turn, traits, is_likely_theirs=is_likely)
            if not (is_theirs and name == subject):
                watch.monitor.hear_other_voice()
        if self.on_turn and alone >= SAME_PERSON:
            self.on_turn(subject, turn.utterance)
        return (subject, turn, traits) if is_theirs else None

    def _speech_s(self, key: str | int) -> float:
        return self._talks[key].evidence.speech_s

    def _has_enough(self, talk: Talk) -> bool:
        return not usability.shortage(talk.evidence, self._analyzer.rules.limits)

    def _is_ready(self, key: str | int, talk: Talk) -> bool:
        if not self._has_enough(talk):
            return False
        if isinstance(key, int) or talk.evidence.speech_s >= SAMPLE_S:
            return True
        monitor = self._monitors[key]
        speech = stats(talk.evidence, self._analyzer.norms)
        return bool(monitor.check) or monitor.is_pressing(speech)

    def _result(self, talk: Talk, subject: str | None) -> Result:
        source = "microphone" if self._microphone else "input"
        result = dated(self._analyzer.screener.judge(talk.evidence, source=source), talk.began)
        (result,) = confirmed([result], talk.doubt, "within this sample")
        quality = replace(result.quality, lost_s=round(talk.lost_s, 2))
        return replace(
            result, subject=subject, microphone=self._microphone, quality=quality, turns=talk.turns
        )

    def _judge(self, key: str | int, now: Moment) -> list[Message]:
        talk = self._talks.pop(key)
        if isinstance(key, int):
            return [self._result(talk, self._subject)]
        monitor, watch = self._monitors[key], self._watches[key]
        if watch.recognition.similarity(talk.traits) < SAME_PERSON:
            monitor.hear_other_voice()
            return []
        result = self._result(talk, key)
        monitor.hear_own_voice(talk.traits.voice)
        if result.screening.has_reason(*usability.RECORDING_FAULTS):
            return [result]
        speech = stats(talk.evidence, self._analyzer.norms)
        comparison, alerts = monitor.take(speech, result, now, has_company=watch.has_company)
        self._unsaved_s = HOUR_S
        return [replace(result, comparison=comparison), *alerts]

    def _judge_the_rest(self, now: Moment) -> list[Message]:
        ready = [key for key, talk in self._talks.items() if self._has_enough(talk)]
        messages = [message for key in ready for message in self._judge(key, now)]
        self._talks.clear()
        return messages

    def _let_time_pass(self, now: Moment) -> None:
        """An utterance may be dated before the last tick, but time here never runs backwards."""
        before = now.steady_s if self._steady_s is None else self._steady_s
        self._now, self._steady_s = now, max(before, now.steady_s)
        passed_s = self._steady_s - before
        self._unsaved_s += passed_s
        self._alarms.wait(passed_s)
        for talk in self._talks.values():
            talk.waited_s += passed_s
        for watch in self._watches.values():
            watch.monitor.wait(passed_s)
            watch.pass_time(self._steady_s)

    def _advance(self, now: Moment) -> list[Message]:
        # What was said before a question is no answer to it.
        asks = any(monitor.is_about_to_ask for monitor in self._monitors.values())
        earlier = self._judge_the_rest(now) if asks else []
        alerts = [alert for monitor in self._monitors.values() for alert in monitor.tick(now)]
        if asks or alerts or self._unsaved_s >= HOUR_S:
            self._save()
        return [*earlier, *alerts, *self._alarms.reminders(now)]

    def _save(self) -> None:
        self._unsaved_s = 0.0
        with _surviving():
            for monitor in self._monitors.values():
                monitor.save(self._store)

    def _sign(self, messages: list[Message]) -> list[Message]:
        return [replace(message, device=message.device or self._device) for message in messages]
