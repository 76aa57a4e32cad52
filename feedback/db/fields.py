"""Model fields and expressions that behave alike on SQLite and PostgreSQL."""

import json
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import models
from django.db.models.functions import Now
from uuid_utils.compat import uuid7

from feedback.client.documents import compact

if TYPE_CHECKING:
    _AnyField = models.Field[Any, Any]
else:
    _AnyField = models.Field


def new_id() -> UUID:
    """Ids are ordered by time, so that indexes grow at one end."""
    return uuid7()


def made_at(made: UUID) -> datetime:
    """When `new_id` made an id: its first 48 bits are milliseconds."""
    return datetime.fromtimestamp((made.int >> 80) / 1000, UTC)


def first_id_at(moment: datetime) -> UUID:
    """The lowest id made at a moment, so that the primary key's index can find rows by age."""
    return UUID(int=int(moment.timestamp() * 1000) << 80)


def in_seconds(seconds: float) -> models.Expression:
    """A moment on the database's clock, the one that all processes agree on."""
    return models.ExpressionWrapper(Now() + timedelta(seconds=seconds), models.DateTimeField())


class DocumentField(_AnyField):
    """Any JSON value, None included, kept as text: `jsonb` would lose key order and NUL."""

    empty_strings_allowed = False

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str:
        # Most are empty, and starting the encoder is most of what they would cost.
        return "null" if value is None else "{}" if value == {} else compact(value)

    def from_db_value(self, value: str | None, *_: Any) -> Any:
        return None if value is None else json.loads(value)
