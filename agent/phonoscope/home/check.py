"""The spoken check: the device asks how the person feels, and waits for their answer."""

from enum import Enum, auto

import msgspec

from phonoscope.home import wording
from phonoscope.home.baseline import Sample
from phonoscope.messages.result import Reason

ANSWER_S = 30.0
"""The wait after each question. A long answer takes up to 10 s to end as a segment."""
_STRANGER_ANSWER_S = 20.0
"""The only wait, if all that answers is atypical speech in an unknown voice. Chosen to leave the
person 10 s in which to begin."""
_QUESTIONS = (wording.ASK, wording.ASK_AGAIN)


class Answer(Enum):
    """What has been heard since the first question."""

    NONE = auto()
    STRANGER = auto()
    """Only atypical speech in an unknown voice."""
    UNCLEAR = auto()
    """The person, too briefly or faintly to judge."""
    CHANGED = auto()
    USUAL = auto()


class Check(msgspec.Struct, kw_only=True):
    """Part of a subject's state. Times are on the scale of `Stamp.watched_s`."""

    cause: Sample | None
    """None for speech in a voice that was not recognised."""
    asked: int = 0
    due_s: float = 0.0
    listens: bool = False
    """Whether speech has begun since the first question. What began before it is no answer."""
    spoke: bool = False
    stranger_spoke: bool = False
    """Whether atypical speech in an unknown voice has answered."""
    changed: bool = False
    """Whether changed speech has, in a voice that resembles the person's."""

    def listen(self, began_s: float) -> None:
        self.listens |= bool(self.asked) and began_s >= self.due_s - self.asked * ANSWER_S

    def note(self, answer: Answer) -> None:
        self.spoke, self.stranger_spoke = answer is Answer.UNCLEAR, answer is Answer.STRANGER
        self.changed = answer is Answer.CHANGED

    def _waits_no_more(self) -> bool:
        return self.changed or self.stranger_spoke

    def is_due(self, watched_s: float) -> bool:
        saved_s = self._waits_no_more() * (ANSWER_S - _STRANGER_ANSWER_S)
        return self.changed or watched_s >= self.due_s - saved_s

    def ask(self, watched_s: float) -> str | None:
        """The next question, or None if the check is over."""
        if self.asked == len(_QUESTIONS) or self._waits_no_more():
            return None
        self.asked, self.due_s = self.asked + 1, watched_s + ANSWER_S
        return _QUESTIONS[self.asked - 1]

    @property
    def outcome(self) -> Reason:
        if self.changed:
            return wording.CHANGED_ANSWER
        return wording.BRIEF_ANSWER if self.spoke else wording.NO_ANSWER
