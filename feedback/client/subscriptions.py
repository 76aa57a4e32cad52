"""Calling a function with each entry of the log, in the background."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from feedback.client.concurrency import in_thread
from feedback.client.errors import Misconfigured
from feedback.client.following import Follower
from feedback.client.wire.entries import LogEntry

logger = logging.getLogger(__name__)

type Handler = Callable[[LogEntry], object]

FIRST_RETRY_SECONDS = 0.1
_LONGEST_RETRY_SECONDS = 30.0
_NEEDS_A_LOOP = "An async handler needs `FeedbackManager.subscribe`."


@dataclass(frozen=True)
class HandlerFailure:
    """An entry on which the handler has raised at each of its `tries`, most lately with `error`."""

    entry: LogEntry
    error: Exception
    tries: int


class Subscription:
    """The handler gets one entry at a time, in order, and gets it again until it does not raise."""

    #: Of the last entry that the handler has finished. Keep it, to subscribe `after` it next time.
    position = 0
    #: What holds the subscription up, while the handler keeps raising.
    failure: HandlerFailure | None = None
    #: What ended the subscription, such as a revoked key. An outage does not.
    error: Exception | None = None
    is_active = True

    def cancel(self) -> None:
        """The handler gets no further entry."""
        self.is_active = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()


class _Following(Subscription):
    def __init__(self, follower: Follower, handler: Handler) -> None:
        self._follower, self._handler = follower, handler
        self.position = follower.start()

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.is_active:
                self.error = error
                logger.error("A subscription has ended at position %s: %s", self.position, error)
        finally:
            self.is_active = False

    @contextmanager
    def _handling(self, entry: LogEntry) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            earlier = self.failure
            self.failure = HandlerFailure(entry, error, earlier.tries + 1 if earlier else 1)
            is_new = earlier is None or type(earlier.error) is not type(error)
            logger.error(
                "A subscriber raised %s on the entry at position %s (try %d). It gets that entry "
                "again in %.1f seconds, and later entries wait.",
                *(type(error).__name__, entry.position, self.failure.tries, self._pause),
                exc_info=is_new,
            )
        else:
            self.position, self.failure = entry.position, None

    def _still_owes(self, entry: LogEntry) -> bool:
        return self.is_active and self.position < entry.position

    @property
    def _pause(self) -> float:
        if self.failure is None:
            return 0
        doublings = min(self.failure.tries - 1, 20)
        return min(FIRST_RETRY_SECONDS * 2.0**doublings, _LONGEST_RETRY_SECONDS)


class ThreadSubscription(_Following):
    def __init__(self, follower: Follower, handler: Handler) -> None:
        if inspect.iscoroutinefunction(handler):
            raise Misconfigured(_NEEDS_A_LOOP)
        super().__init__(follower, handler)
        self._turn = threading.Condition()
        threading.Thread(target=self._run, name="feedback-subscription", daemon=True).start()

    def cancel(self) -> None:
        """Waits for the handler if it is running, so that `position` is final."""
        super().cancel()
        with self._turn:
            self._turn.notify()

    def _run(self) -> None:
        with self._running():
            while self.is_active:
                for entry in self._follower.next_page():
                    self._handle(entry)

    def _handle(self, entry: LogEntry) -> None:
        with self._turn:
            while self._still_owes(entry):
                with self._handling(entry):
                    if inspect.iscoroutine(result := self._handler(entry)):
                        result.close()  # As from a lambda around an async function: it never ran.
                        raise Misconfigured(_NEEDS_A_LOOP)
                self._turn.wait_for(lambda: not self.is_active, self._pause)


class TaskSubscription(_Following):
    def __init__(self, follower: Follower, handler: Handler) -> None:
        super().__init__(follower, handler)
        self._is_handling = False
        self._task = asyncio.create_task(self._run())

    def cancel(self) -> None:
        """A handler that is running is left to finish."""
        super().cancel()
        if not self._is_handling and not self._task.done():
            self._task.get_loop().call_soon_threadsafe(self._task.cancel)

    async def ended(self) -> None:
        if self._task is not asyncio.current_task() and not self._task.done():
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        with self._running():
            while self.is_active:
                for entry in await in_thread(self._follower.next_page):
                    while self._still_owes(entry):
                        await self._handle(entry)
                        if self.is_active:
                            await asyncio.sleep(self._pause)

    async def _handle(self, entry: LogEntry) -> None:
        self._is_handling = True
        with self._handling(entry):
            if inspect.isawaitable(result := self._handler(entry)):
                await result
        self._is_handling = False
