"""How the parts above tell the log about themselves, each from its `AppConfig.ready()`."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db.models import Model

if TYPE_CHECKING:
    from feedback.log.replay import Change, Ledger


type Replay = Callable[["Ledger", "Change"], None]
type Data = dict[str, Any]
type Blank = Callable[[Data], Data]
type Forecaster = Callable[[UUID], Callable[[], list[str]]]


@dataclass(frozen=True)
class Topics:
    """An entry's topics beside its type."""

    of: Callable[[Data], Iterable[str]]
    #: All that `of` can give, with `*` for a segment that a user names.
    shapes: Collection[str]


@dataclass(frozen=True)
class EntryType:
    version: int
    replay: Replay
    topics: Topics | None
    blank: Blank | None


@dataclass(frozen=True)
class Upcaster:
    """Lifts an entry's data to the next version."""

    lift: Callable[[Data], Data]
    #: An erased entry keeps its version, so each old version keeps the `blank` that it had.
    blank: Blank | None


@dataclass(frozen=True)
class Table:
    #: The lookup from a row to its project.
    owner: str
    #: Columns that the log does not explain, such as leases and secrets.
    unlogged: Collection[str]


entry_types: dict[str, EntryType] = {}
tables: dict[type[Model], Table] = {}
upcasters: dict[tuple[str, int], Upcaster] = {}
rebuilders: list[Callable[[UUID], None]] = []
rewrite_followers: list[Callable[["Ledger"], None]] = []
checks: list[Callable[[UUID], Iterable[str]]] = []
forecasters: list[Forecaster] = []


def add_entry_type(
    name: str,
    replay: Replay,
    *,
    version: int = 1,
    topics: Topics | None = None,
    blank: Blank | None = None,
) -> None:
    """`blank` gives, from an entry's data, the content that stands in for it after an erasure.

    That is enough to replay, and none of users' text. Without a `blank` the content becomes empty.
    """
    entry_types[name] = EntryType(version, replay, topics, blank)


def add_upcaster(
    name: str, lift: Callable[[Data], Data], *, from_version: int, blank: Blank | None = None
) -> None:
    upcasters[name, from_version] = Upcaster(lift, blank)


def add_table(
    model: type[Model], *, owner: str = "project", unlogged: Collection[str] = ()
) -> None:
    """Have `verifylog` compare every other column of a table with the replayed log."""
    tables[model] = Table(owner, unlogged)


def add_rebuilder(rebuilder: Callable[[UUID], None]) -> None:
    """Have `rebuild` call a function with each project's id, once its logged tables are right."""
    rebuilders.append(rebuilder)


def add_rewrite_follower(follower: Callable[["Ledger"], None]) -> None:
    """Call a function with the rows that an erasure or `rebuild` has just written over."""
    rewrite_followers.append(follower)


def add_check(check: Callable[[UUID], Iterable[str]]) -> None:
    """Have `verifylog` ask a function for the faults in what the log knows only by its hash."""
    checks.append(check)


def add_forecaster(forecaster: Forecaster) -> None:
    """Call a function with the project's id before a change is tried out.

    It returns another, which is called after the change, and says in sentences what it held up.
    """
    forecasters.append(forecaster)
