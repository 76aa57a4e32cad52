"""Following the log from a cursor, and calling a function with each entry in the background.

The cursor is the only state, so any call to the desk can be repeated.
"""

import asyncio
import inspect
import logging
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

from feedback.client.concurrency import in_thread
from feedback.client.connection import Call, Transport
from feedback.client.errors import Conflict, Misconfigured, Unavailable
from feedback.client.wire.entries import LogEntry, LogPage, LogQuery

logger = logging.getLogger(__name__)

Topics: TypeAlias = str | Iterable[str]
Start: TypeAlias = int | Literal["now"]

_WAIT_SECONDS = 25.0
_PAGE_SIZE = 500
# A desk that is stopping answers at once, however long it was asked to wait.
_LEAST_SECONDS_PER_EMPTY_PAGE = 0.05
_LONGEST_PAUSE_SECONDS = 2.0

Handler: TypeAlias = Callable[[LogEntry], object]

FIRST_RETRY_SECONDS = 0.1
_LONGEST_RETRY_SECONDS = 30.0
_NEEDS_A_LOOP = "An async handler needs `FeedbackManager.subscribe`."


class LogFollower:
    def __init__(
        self, transport: Transport, topics: Topics, after: Start, timeout: float | None = None
    ) -> None:
        patterns = [topics] if isinstance(topics, str) else list(topics)
        query = LogQuery.from_input({"topic": patterns, "after": 0 if after == "now" else after})
        self._transport, self._topics = transport, query.topic
        self._position = None if after == "now" else query.after
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._failures = 0
        self._is_over = self._has_checked_cursor = False

    def start(self) -> int:
        """The position after which entries come. For "now", the desk has to be asked."""
        if self._position is None:
            self._position = self._fetch(limit=1).head
        return self._position

    def entries(self) -> Generator[LogEntry]:
        while not self._is_over:
            yield from self.next_page()

    async def aentries(self) -> AsyncGenerator[LogEntry]:
        await in_thread(self.start)
        while not self._is_over:
            for entry in await in_thread(self.next_page):
                yield entry

    def next_page(self) -> list[LogEntry]:
        """Wait a limited time for entries. The page may be empty, as while the desk is down."""
        asked_at, after = time.monotonic(), self.start()
        # The first call, and the first after an outage, does not wait: it checks that the cursor is
        # in the desk's log.
        wait = (
            min(max(self._deadline - asked_at, 0), _WAIT_SECONDS) if self._has_checked_cursor else 0
        )
        try:
            page = self._fetch(after=after, topic=self._topics, limit=_PAGE_SIZE, wait=wait)
        except Unavailable as error:
            self._wait_out_outage(error)
            return []
        if page.head < after:
            raise Conflict(
                f"The log ends at position {page.head}, before the cursor, {after}. The key is "
                "another project's, or the desk was restored from a backup."
            )
        self._position, self._failures, self._has_checked_cursor = page.position, 0, True
        if page.next_cursor is None:
            self._is_over = time.monotonic() >= self._deadline
            if not page.items and not self._is_over:
                time.sleep(max(asked_at + _LEAST_SECONDS_PER_EMPTY_PAGE - time.monotonic(), 0))
        return page.items

    def _fetch(self, **params: Any) -> LogPage:
        wait = params.get("wait", 0)
        return self._transport.send(
            Call("GET", "/log", LogPage.from_reply, params=params, wait=wait)
        )

    def _wait_out_outage(self, error: Unavailable) -> None:
        """Pause, or raise at the deadline, since a quiet end would look like the end of the log."""
        if time.monotonic() >= self._deadline:
            raise error
        if not self._failures:
            logger.warning("The log will be followed again once the desk is back: %s", error)
        self._failures, self._has_checked_cursor = self._failures + 1, False
        time.sleep(min(0.1 * self._failures, _LONGEST_PAUSE_SECONDS))


@dataclass(frozen=True)
class HandlerFailure:
    """An entry on which the handler has raised at each of its `tries`. `error` is the latest."""

    entry: LogEntry
    error: Exception
    tries: int


class Subscription:
    """The handler gets one entry at a time, in order, and gets it again until it does not raise."""

    #: The position of the last entry that the handler has finished. Keep it, to subscribe `after`
    #: it next time.
    position = 0
    #: What holds the subscription up, while the handler keeps raising.
    failure: HandlerFailure | None = None
    #: What ended the subscription, such as a revoked key. An outage does not end it.
    error: Exception | None = None
    is_active = True

    def cancel(self) -> None:
        """The handler gets no further entry."""
        self.is_active = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()


class _LogSubscription(Subscription):
    def __init__(self, follower: LogFollower, handler: Handler) -> None:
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

    def _is_unhandled(self, entry: LogEntry) -> bool:
        return self.is_active and self.position < entry.position

    @property
    def _pause(self) -> float:
        if self.failure is None:
            return 0
        doublings = min(self.failure.tries - 1, 20)
        return min(FIRST_RETRY_SECONDS * 2.0**doublings, _LONGEST_RETRY_SECONDS)


class ThreadSubscription(_LogSubscription):
    def __init__(self, follower: LogFollower, handler: Handler) -> None:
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
            while self._is_unhandled(entry):
                with self._handling(entry):
                    if inspect.iscoroutine(result := self._handler(entry)):
                        result.close()  # As from a lambda around an async function: it never ran.
                        raise Misconfigured(_NEEDS_A_LOOP)
                self._turn.wait_for(lambda: not self.is_active, self._pause)


class TaskSubscription(_LogSubscription):
    def __init__(self, follower: LogFollower, handler: Handler) -> None:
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
                    while self._is_unhandled(entry):
                        await self._handle(entry)
                        if self.is_active:
                            await asyncio.sleep(self._pause)

    async def _handle(self, entry: LogEntry) -> None:
        self._is_handling = True
        with self._handling(entry):
            if inspect.isawaitable(result := self._handler(entry)):
                await result
        self._is_handling = False
