"""What is kept about an enrolled person, beside their messages. All of it goes with `erase`."""

from datetime import datetime
from typing import Any, TypeVar

import msgspec

from phonoscope.device.clock import Stamp
from phonoscope.home.baseline import WATCHED, BaselineStats, Sample, basis_id
from phonoscope.home.check import Check
from phonoscope.messages.result import Record
from phonoscope.models.voiceprint import Voiceprint
from phonoscope.pipeline.analyzer import Analyzer
from phonoscope.store import Store, consent

T = TypeVar("T")

_STATE = "course"  # the stored name
_VERSION = 2


class Consent(Record, kw_only=True):
    statement: str
    given_by: str
    time: datetime


class StoredEmbedding(Record, kw_only=True):
    encoder: str
    vector: tuple[float, ...]
    seconds: float


class Enrolment(Record, kw_only=True):
    """Never changed. Enrolling again adds another."""

    id: str
    subject: str
    made: Stamp
    consent: Consent
    bundle: str
    norms: str
    basis: str | None = None
    """What measured `speech`: see `baseline.basis_id`. Version 1 has only the two ids above."""
    voice_model: str
    microphone: str | None
    """None for recordings."""
    voiceprint: Voiceprint
    embedding: StoredEmbedding | None = None
    """Version 1 has only the voiceprint."""
    level_db: float | None = None
    """How loud the voice was at the microphone. Version 1 lacks it."""
    speech: BaselineStats
    within_norms: bool
    """False for someone whose usual speech is already outside the healthy range."""

    def is_measured_by(self, analyzer: Analyzer) -> bool:
        bundle, norms = analyzer.bundle, analyzer.norms
        same_files = (self.bundle, self.norms) == (bundle.id, norms.id)
        return same_files or self.basis == basis_id(bundle, norms)


class Episode(Record, kw_only=True):
    id: str
    level: tuple[BaselineStats, ...]
    """The speech that was alerted, from which a worsening is measured."""


class Rebuild(msgspec.Struct, kw_only=True):
    """A baseline that is being made anew, since the models have changed."""

    earlier: list[BaselineStats]
    """The baseline as the enrolment's models measured it."""
    heard: BaselineStats = BaselineStats()
    """All of today's speech, so that a worse speaker's best minute is not taken."""
    run: BaselineStats = BaselineStats()
    """The latest samples, none of them changed."""


class SubjectState(msgspec.Struct, kw_only=True):
    """What has happened since an enrolment. Times are on the scale of `Stamp.watched_s`."""

    basis: str | None = None
    """What measured the speech here, if not the enrolment's models. Each has its own state."""
    rebuild: Rebuild | None = None
    rebuilt: BaselineStats | None = None
    """It takes the place of the enrolment's speech."""
    watched_s: float = 0.0
    microphone: str | None = None
    level_db: float | None = None
    """How loud the person has lately been."""
    learned: list[BaselineStats] = []
    """The days that have joined the baseline."""
    days_heard: int = 0
    days: list[Sample] = []
    today: Sample | None = None
    day_began: Stamp
    recent: list[Sample] = []
    last_typical: Stamp
    last_typical_day: Stamp
    sudden: Episode | None = None
    drift: Episode | None = None
    check: Check | None = None
    heard_s: float = 0.0
    silences_s: list[float] = msgspec.field(default_factory=lambda: [0.0])
    """Each day's longest, with today's last."""
    others_s: float = 0.0
    """For how long other voices have been heard since the person's own."""
    others_heard_s: float | None = None
    elsewhere: int = 0
    """Samples in a row that sounded like another room."""
    notified: dict[str, str] = {}
    """The episode of each condition that was alerted and has not ended."""


_OUTLAST_MODELS = (
    *("watched_s", "microphone", "day_began", "last_typical", "last_typical_day", "check"),
    *("heard_s", "silences_s", "others_s", "others_heard_s", "notified", "level_db"),
)


def _without_movement(stored: Any) -> Any:
    """Version 1's sums of speech had a last column for articulatory movement."""
    if isinstance(stored, list):
        return [_without_movement(each) for each in stored]
    if not isinstance(stored, dict):
        return stored
    if "excess" in stored:
        return stored | {
            row: stored[row][: len(WATCHED)] for row in ("expected", "excess", "squares")
        }
    return {name: _without_movement(each) for name, each in stored.items()}


def _load(store: Store, kind: str, subject: str, key: str, as_type: type[T]) -> T | None:
    return store.documents.load(
        kind, subject, as_type, key=key, version=_VERSION, upgrade=_without_movement
    )


def load_enrolments(store: Store, subject: str) -> list[Enrolment]:
    found = (
        _load(store, consent.ENROLMENT, subject, key, Enrolment)
        for name, key in consent.enrolment_names(store)
        if name == subject
    )
    return list(filter(None, found))


def save_enrolment(store: Store, enrolment: Enrolment) -> None:
    subject, key = enrolment.subject, enrolment.id
    store.documents.save(consent.ENROLMENT, subject, enrolment, key=key, version=_VERSION)
    settle_consent(store)


def settle_consent(store: Store) -> None:
    """Closes a device to strangers once it has an enrolment."""
    consent.settle(store, enrolled=bool(consent.enrolment_names(store)))


def _key(enrolment: Enrolment, basis: str | None) -> str:
    return f"{enrolment.id}/{basis}" if basis else enrolment.id


def load_state(store: Store, enrolment: Enrolment, basis: str | None = None) -> SubjectState:
    """Under the enrolment's models, or under another `basis`, which starts with a rebuild."""
    subject, made = enrolment.subject, enrolment.made
    if state := _load(store, _STATE, subject, _key(enrolment, basis), SubjectState):
        return state
    if basis is None:
        return SubjectState(
            microphone=enrolment.microphone,
            day_began=made,
            last_typical=made,
            last_typical_day=made,
        )
    # Always from the enrolment's own baseline, so that upgrades cannot add up to a decline.
    first = load_state(store, enrolment)
    keys = (key for _, key in store.documents.names(_STATE) if key.startswith(enrolment.id))
    states = filter(None, (_load(store, _STATE, subject, key, SubjectState) for key in keys))
    last = max(states, key=lambda state: state.watched_s, default=first)
    return SubjectState(
        basis=basis,
        rebuild=Rebuild(earlier=[enrolment.speech, *first.learned]),
        **{name: getattr(last, name) for name in _OUTLAST_MODELS},
    )


def save_state(store: Store, enrolment: Enrolment, state: SubjectState) -> None:
    subject, key = enrolment.subject, _key(enrolment, state.basis)
    with store.transaction():
        if (subject, enrolment.id) in consent.enrolment_names(store):  # or it was just erased
            store.documents.save(_STATE, subject, state, key=key, version=_VERSION)
