"""The steps of an exam, as a clinic writes them in YAML."""

from os import PathLike
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from phonoscope.config import Section
from phonoscope.config.typed_yaml import read_yaml
from phonoscope.core import PhonoscopeError
from phonoscope.core.phonology import IS_VOWEL
from phonoscope.messages.result import Task
from phonoscope.pipeline.tasks import CONNECTED_TASKS, LONGEST_TAKE_S, TASKS
from phonoscope.text.lexicon import pronounce_text

_FOLDER = Path(__file__).with_name("protocols")
PROTOCOLS = tuple(sorted(path.stem for path in _FOLDER.glob("*.yaml")))
_VERSION = 1
_MOST_SPOKEN_WORDS = 25  # nobody repeats a passage from memory
THIS_MONTH = "this month"
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_MOST_STEPS = 50  # far beyond any clinical protocol; it bounds a summary's size
_MOST_IN_RESERVE = 5

Name = Annotated[
    str,
    Meta(
        pattern=r"^\w[\w .-]{0,63}\Z",
        description="up to 64 letters, digits, spaces, dots or hyphens",
    ),
]
Sentence = Annotated[str, Meta(min_length=1, max_length=500)]


class Step(Section, frozen=True, kw_only=True):
    id: Name
    task: Task
    instruction: Sentence
    text: Annotated[str, Meta(min_length=1, max_length=3000)] | None = None
    """Shown large. For `reading` and `word`, the take is compared with it."""
    answers: Annotated[tuple[Name, ...], Meta(max_length=20)] = ()
    """With them, the instruction is a question. It gives an observation, and no result."""
    required: bool = True
    wait_s: Annotated[float, Meta(ge=1, le=120)] = 7.0
    """How long the person has to begin."""
    pause_s: Annotated[float, Meta(ge=0.5, le=30)] | None = None
    """The silence that ends a finished response."""
    longest_s: Annotated[float, Meta(ge=2, le=LONGEST_TAKE_S)] | None = None

    def __post_init__(self) -> None:
        if self.is_scripted and not self.syllables:
            raise ValueError(f"a {self.task} step needs a `text` to say; add it")
        if self.answers and (self.task != "free" or self.text):
            raise ValueError("a step with `answers` needs the task `free`, and takes no `text`")
        for answer in self.possible_answers:
            pronounce_text(answer)

    @property
    def possible_answers(self) -> tuple[str, ...]:
        return MONTHS if THIS_MONTH in self.answers else self.answers

    @property
    def is_spoken(self) -> bool:
        """Whether the device says the text, so that the person repeats it."""
        return bool(self.text and len(self.text.split()) <= _MOST_SPOKEN_WORDS)

    @property
    def is_scripted(self) -> bool:
        return TASKS[self.task].finished_s is None

    @property
    def script(self) -> str | None:
        """The text, if the take is compared with it."""
        return self.text if self.is_scripted else None

    @property
    def syllables(self) -> int:
        """Of a scripted step's text, or else 0."""
        words = pronounce_text(self.script) if self.script else []
        return sum(int(IS_VOWEL[list(word.pronunciations[0])].sum()) for word in words)


SET_UP = Step(
    id="(examiner)",  # which no protocol can name a step
    task="free",
    instruction="Examiner only. After the beep, read this aloud, or talk for ten seconds",
    text="I am the examiner. The device is learning my voice, so that it can leave out whatever I "
    "say. It keeps no recording of me, and forgets my voice as soon as this exam is over.",
    wait_s=10,
    longest_s=10,
)
"""Comes before the first step, if the examiner asks for it."""


class Protocol(Section, frozen=True, kw_only=True):
    version: Annotated[int, Meta(ge=1)] = _VERSION
    name: Name
    limits: tuple[Sentence, ...] = ()
    """What the exam cannot tell. The summary repeats it."""
    steps: tuple[Step, ...]
    reserve: Annotated[tuple[Step, ...], Meta(max_length=_MOST_IN_RESERVE)] = ()
    """More connected speech. After the steps, each is asked for while the exam is undecided."""

    def __post_init__(self) -> None:
        if self.version > _VERSION:
            raise ValueError("this protocol is for a later release; upgrade Phonoscope")
        if not 1 <= len(self.steps) <= _MOST_STEPS:
            raise ValueError(f"`steps` must list from 1 to {_MOST_STEPS} steps")
        if any(step.answers or step.task not in CONNECTED_TASKS for step in self.reserve):
            raise ValueError(
                "a step in `reserve` needs the task `reading` or `free`, and takes no `answers`"
            )
        ids = [step.id for step in (*self.steps, *self.reserve)]
        if repeated := next((name for name in ids if ids.count(name) > 1), None):
            raise ValueError(f"two steps have the id {repeated!r}; rename one")
        if not any(step.required and not step.answers for step in self.steps):
            raise ValueError("no step is required; remove `required: false` from one")


def shipped_protocol(name: str) -> Protocol:
    """Never opens another file, so `name` may come from the network."""
    known = name.strip().lower().replace("_", "-")
    if known not in PROTOCOLS:
        raise PhonoscopeError(f"no protocol is named {name!r}; use {' or '.join(PROTOCOLS)}")
    return read_yaml(_FOLDER / f"{known}.yaml", Protocol)


def load_protocol(name_or_path: str | PathLike[str]) -> Protocol:
    """A bare name is a shipped protocol's. Anything with a suffix or a folder is a file."""
    path = Path(name_or_path)
    if path.suffix or path.parent.name:
        return read_yaml(path, Protocol)
    return shipped_protocol(path.name)
