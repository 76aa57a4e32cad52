"""Writes under a thread's lease that may be too many for one hold of the project's lock."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain
from uuid import UUID

from feedback.domain.actors import Actor
from feedback.log.writing import Log, writing
from reviews.models import Thread

#: A few milliseconds of work. It reads what it changes, since a call may be repeated.
type Step = Callable[[Log], None]

# With the step that overruns it and the commit, a transaction stays well under 100 ms.
_SECONDS_A_TRANSACTION = 0.025
# Neither SQLite nor Python hands a lock to whoever has waited longest.
_SECONDS_FOR_OTHERS = 0.005


def in_groups[Item](
    write: Callable[[Log, Sequence[Item]], None], items: Iterable[Item], *, size: int
) -> Iterator[Step]:
    for group in batched(items, size):
        yield partial(_write_group, write, group)


def _write_group[Item](
    write: Callable[[Log, Sequence[Item]], None], group: Sequence[Item], log: Log
) -> None:
    write(log, group)


def write_in_steps(
    thread_id: UUID, token: int, steps: Iterable[Step], last: Step, *, actor: Actor
) -> None:
    """Take the steps in as few short transactions as will do. `last` gives up the lease.

    Each transaction renews the lease or fails. After a crash between two, the lease lapses with
    the thread still marked for inspection, so the next resumer does what is missing.
    """
    remaining = chain(steps, [last])
    while True:
        with writing(actor) as log:
            Thread.objects.filter(pk=thread_id).renew(token)
            until = time.monotonic() + _SECONDS_A_TRANSACTION
            for step in remaining:
                step(log)
                if step is last:
                    return
                log.flush()  # Subscribers' work counts against the time too.
                if time.monotonic() > until:
                    break
        time.sleep(_SECONDS_FOR_OTHERS)
