"""The payload of the `profile` topic."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from phonoscope.messages.result import Record

Share = Annotated[float, Meta(ge=0, le=1)]


class LiveProfile(Record, kw_only=True, tag_field="type", tag="profile"):
    """One for each second of a voice's speech. It is never stored, and it is no verdict."""

    schema: Literal[1] = 1
    device: str
    subject: str | None = None
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    """When it was sent, which is after the utterance has ended."""
    shares: dict[str, Share] | None
    """The share of speech frames that have each of the 15 features, in a sparse random sample
    of about the last minute of speech. None for a voice's first seconds."""
    healthy: dict[str, Share] | None
    """The same for healthy speech in a quiet room. None where no norms apply."""
