"""How the other parts take part in an erasure. Each registers from its `AppConfig.ready()`."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from uuid import UUID

from feedback.log.writing import Log


@dataclass(frozen=True)
class ErasureScope:
    """All that one erasure takes, over many transactions."""

    events: Collection[UUID] = ()
    #: Each thread is erased in a transaction of its own.
    threads: Collection[str] = ()
    #: If a subject is being erased, other subjects' data on those threads stays.
    subject_id: str | None = None


@dataclass(frozen=True)
class ErasureStep:
    """One transaction of an erasure. When an eraser sees it, its events are not yet blanked."""

    events: Sequence[UUID]
    #: If set, the step takes what is on this thread apart from its events. It is the agent's id of
    #: one of the scope's threads.
    thread_id: str | None = None
    #: The events are erased for their age, so newer data on their threads stays.
    by_age: bool = False
    scope: ErasureScope = ErasureScope()


type Eraser = Callable[[Log, ErasureStep], None]
type ErasureCounter = Callable[[UUID, Sequence[ErasureStep]], Iterable[str]]


type Hold = Callable[[UUID, ErasureStep], Iterable[UUID]]
erasers: list[Eraser] = []
erasure_counters: list[ErasureCounter] = []
holds: list[Hold] = []


def add_eraser(eraser: Eraser, *, first: bool = False) -> None:
    """Register a function that runs in each step, to close open work and delete unlogged copies.

    An eraser must go `first` if it reads what a lower part's eraser deletes.
    """
    erasers.insert(0 if first else len(erasers), eraser)


def add_erasure_counter(counter: ErasureCounter) -> None:
    """Register a function that says what else these steps would take, as lines of the preview."""
    erasure_counters.append(counter)


def add_hold(hold: Hold) -> None:
    """Register a function that says which events cannot be erased yet. It runs under the lock."""
    holds.append(hold)


def held_events(project_id: UUID, step: ErasureStep) -> set[UUID]:
    return {event for hold in holds for event in hold(project_id, step)}
