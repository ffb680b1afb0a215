"""What the page needs of the devices, whether they are behind a broker or on this machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from phonoscope.delivery.protocol import Health, Request, Response, Verb


@dataclass(frozen=True, slots=True)
class Status:
    online: bool | None = None
    """None if that is not known."""
    health: Health | None = None
    health_at: datetime | None = None
    """By this machine's clock, where possible."""


class Fleet(Protocol):
    @property
    def source(self) -> str:
        """Where results come from, in words."""

    @property
    def fault(self) -> str | None:
        """Why results are not arriving."""

    @property
    def skipped(self) -> Mapping[str, int]:
        """Messages that were not stored, by cause."""

    def statuses(self) -> dict[str, Status]: ...

    def ask(self, device: str, verb: Verb, request: Request) -> Response:
        """Raises PhonoscopeError if no answer comes."""
