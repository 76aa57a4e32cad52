from typing import Self
from uuid import UUID

from pydantic import Field, model_validator

from feedback.client.wire.base import Identifier, Seconds, Wire


class Erasure(Wire):
    """Exactly one of these."""

    feedback_id: UUID | None = None
    thread_id: Identifier | None = None
    subject_id: Identifier | None = None
    person: Identifier | None = Field(default=None, description="A member's email address.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("must have exactly one of feedback_id, thread_id, subject_id, person")
        return self


class Erased(Wire):
    events: int = 0
    people: int = 0


class RetentionPolicy(Wire):
    expire_after: Seconds | None = Field(
        default=None, description="Seconds from its arrival until open feedback expires."
    )
    erase_after: Seconds | None = Field(
        default=None, description="Seconds from its closing until feedback is erased."
    )
