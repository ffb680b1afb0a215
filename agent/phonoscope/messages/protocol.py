"""What travels over MQTT beside the stored messages: health, requests and responses."""

from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from phonoscope.messages import Progress
from phonoscope.messages.result import Reason, Record

Verb = Literal[
    "status",
    "mute",
    "unmute",
    "replay",
    "exam",
    "stop",
    "move",
    "acknowledge",
    "enrolments",
    "enrol",
    "withdraw",
]
Muted = Literal["local", "remote"]
Listening = Literal["listening", "fault", "muted", "waiting", "exam", "lent", "file"]
SequenceNumber = Annotated[int, Meta(ge=1, le=2**53)]
_Name = Annotated[str, Meta(max_length=200)]
_Id = Annotated[str, Meta(pattern=r"^[\w-]{1,64}$")]

LONGEST_REQUEST_BYTES = 4096


class Refusal(StrEnum):
    """Why a request was not carried out, where whoever asked can act on that."""

    EXPIRED = auto()
    BUSY = auto()
    CHANGED = auto()
    UNKNOWN = auto()


class Deadline(Record, kw_only=True):
    """A moment by the agent's own uptime, which no wrong clock can move."""

    run: _Name
    uptime_s: float


class Health(Record, kw_only=True, tag_field="type", tag="health"):
    """How the device is. It says nothing of anyone's speech, and names nobody."""

    schema: Literal[1] = 1
    device: str
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    interval_s: int
    """The longest time until the next one."""
    version: str
    bundle: str
    norms: str
    run: str | None = None
    """New at each start of the agent. Two that take turns are two devices with one id."""
    uptime_s: float = 0.0
    state: Listening = "listening"
    """Nobody is screened while `waiting` for an enrolment, or `lent` to one or to a command."""
    exam: str | None = None
    """The id of the exam that is running."""
    enrolment: str | None = None
    """The id of the enrolment that is being recorded."""
    microphone: str | None = None
    muted: Muted | None = None
    """A `local` mute can be undone only on the device."""
    lost_s: float = 0.0
    """Audio dropped since the start."""
    outbox: int = 0
    dropped: int = 0
    """Messages that were ever given up before the broker had them."""
    stream: str | None = None
    sequence: Annotated[int, Meta(ge=0, le=2**53)] = 0
    """The last number given out in `stream`."""
    clock_trusted: bool | None = None
    enrolled: bool = False
    note: str | None = None
    """What home monitoring is doing, in words."""
    notices: tuple[Reason, ...] = ()
    """Why home monitoring may miss a change: `rebuilding_baseline`, `only_other_voices`,
    `new_model`, `new_microphone` or `new_room`."""
    faults: tuple[Reason, ...] = ()
    """Their codes are `microphone`, `speaker`, `button`, `store`, `store_damaged` and `broker`."""
    omitted: tuple[str, ...] = ()
    """The texts that were left out to fit a broker's limit on size."""

    def deadline(self, after_s: float) -> Deadline | None:
        """At most `after_s` after this was received. None for an agent that takes no deadline."""
        return Deadline(run=self.run, uptime_s=self.uptime_s + after_s) if self.run else None


NOBODY_ENROLLED = (
    "this device does not listen until someone is enrolled. Enrol the person first, or start the "
    "exam on the device itself"
)
"""Why it refuses an exam from another machine."""


class Request(Record, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The payload of `request/<verb>`. A misspelt field is refused, since it would be ignored."""

    transaction: _Name | int | None = None
    expires: Annotated[datetime, Meta(tz=True)] | None = None
    deadline: Deadline | None = None
    """As `expires`, but by the `run` and `uptime_s` of the device's health."""
    stream: _Name | None = None
    """`replay`: the current stream, if not set."""
    first: SequenceNumber | None = None
    """`replay`: required."""
    last: SequenceNumber | None = None
    """`replay`: up to the newest, if not set."""
    protocol: _Name | None = None
    """`exam`: a shipped protocol. The configured one, if not set."""
    subject: _Name | None = None
    """`exam`. Required by `move`, `enrol` and `withdraw`."""
    exam: _Id | None = None
    """`exam`: the id to give it, so that a repeat starts no second one. `stop` and `move`."""
    enrolment: _Id | None = None
    """`enrol`: the id to give it, likewise. `stop`."""
    consent: _Name | None = None
    """`enrol`: the full name of who agrees to the statement. Giving it is the agreement."""
    set_up_examiner: bool = False
    """`exam`: first learn the examiner's voice, from ten seconds of it."""
    last_known_well: Annotated[datetime, Meta(tz=True)] | None = None
    """`exam`."""
    sent: Annotated[datetime, Meta(tz=True)] | None = None
    """`exam`: now, by the clock of `last_known_well`, in case the device's own is wrong."""
    episode: _Name | None = None
    """`acknowledge`: every open alert, if not set."""
    alert: _Name | None = None
    """`acknowledge`: the id of the alert that was seen. Refused if it has changed since."""


class Replayed(Record, kw_only=True):
    stream: str
    first: SequenceNumber
    last: Annotated[int, Meta(ge=0, le=2**53)]
    count: int
    """Messages that follow on their usual topics."""
    gone: tuple[tuple[SequenceNumber, SequenceNumber], ...] = ()
    """Ranges, both ends included, that were erased, expired or lost. Do not ask for them again."""


class Enrolled(Record, kw_only=True):
    subject: str
    given_by: str
    time: datetime
    """Of the latest consent."""


class EnrolmentProgress(Record, kw_only=True):
    enrolment: str
    subject: str
    phase: Literal["prompting", "recording", "enrolled", "failed"]
    speech_s: float
    wanted_s: float
    notices: tuple[str, ...] = ()
    """What is wrong with the sound or, at the end, what a carer should know."""


class Enrolments(Record, kw_only=True):
    statement: str
    """What a person agrees to by being enrolled."""
    people: tuple[Enrolled, ...]
    progress: EnrolmentProgress | None = None
    """During and after an enrolment that was requested."""


class Response(Record, kw_only=True, tag_field="type", tag="response"):
    schema: Literal[1] = 1
    transaction: str | int | None = None
    ok: bool = True
    error: str | None = None
    refusal: str | None = None
    """With some errors: `expired`, `busy`, `changed` or `unknown`."""
    health: Health | None = None
    """`status`, `mute`, `unmute`, `exam` and `stop`, and with `expired` or `busy`."""
    progress: Progress | None = None
    """`status`, during and just after an exam."""
    subject: str | None = None
    """`status`: whose exam that is."""
    enrolments: Enrolments | None = None
    """`enrolments`, `enrol` and `withdraw`."""
    replayed: Replayed | None = None
    exam: str | None = None
    """`exam`: the id of the exam that has started."""
    broker: str | None = None
    """`status`, on the device alone: where the agent publishes."""
    omitted: tuple[str, ...] = ()
    """The texts that were left out to fit a broker's limit on size."""
