"""A bus within the worker's process."""

import asyncio
import inspect
from collections.abc import Callable

from feedback.client.wire.entries import LogEntry
from feedback.domain.topics import check_pattern, matches_any

__all__ = ["LocalBus"]

type Listener = Callable[[str, LogEntry], object]


class LocalBus:
    """Calls each listener, sync or async, with the project and each entry on its topics."""

    def __init__(self) -> None:
        self._listeners: list[tuple[list[str], Listener]] = []

    def on[L: Listener](self, pattern: str, *more: str) -> Callable[[L], L]:
        """A decorator. An entry that matches several of the patterns arrives once."""
        patterns = [check_pattern(each) for each in (pattern, *more)]

        def subscribe(listener: L) -> L:
            self._listeners.append((patterns, listener))
            return listener

        return subscribe

    async def publish(self, project: str, entry: LogEntry) -> None:
        """If one listener raises, the others are still called, and all get the entry again."""
        errors = []
        for patterns, listener in self._listeners:
            if any(matches_any(patterns, topic) for topic in entry.topics):
                try:
                    await _call(listener, project, entry.model_copy(deep=True))
                except Exception as error:
                    errors.append(error)
        if errors:
            raise errors[0]


async def _call(listener: Listener, project: str, entry: LogEntry) -> None:
    """Call it on a thread, so that a listener that blocks holds up no other project's entries."""
    returned = await asyncio.to_thread(listener, project, entry)
    if inspect.isawaitable(returned):
        await returned
