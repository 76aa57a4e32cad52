"""Routes, as the API takes and shows them."""

from datetime import datetime
from typing import Annotated, Self, TypeVar
from uuid import UUID

from pydantic import AfterValidator, Field

from feedback.client.wire.base import Identifier, Wire, known
from feedback.client.wire.requests import Priority
from feedback.domain.topics import check_pattern
from feedback.extensions.redaction import redact
from feedback.log import publishing, registry
from feedback.outbound.addresses import check_name
from feedback.routing.handlers import parse_handler, route_handlers
from feedback.routing.models import Route
from feedback.routing.queries import HandlingState

_LONGEST_HANDLER = 255
_ARRIVALS = {"feedback.received", "request.filed"}


def check_handler(named: str) -> str:
    """Returns the canonical spelling, so that a handler which two routes name runs only once."""
    name, argument = parse_handler(named)
    if len(named) > _LONGEST_HANDLER or not named.isprintable():
        raise ValueError(f"must be one line of at most {_LONGEST_HANDLER} characters")
    if redact(named) != named:
        raise ValueError("holds something that the redaction policy does not store")
    if name not in route_handlers():
        raise ValueError(
            f"names no handler: {name}. There are: {', '.join(sorted(route_handlers()))}"
        )
    return f"{name}:{argument}" if argument else name


def _check_topic(pattern: str) -> str:
    """A route sees an event only as it arrives, so a topic that comes later would never match."""
    check_pattern(pattern)
    types = (
        name for name, kind in registry.entry_types.items() if kind.topics or name in _ARRIVALS
    )
    if not any(publishing.could_be_on(pattern, name) for name in types):
        raise ValueError(f"matches no topic that an event has as it arrives: {pattern}")
    return pattern


def _distinct[T](items: list[T]) -> list[T]:
    return list(dict.fromkeys(items))


_T = TypeVar("_T")
#: With a `type` statement, OpenAPI would get a schema with a mangled name at each use.
AnyOf = Annotated[list[_T], Field(max_length=50), AfterValidator(_distinct)]


class RouteName(Wire):
    name: Annotated[str, AfterValidator(check_name)]


class RouteDraft(Wire):
    """An event matches if it has one of the values in each list that is not empty."""

    sources: AnyOf[Identifier] = []
    categories: AnyOf[Identifier] = []
    target_types: AnyOf[Identifier] = []
    priorities: AnyOf[Annotated[Priority, AfterValidator(known)]] = []
    topics: AnyOf[Annotated[str, Field(max_length=255), AfterValidator(_check_topic)]] = []
    handlers: Annotated[
        list[Annotated[str, AfterValidator(check_handler)]],
        Field(min_length=1, max_length=20, description="Each is `NAME` or `NAME:ARGUMENT`."),
        AfterValidator(_distinct),
    ]
    is_default: bool = Field(
        default=False, strict=True, description="It counts only if no ordinary route matches."
    )
    is_enabled: bool = Field(default=True, strict=True)


class ShownRoute(Wire):
    name: str
    sources: list[str]
    categories: list[str]
    target_types: list[str]
    priorities: list[str]
    topics: list[str]
    handlers: list[str]
    is_default: bool
    is_enabled: bool

    @classmethod
    def of(cls, route: Route) -> Self:
        return cls(name=route.name, **route.definition)


class ShownHandler(Wire):
    name: str
    summary: str
    argument: str = Field(description="What may follow the name and a colon.")

    @classmethod
    def of(cls, name: str) -> Self:
        handler = route_handlers()[name]
        return cls(name=name, summary=handler.summary, argument=handler.argument)


class ShownHandling(Wire):
    id: UUID = Field(description="`POST /sends/{id}/retry` takes it.")
    handler: str
    routes: list[str]
    state: HandlingState
    tries: int
    at: datetime
    handled: bool
    detail: str
    objection: str = Field(description="Why the lifecycle policy kept the event from moving.")
    error: str
    next_try_at: datetime | None
