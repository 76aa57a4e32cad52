"""How the parts above tell the log about themselves, each from its `AppConfig.ready()`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db.models import Model

from feedback.log.models import Entry, Job

if TYPE_CHECKING:
    from feedback.log.replay import Change, Ledger
    from feedback.log.writing import Log

type Replay = Callable[["Ledger", "Change"], None]
type Subscriber = Callable[["Log", Sequence[Entry]], None]
type Namer = Callable[[Collection[str]], dict[str, str]]


@dataclass(frozen=True)
class EntryType:
    version: int
    replay: Replay


@dataclass(frozen=True)
class Table:
    #: The lookup from a row to its project.
    owner: str
    #: Columns that the log does not explain, such as leases and secrets.
    unlogged: Collection[str]


entry_types: dict[str, EntryType] = {}
tables: dict[type[Model], Table] = {}
subscribers: list[Subscriber] = []
job_kinds: dict[str, Callable[[Job], None]] = {}
sweeps: list[Callable[[], None]] = []
actor_kinds: dict[str, Namer] = {}


def add_entry_type(name: str, replay: Replay, *, version: int = 1) -> None:
    entry_types[name] = EntryType(version, replay)


def add_table(
    model: type[Model], *, owner: str = "project", unlogged: Collection[str] = ()
) -> None:
    """Have `verifylog` compare every other column of a table with the replayed log."""
    tables[model] = Table(owner, unlogged)


def add_subscriber(subscriber: Subscriber) -> None:
    """Call a function with each transaction's entries, inside it. It may queue outbox rows."""
    subscribers.append(subscriber)


def add_job_kind(kind: str, perform: Callable[[Job], None]) -> None:
    job_kinds[kind] = perform


def add_sweep(sweep: Callable[[], None]) -> None:
    """Call a function about once a second, to wake workers for what is due."""
    sweeps.append(sweep)


def add_actor_kind(kind: str, namer: Namer) -> None:
    """Say what to call the actors `<kind>:<id>`: from their ids, to their names by actor."""
    actor_kinds[kind] = namer
