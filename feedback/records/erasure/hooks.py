"""How the other parts take part in an erasure. Each registers from its `AppConfig.ready()`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING
from uuid import UUID

if TYPE_CHECKING:
    from feedback.log.writing import Log

type Eraser = Callable[["Log", "ErasureStep"], None]
type ErasureCounter = Callable[[UUID, Sequence["ErasureStep"]], Iterable[str]]
erasers: list[Eraser] = []
erasure_counters: list[ErasureCounter] = []


@dataclass(frozen=True)
class ErasureScope:
    """The whole of an erasure, which takes many transactions."""

    events: Collection[UUID] = ()
    #: Each of these has a transaction of its own.
    threads: Collection[str] = ()
    #: With a subject, what is another subject's stays on those threads.
    subject_id: str | None = None


@dataclass(frozen=True)
class ErasureStep:
    """Events whose content is about to go. Their rows and entries are still whole."""

    events: Sequence[UUID]
    #: The agent's own id of one of the scope's threads, to take what is on it beside its events.
    thread_id: str | None = None
    #: They are merely old, so what is newer on their threads stays.
    by_age: bool = False
    scope: ErasureScope = ErasureScope()


holds: list[Callable[[UUID, ErasureStep], Iterable[UUID]]] = []


def add_eraser(eraser: Eraser, *, first: bool = False) -> None:
    """Call a function within each erasure, to close what is open and delete unlogged copies.

    One that reads what a lower part deletes must go `first`.
    """
    erasers.insert(0 if first else len(erasers), eraser)


def add_erasure_counter(counter: ErasureCounter) -> None:
    """Ask a function what else an erasure's transactions would take, as lines of its preview."""
    erasure_counters.append(counter)


def add_hold(hold: Callable[[UUID, ErasureStep], Iterable[UUID]]) -> None:
    """Ask a function, with the project's id and under its lock, which events must stay for now."""
    holds.append(hold)
