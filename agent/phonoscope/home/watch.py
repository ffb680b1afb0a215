"""Follows the latest turns in any voice, to start a spoken check and to hear its answer.

It needs less to suspect a voice than filing does to name one, since a stroke can change a voice.
All that it knows is in memory: other people have not consented to being stored.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from phonoscope.device.clock import MINUTE_S
from phonoscope.home.changes import CHANGED, LEANING, MARKED, SUDDEN, USUAL
from phonoscope.home.check import Answer
from phonoscope.home.recognition import Recognition
from phonoscope.home.subject import SubjectMonitor
from phonoscope.home.voices import LIKELY, RESEMBLES, SAME_PERSON, SURE, HeardTurn, Traits, Voices
from phonoscope.measures.evidence import Evidence
from phonoscope.measures.profile import compare
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.speakers.diarization import Voice
from phonoscope.verdict import usability
from phonoscope.verdict.judgement import judge
from phonoscope.verdict.score import points

# These were chosen, not measured.
_TURNS, _RUN_TURNS, _TURNS_S = 48, 12, 10 * MINUTE_S
_ASKED_S = 30 * MINUTE_S
"""Another voice is asked about no more often than this."""
_COMPANY_S = 2 * MINUTE_S
_SAMPLED_EVERY_S = 20.0

# These were tuned by `evaluate --only home --tuning`. Similarities are log-likelihood ratios.
_SAME_VOICE, _MAYBE_SAME_VOICE = 0.0, -2.0
_UNLIKE = -1.5
_MORE_ALIKE, _FAR_MORE_ALIKE, _ANOTHER_PERSON = 1.0, 2.0, 4.0
"""By how much one voice is more like the subject's than another is."""
_SAME_PLACE_DB = 6.0
_LEAST_TURN_S, _FULL_ANSWER_S = 1.5, 5.0
_ALONE_S = 15.0
"""Slurring that goes on this long, without the subject's usual speech between, may be theirs."""


@dataclass(frozen=True, slots=True)
class _Speech:
    """A turn, or several together, and what it says of the subject."""

    voice: Voice
    seconds: float
    is_enough: bool
    is_audible: bool
    similarity: float
    is_distant: bool
    change: float | None
    """None if the baseline does not hold for it."""
    points: float
    """The verdict's."""
    is_atypical: bool
    is_outside_norms: bool

    def differs(self, limit: float) -> bool:
        return self.change is not None and self.change >= limit

    @property
    def resembles(self) -> bool:
        return self.similarity >= (LIKELY if self.is_distant else RESEMBLES)

    @property
    def is_odd(self) -> bool:
        """The least that speech shows if it is part of a change."""
        if self.resembles and self.change is not None:
            return self.differs(USUAL)
        return self.points >= LEANING

    def shows(self, limit: float) -> bool:
        """Whether it may be the subject's, and can be trusted to have changed that far."""
        return self.resembles and self.is_enough and self.is_audible and self.differs(limit)


@dataclass(frozen=True, slots=True)
class _Bar:
    """Gross signs pass it in a few seconds, and slight ones only if they last."""

    points: float
    point_seconds: float

    def is_passed(self, speech: _Speech) -> bool:
        return (speech.points - self.points) * speech.seconds >= self.point_seconds


# Tuned likewise. The less a voice can be the subject's, the more it has to show.
_RESEMBLING = _Bar(LEANING, 3.0)
_NEAR = _Bar(2.0, 6.0)
_DISTANT = _Bar(2.5, 20.0)
_IN_PROGRAMME = _Bar(3.0, 30.0)


@dataclass(frozen=True, slots=True)
class _Turn:
    at_s: float
    speaker: int
    evidence: Evidence
    traits: Traits
    speech: _Speech
    is_likely_theirs: bool
    """By all that was heard of its speaker, which tells more than a word or two does."""


class Watch:
    """For one subject. It is given every turn but those of the other subjects."""

    def __init__(self, monitor: SubjectMonitor, analyzer: Analyzer, voices: Voices) -> None:
        self.monitor, self._analyzer, self._encoder = monitor, analyzer, voices.encoder
        self.recognition = Recognition(monitor.enrolment, voices)
        self._turns: deque[_Turn] = deque(maxlen=_TURNS)
        self._answers: deque[_Turn] = deque(maxlen=_TURNS)
        self._slurred: deque[_Turn] = deque(maxlen=_TURNS)
        """Since the subject last spoke as usual."""
        self._unreviewed: list[_Turn] = []
        self._suspect: _Speech | None = None
        """What the check is about."""
        self._asked: deque[tuple[float, _Speech]] = deque(maxlen=_TURNS)
        """What earlier checks were about, and when."""
        self._steady_s, self._company_s = 0.0, -math.inf

    @property
    def has_company(self) -> bool:
        """Whether someone who slurs is taking turns with the subject, who speaks as usual."""
        alone_s = sum(turn.speech.seconds for turn in self._slurred)
        return self._steady_s - self._company_s < _COMPANY_S and alone_s < _ALONE_S

    def pass_time(self, steady_s: float) -> None:
        self._steady_s = steady_s
        self.recognition.forget_old(steady_s)
        for turns, kept_s in ((self._turns, _TURNS_S), (self._slurred, _COMPANY_S)):
            while turns and steady_s - turns[0].at_s > kept_s:
                turns.popleft()
        while self._asked and steady_s - self._asked[0][0] > _ASKED_S:
            self._asked.popleft()
        check = self.monitor.check
        if not (check and check.listens):
            self._answers.clear()
        if self._suspect and not check:  # it has ended in an alert
            self._asked.append((steady_s, self._suspect))
            self._suspect = None

    def can_skip(self, voice: Voice) -> bool:
        """A distant voice that is not the subject's is only sampled, while it stays ordinary."""
        if self.monitor.check or not self.monitor.is_distant(voice):
            return False
        if self.recognition.resemblance(voice.embedding) >= _UNLIKE:
            return False
        lately = (t.speech for t in self._turns if self._steady_s - t.at_s < _SAMPLED_EVERY_S)
        samples = [each for each in lately if each.is_distant and each.seconds >= _LEAST_TURN_S]
        return bool(samples) and samples[-1].points < _DISTANT.points

    def hear(self, heard: HeardTurn, traits: Traits, *, is_likely_theirs: bool) -> None:
        evidence = heard.utterance.evidence
        speech = self._weigh(evidence, traits)
        turn = _Turn(self._steady_s, heard.speaker, evidence, traits, speech, is_likely_theirs)
        self._turns.append(turn)
        self._unreviewed.append(turn)
        if (check := self.monitor.check) and check.listens:
            self._answers.append(turn)
        if speech.seconds >= _LEAST_TURN_S:
            self._follow_company(turn)
        if not speech.is_distant:
            may_be_changed = speech.points >= LEANING and not self.has_company
            self.recognition.learn(traits, self._steady_s, may_be_changed=may_be_changed)

    def review(self) -> None:
        """After all the turns of an utterance, since a later one can explain an earlier."""
        turns, self._unreviewed = self._unreviewed, []
        if turns and (check := self.monitor.check) and check.listens:
            self._take_answer()
        elif not (self._suspect or self.has_company):
            runs = (run for last in turns for run in self._runs(last, self._turns))
            suspect = next(filter(self._is_suspicious, runs), None)
            if suspect and self.monitor.start_check():
                self._suspect = suspect

    def _weigh(self, evidence: Evidence, traits: Traits) -> _Speech:
        """A declared first language is the subject's, and says nothing of this speaker."""
        norms, rules, config = self._analyzer.norms, self._analyzer.rules, self._analyzer.config
        screening = judge(evidence, norms, rules, task="free", language=config.language).screening
        signs = points(compare(evidence, norms), rules.free)
        is_off = screening.is_outside_norms or signs >= LEANING
        return _Speech(
            voice=traits.voice,
            seconds=evidence.speech_s,
            is_enough=not usability.shortage(evidence, rules.limits),
            is_audible=not usability.recording_faults(evidence, rules.limits.utmost()),
            similarity=self.recognition.similarity(traits),
            is_distant=self.monitor.is_distant(traits.voice),
            change=self.monitor.comparable_change(evidence, is_off=is_off),
            points=signs,
            is_atypical=screening.verdict == "atypical",
            is_outside_norms=screening.is_outside_norms,
        )

    def _together(self, turns: Sequence[_Turn]) -> _Speech:
        if len(turns) == 1:
            return turns[0].speech
        evidence = sum((turn.evidence for turn in turns), Evidence())
        return self._weigh(evidence, sum((turn.traits for turn in turns), Traits()))

    def _alike(self, one: _Speech, other: _Speech) -> float:
        return self._encoder.similarity(
            one.voice.embedding, other.voice.embedding, "same_recording"
        )

    def _may_be_one_voice(self, earlier: _Turn, last: _Turn) -> bool:
        one, other = earlier.speech, last.speech
        lead = other.similarity - one.similarity
        if (one.resembles or other.resembles) and abs(lead) > _ANOTHER_PERSON:
            return False
        if other.resembles and not one.is_odd and lead > _FAR_MORE_ALIKE:
            return False  # a partner's ordinary turns must not dilute the subject's
        if earlier.speaker == last.speaker or (one.resembles and other.resembles):
            return True
        return (
            bool(one.voice.seconds and other.voice.seconds)
            and abs(one.voice.level_db - other.voice.level_db) < _SAME_PLACE_DB
            and self._alike(one, other) >= _SAME_VOICE
        )

    def _runs(self, last: _Turn, among: Sequence[_Turn]) -> Iterator[_Speech]:
        """A voice's turns up to `last`, from each at which a change may have begun.

        None between is left out, or anyone's worst turns would add up to a disorder.
        """
        if not last.speech.is_odd:
            return
        earlier = takewhile(lambda turn: turn is not last, among)
        run = [*(turn for turn in earlier if self._may_be_one_voice(turn, last)), last]
        for first in reversed(range(len(run))[-_RUN_TURNS:]):
            if run[first].speech.is_odd:
                if not (speech := self._together(run[first:])).is_odd:
                    return
                yield speech

    def _is_suspicious(self, speech: _Speech) -> bool:
        is_firm = speech.similarity >= SURE or speech.seconds >= _ALONE_S
        # A healthy visitor can be far from the subject's baseline, but not from the norms.
        is_changed = speech.shows(SUDDEN if is_firm else MARKED) and _RESEMBLING.is_passed(speech)
        if speech.similarity >= SAME_PERSON:
            return is_changed
        is_atypical = speech.is_atypical and self._bar_for_stranger(speech).is_passed(speech)
        return (is_changed or is_atypical) and not self._was_asked_about(speech)

    def _bar_for_stranger(self, speech: _Speech) -> _Bar:
        """Among a television's many voices, some speech is atypical by chance or by accent."""
        if speech.resembles or not speech.voice.seconds:
            return _NEAR
        others = (turn.speech for turn in self._turns if turn.speech.is_distant)
        talk = sum((each.voice for each in others if not (each.resembles or each.is_odd)), Voice())
        if talk.seconds >= _LEAST_TURN_S and speech.voice.level_db < talk.level_db + _SAME_PLACE_DB:
            return _IN_PROGRAMME
        return _DISTANT if speech.is_distant else _NEAR

    def _was_asked_about(self, speech: _Speech) -> bool:
        """Slurred voices sound alike, so a visitor's excuses none that resembles the subject's."""
        least = _SAME_VOICE if speech.resembles else _MAYBE_SAME_VOICE
        earlier = (each for _, each in self._asked if each.resembles or not speech.resembles)
        return any(self._alike(each, speech) >= least for each in earlier)

    def _is_usual(self, speech: _Speech, suspect: _Speech | None) -> bool:
        """The subject's usual speech. A partner must not pass for a subject who is the suspect."""
        least = SAME_PERSON
        if suspect:
            beyond = min(suspect.similarity + _FAR_MORE_ALIKE, SAME_PERSON)
            least = max(RESEMBLES, beyond, min(suspect.similarity, SURE) - _MORE_ALIKE / 2)
        if speech.similarity < least or not (speech.resembles and speech.is_audible):
            return False
        if speech.change is None:
            return not (self.monitor.enrolment.within_norms and speech.is_outside_norms)
        is_full = speech.seconds >= _FULL_ANSWER_S
        is_suspect = not suspect or suspect.resembles or not _is_other(suspect, than=speech)
        if is_suspect and self.monitor.enrolment.within_norms and speech.points >= LEANING:
            return is_full and not speech.differs(USUAL)
        return not speech.differs(CHANGED if is_full and not speech.is_atypical else USUAL)

    def _follow_company(self, turn: _Turn) -> None:
        speech = turn.speech
        if speech.is_odd:
            if speech.resembles or (not speech.is_distant and speech.points >= _NEAR.points):
                self._slurred.append(turn)
            return
        slurred = self._together(self._slurred) if self._slurred else None
        if not self._is_usual(speech, slurred):
            return
        self._slurred.clear()
        if not (slurred and slurred.is_atypical and _is_other(slurred, than=speech)):
            return
        if _NEAR.is_passed(slurred) or (slurred.is_enough and not slurred.resembles):
            self._company_s = turn.at_s

    def _take_answer(self) -> None:
        answer = self._answer()
        self.monitor.hear_answer(answer, has_company=self.has_company)
        if answer in (Answer.USUAL, Answer.CHANGED):
            self._turns.clear()
        if answer is Answer.USUAL:
            suspect, self._suspect = self._suspect, None
            if suspect and not suspect.resembles:  # the subject's own signs may come back
                self._asked.append((self._steady_s, suspect))

    def _answer(self) -> Answer:
        near = [t for t in self._answers if t.speech.resembles or not t.speech.is_distant]
        ordinary = [turn for turn in near if _may_be_usual(turn.speech)]
        options = [*([turn] for turn in near), [t for t in near if t.speech.resembles], ordinary]
        for speech in map(self._together, filter(None, options)):
            if speech.is_enough and self._is_usual(speech, self._suspect):
                return Answer.USUAL

        # While there may be a usual answer under way, the device hears it out.
        begun = self._together(ordinary) if ordinary else None
        if begun and (begun.seconds < _LEAST_TURN_S or begun.is_odd or begun.similarity < _UNLIKE):
            begun = None
        runs = [run for last in self._answers for run in self._runs(last, self._answers)]
        changed = (run for run in runs if not begun or _is_other(begun, than=run))
        if not self.has_company and any(map(self._confirms, changed)):
            return Answer.CHANGED
        if theirs := [turn for turn in self._answers if turn.is_likely_theirs]:
            speech = self._together(theirs)
            if not speech.is_enough or speech.similarity >= LIKELY:
                return Answer.UNCLEAR
        is_slurred = any(run.is_enough and run.points >= _NEAR.points for run in runs)
        return Answer.STRANGER if is_slurred and not begun else Answer.NONE

    def _confirms(self, answer: _Speech) -> bool:
        """The less the check's cause said of the subject, the more the answer has to."""
        suspect = self._suspect
        is_repeat = not suspect or (suspect.resembles and not _is_other(suspect, than=answer))
        if not is_repeat:
            return answer.shows(MARKED)
        if answer.is_atypical and self.monitor.enrolment.within_norms:
            return answer.shows(USUAL)
        return answer.shows(CHANGED if not suspect or suspect.differs(MARKED) else SUDDEN)


def _is_other(speech: _Speech, *, than: _Speech) -> bool:
    """Whether, of the two, `speech` is clearly the less likely to be the subject's."""
    return speech.similarity + _MORE_ALIKE <= than.similarity


def _may_be_usual(speech: _Speech) -> bool:
    if speech.resembles and not speech.differs(CHANGED):
        return True
    return speech.similarity >= _UNLIKE and speech.points < _NEAR.points
