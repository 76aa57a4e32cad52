"""Endpoints, as the API takes and shows them."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Field

from feedback.client.wire.base import Text, Wire
from feedback.domain.actors import Actor, Permission
from feedback.domain.topics import check_pattern
from feedback.outbound.addresses import check_name
from feedback.outbound.transport import parse_url
from feedback.work.models import Job
from notifications.webhooks.models import Endpoint
from notifications.webhooks.queries import webhook_id_of
from notifications.webhooks.topics import could_be_wanted
from notifications.wire import ShownSend

DAY = 24 * 3600


def _check_url(text: str) -> str:
    url = parse_url(text)
    if url.userinfo or "#" in text:
        raise ValueError("must hold no user, password or fragment")
    return str(url)


def _check_topic(pattern: str) -> str:
    """A misspelt topic would otherwise wait for ever, in silence."""
    check_pattern(pattern)
    if not could_be_wanted(pattern):
        raise ValueError(f"matches no type of entry that can be sent: {pattern}")
    return pattern


type Topic = Annotated[str, Field(max_length=64), AfterValidator(_check_topic)]


class EndpointName(Wire):
    name: Annotated[str, AfterValidator(check_name)]


class EndpointDraft(Wire):
    url: Annotated[Text, Field(max_length=2000), AfterValidator(_check_url)]
    topics: list[Topic] = Field(
        max_length=50,
        description="Patterns of entry types: `*` is one segment, and `>` the rest. "
        "With none, it gets only what routes send it.",
    )
    is_enabled: bool = Field(default=True, strict=True)


class Rotation(Wire):
    overlap: int = Field(
        default=DAY,
        strict=True,
        ge=0,
        le=30 * DAY,
        description="Seconds for which the old secret signs too. With 0 it stops at once.",
    )


class ShownEndpoint(Wire):
    name: str
    origin: str = Field(description="The scheme, host and port of its address.")
    url: str | None = Field(repr=False, description="Only for admins, as it can hold a secret.")
    topics: list[str]
    is_enabled: bool
    is_gone: bool = Field(description="It answered 410, which disabled it.")
    overlap_ends_at: datetime | None
    secret: str | None = Field(repr=False, description="Only in the reply that makes it.")

    @classmethod
    def of(cls, endpoint: Endpoint, secret: str | None = None, *, reader: Actor) -> Self:
        stored = {name: getattr(endpoint, name) for name in cls.model_fields.keys() - {"secret"}}
        withheld = {} if reader.can(Permission.MANAGE) else {"url": None}
        return cls(**stored | withheld, secret=secret)


class WebhookSend(ShownSend):
    webhook_id: str
    type: str
    position: int | None = Field(description="Of the entry. A test has none.")


def present_send(send: Job) -> WebhookSend:
    entry = {"type": send.payload["type"], "position": send.payload.get("position")}
    return WebhookSend.of(send, webhook_id=webhook_id_of(send), **entry)
