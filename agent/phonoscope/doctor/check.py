"""The outcome of one check."""

from typing import Literal

import msgspec

Status = Literal["ok", "warning", "failed", "skipped"]


class Check(msgspec.Struct, frozen=True, tag_field="type", tag="check"):
    name: str
    status: Status
    text: str
    """What was found, and how to mend it if it is wrong."""
    values: dict[str, float] = {}
    """What was measured, for programs."""
