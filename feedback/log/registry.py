"""How the parts above tell the log about themselves, each from its `AppConfig.ready()`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol
from uuid import UUID

from django.db.models import Model, QuerySet

from feedback.domain.actors import Actor

if TYPE_CHECKING:
    from feedback.log.replay import Change, Ledger
    from feedback.log.writing import Log


type Replay = Callable[["Ledger", "Change"], None]
type Data = dict[str, Any]
type Blank = Callable[[Data], Data]
type Eraser = Callable[["Log", "Erasing"], None]
type Forecaster = Callable[[UUID], Callable[[], list[str]]]
type RunFinder = Callable[[UUID, str], "QuerySet[Any, Any]"]
type RunLocator = Callable[[UUID, Iterable[str]], dict[str, "RunPlace"]]
type ErasureCounter = Callable[[UUID, Sequence["Erasing"]], Iterable[str]]
type Namer = Callable[[Collection[str]], dict[str, str]]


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
class Scope:
    """The whole of an erasure, which takes many transactions."""

    events: Collection[UUID] = ()
    #: Each of these has a transaction of its own.
    threads: Collection[str] = ()
    #: With a subject, what is another subject's stays on those threads.
    subject_id: str | None = None


@dataclass(frozen=True)
class Erasing:
    """Events whose content is about to go. Their rows and entries are still whole."""

    events: Sequence[UUID]
    #: The agent's own id of one of the scope's threads, to take what is on it beside its events.
    thread_id: str | None = None
    #: They are merely old, so what is newer on their threads stays.
    by_age: bool = False
    scope: Scope = Scope()


class RunPlace(NamedTuple):
    thread_id: str | None
    continuation_of: str | None


@dataclass(frozen=True)
class Person:
    """A member who is being erased."""

    member_id: UUID
    email: str
    slack_id: str | None
    #: Takes the place of their address, so that a list of reviewers is not left empty and open.
    stand_in: str


@dataclass(frozen=True)
class Table:
    #: The lookup from a row to its project.
    owner: str
    #: Columns that the log does not explain, such as leases and secrets.
    unlogged: Collection[str]


class Ownership(Protocol):
    """What only the part that has queues and threads can say about who sees what."""

    def queues_closed_to(self, actor: Actor) -> Collection[UUID]:
        """Those that name their reviewers, and not this actor."""

    def escalated_to(self, actor: Actor) -> Iterable[UUID]:
        """The events of the requests that were escalated to a person."""

    def queues_named(self, project_id: UUID, names: Collection[str]) -> Collection[UUID]: ...

    def owner_of_thread(self, project_id: UUID, graph: str, name: str) -> str | None: ...


entry_types: dict[str, EntryType] = {}
tables: dict[type[Model], Table] = {}
actor_kinds: dict[str, Namer] = {}
upcasters: dict[tuple[str, int], Upcaster] = {}
erasers: list[Eraser] = []
holds: list[Callable[[UUID, Erasing], Iterable[UUID]]] = []
person_erasers: list[Callable[[Actor, Person], None]] = []
rebuilders: list[Callable[[UUID], None]] = []
rewrite_followers: list[Callable[["Ledger"], None]] = []
checks: list[Callable[[UUID], Iterable[str]]] = []
forecasters: list[Forecaster] = []
run_finders: list[RunFinder] = []
run_locators: list[RunLocator] = []
erasure_counters: list[ErasureCounter] = []
_ownership: Ownership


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


def add_actor_kind(kind: str, namer: Namer) -> None:
    """Say what to call the actors `<kind>:<id>`: from their ids, to their names by actor."""
    actor_kinds[kind] = namer


def add_eraser(eraser: Eraser, *, first: bool = False) -> None:
    """Call a function within each erasure, to close what is open and delete unlogged copies.

    One that reads what a lower part deletes must go `first`.
    """
    erasers.insert(0 if first else len(erasers), eraser)


def add_erasure_counter(counter: ErasureCounter) -> None:
    """Ask a function what else an erasure's transactions would take, as lines of its preview."""
    erasure_counters.append(counter)


def add_hold(hold: Callable[[UUID, Erasing], Iterable[UUID]]) -> None:
    """Ask a function, with the project's id and under its lock, which events must stay for now."""
    holds.append(hold)


def add_person_eraser(eraser: Callable[[Actor, Person], None]) -> None:
    """Call a function when a person is erased. It makes its own transactions, and may be rerun."""
    person_erasers.append(eraser)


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


def add_run_finder(finder: RunFinder) -> None:
    """Ask a function, with a project's id and a thread's, for a subquery of that thread's runs."""
    run_finders.append(finder)


def add_run_locator(locator: RunLocator) -> None:
    """Ask a function, with a project's id and some of its runs' ids, where those runs were."""
    run_locators.append(locator)


def set_ownership(answers: Ownership) -> None:
    global _ownership
    _ownership = answers


def ownership() -> Ownership:
    return _ownership
