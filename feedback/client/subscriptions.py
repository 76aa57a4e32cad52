"""Calling a function with each entry of the log, in the background."""

import asyncio
import inspect
import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from feedback.client.concurrency import in_thread
from feedback.client.errors import Misconfigured
from feedback.client.following import Follower
from feedback.client.wire.entries import LogEntry

logger = logging.getLogger(__name__)

type Handler = Callable[[LogEntry], object]


class Subscription:
    """The handler gets one entry at a time, in order. If it raises, that is logged."""

    #: Of the last entry that the handler has had. Keep it, to subscribe `after` it next time.
    position = 0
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
        except Exception:
            logger.exception("A subscriber failed on the entry at position %s", entry.position)
        self.position = entry.position


class ThreadSubscription(_Following):
    def __init__(self, follower: Follower, handler: Handler) -> None:
        if inspect.iscoroutinefunction(handler):
            raise Misconfigured("An async handler needs `FeedbackManager.subscribe`.")
        super().__init__(follower, handler)
        self._turn = threading.RLock()
        threading.Thread(target=self._run, name="feedback-subscription", daemon=True).start()

    def cancel(self) -> None:
        """Waits for the handler if it is running, so that `position` is final."""
        super().cancel()
        with self._turn:
            pass

    def _run(self) -> None:
        with self._running():
            while self.is_active:
                for entry in self._follower.next_page():
                    with self._turn:
                        if not self.is_active:
                            return
                        with self._handling(entry):
                            self._handler(entry)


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
                    if not self.is_active:
                        return
                    await self._handle(entry)

    async def _handle(self, entry: LogEntry) -> None:
        self._is_handling = True
        with self._handling(entry):
            if inspect.isawaitable(result := self._handler(entry)):
                await result
        self._is_handling = False
