"""A log entry, as it is seen from outside."""

import re
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import AfterValidator, Field

from feedback.client.wire.base import Identifier, PageQuery, Wire

_PATTERN = re.compile(r"(?:(?:[a-z0-9_-]+|\*)\.)*(?:[a-z0-9_-]+|\*|>)")


class LogEntry(Wire):
    position: int = Field(description="Counts from 1 in each project, in the order of commits.")
    type: str
    version: int = Field(default=1, description="Of the schema of `data`.")
    actor: str
    via: str
    occurred_at: datetime
    about: UUID = Field(description="The event, member, key, queue or rule that changed.")
    topics: list[str] = []
    data: dict[str, Any]


def _check_pattern(pattern: str) -> str:
    if not _PATTERN.fullmatch(pattern):
        raise ValueError(
            "must be lower-case names between dots, with `*` for one name or a final `>` for "
            "the rest, such as request.*"
        )
    return pattern


class LogQuery(PageQuery):
    after: int = Field(default=0, ge=0, lt=10**18, description="The last position already seen.")
    topic: list[Annotated[Identifier, AfterValidator(_check_pattern)]] = Field(
        default=[], max_length=50, description="Patterns; an entry on any of them arrives once."
    )
    about: UUID | None = Field(default=None, description="Only the entries on this object.")
    wait: float = Field(default=0, ge=0, allow_inf_nan=False, description="Seconds; capped.")

    @property
    def start(self) -> int:
        return max(self.after, int(self.cursor or 0))


class LogPage(Wire):
    items: list[LogEntry]
    next_cursor: str | None = Field(default=None, description="`null` at the end of the log.")
    position: int = Field(description="How far the desk looked: the next call's `after`.")
    head: int = Field(description="The position of the project's latest entry.")
