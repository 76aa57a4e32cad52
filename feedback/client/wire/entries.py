"""A log entry, as it is seen from outside."""

from datetime import datetime
from typing import Any
from uuid import UUID

from pydantic import Field

from feedback.client.wire.base import Wire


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
