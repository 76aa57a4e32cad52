"""Sources and their messages, as the API takes and shows them."""

import re
from datetime import datetime
from typing import Annotated, Any, Self
from uuid import UUID

from pydantic import AfterValidator, Field

from feedback.client.wire.base import Identifier, Moment, Wire
from feedback.client.wire.signals import Version
from feedback.outbound.addresses import check_name
from feedback.sources.models import Source

DAY = 24 * 3600


def _check_secret(secret: str) -> str:
    """The sizes are those that Standard Webhooks allows."""
    found = re.fullmatch(r"whsec_([A-Za-z0-9+/]{32,86})={0,2}", secret)
    if found is None or len(found[1]) % 4 == 1:
        raise ValueError("must be whsec_ and then 24 to 64 bytes in base64")
    return secret


GivenSecret = Annotated[
    Annotated[str, AfterValidator(_check_secret)] | None,
    Field(repr=False, description="For a sender that makes its own. Default: a new one."),
]


class SourceName(Wire):
    name: Annotated[str, AfterValidator(check_name)]


class SignalDefaults(Wire):
    producer: Identifier | None = None
    task_type: Identifier | None = None
    artifact_type: Identifier | None = None
    artifact_version: Version | None = None
    action: Identifier | None = None
    channel: Identifier | None = None


class SourceDraft(Wire):
    defaults: SignalDefaults = Field(
        default_factory=SignalDefaults, description="For messages that leave these fields out."
    )
    secret: GivenSecret = None


class SourceRotation(Wire):
    overlap: int = Field(
        default=DAY,
        strict=True,
        ge=0,
        le=30 * DAY,
        description="Seconds for which the old secret is accepted too. With 0 it stops at once.",
    )
    secret: GivenSecret = None


class ShownSource(Wire):
    id: UUID
    name: str
    url: str = Field(description="Where it posts.")
    defaults: dict[str, Any]
    overlap_ends_at: datetime | None
    recorded_at: datetime | None = Field(description="When it last recorded a signal.")
    refused_at: datetime | None
    refusal: str | None = Field(description="Why a message was last refused.")
    secret: str | None = Field(repr=False, description="Only in the reply that makes it.")

    @classmethod
    def of(cls, source: Source, secret: str | None = None) -> Self:
        stored = {name: getattr(source, name) for name in cls.model_fields.keys() - {"secret"}}
        return cls(**stored, secret=secret)


class Envelope(Wire):
    """The shape that Standard Webhooks suggests for a body."""

    type: Identifier | None = None
    timestamp: Moment | None = None
    data: dict[str, Any]


class Received(Wire):
    id: UUID = Field(description="Of the signal.")
