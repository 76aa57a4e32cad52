"""What hears of the record, and cannot change it."""

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol
from uuid import UUID

from feedback.client.wire.entries import LogEntry


@dataclass(frozen=True, kw_only=True)
class Observation:
    #: `feedback.routed`, `feedback.failed`, or `feedback.` and a status.
    name: str
    project: str
    feedback_id: UUID
    occurred_at: datetime
    #: Names and statuses, and never a payload.
    attributes: Mapping[str, Any]


class ObservabilitySink(Protocol):
    """Named in `FEEDBACK_SINKS`. Told after each commit, on a thread of its own, at most once."""

    def observe(self, observation: Observation) -> Awaitable[None] | None:
        """An error is only logged."""


class Projection(Protocol):
    """Named in `FEEDBACK_PROJECTIONS`. Folds signals, in their JSON form, into a state per key."""

    name: str

    def accepts(self, signal: Mapping[str, Any]) -> bool: ...

    def key(self, signal: Mapping[str, Any]) -> str: ...

    def fold(self, state: Any | None, signal: Mapping[str, Any]) -> Any:
        """The key's next state, as JSON. `state` is None at first.

        It must be pure: a rebuild folds the same signals again, and has to end in the same state.
        """


class Bus(Protocol):
    """Named in `FEEDBACK_BUSES`. Gets each project's entries in order, at least once."""

    def publish(self, project: str, entry: LogEntry) -> Awaitable[None] | None:
        """Return only once the entry is handed over. Otherwise raise, and it comes again."""


@dataclass(frozen=True, kw_only=True)
class Notification:
    #: The same on every try.
    id: UUID
    project: str
    #: One line in the desk's own words, so it is safe in a header.
    title: str
    #: An excerpt in users' words, to be shown as plain text.
    text: str
    #: Of the page in the console.
    url: str
    #: What a route gave after the channel's name and a colon.
    to: str | None = None
    #: None in a test.
    entry: LogEntry | None = None


class Channel(Protocol):
    """Named in `FEEDBACK_CHANNELS`. Routes can name it, as they do a handler."""

    @property
    def label(self) -> str: ...

    @property
    def topics(self) -> Sequence[str]:
        """Patterns of the entries that it hears of with no route, in every project."""

    def send(self, notification: Notification) -> Awaitable[None] | None:
        """Raise `TryLater` or `GiveUp` if it was not sent, with the cause and the cure."""
