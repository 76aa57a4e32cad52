"""Following the log from a cursor. The cursor is all the state, so any call can be made again."""

import logging
import math
import time
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any, Literal

from feedback.client.concurrency import in_thread
from feedback.client.connection import Call, Line
from feedback.client.errors import Conflict, Unavailable
from feedback.client.wire.entries import LogEntry, LogPage, LogQuery

logger = logging.getLogger(__name__)

type Topics = str | Iterable[str]
type Start = int | Literal["now"]

_WAIT_SECONDS = 25.0
_PAGE_SIZE = 500
# A desk that is stopping answers at once, however long it was asked to wait.
_LEAST_SECONDS_PER_EMPTY_PAGE = 0.05
_LONGEST_PAUSE_SECONDS = 2.0


class Follower:
    def __init__(
        self, line: Line, topics: Topics, after: Start, timeout: float | None = None
    ) -> None:
        patterns = [topics] if isinstance(topics, str) else list(topics)
        query = LogQuery.from_input({"topic": patterns, "after": 0 if after == "now" else after})
        self._line, self._topics = line, query.topic
        self._position = None if after == "now" else query.after
        self._deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        self._failures = 0
        self._is_over = self._is_in_touch = False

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
        """Waits for entries, but not for ever: there may be none, as while the desk is down."""
        asked_at, after = time.monotonic(), self.start()
        # With a desk that is new to us, first see whether the cursor is in its log at all.
        wait = min(max(self._deadline - asked_at, 0), _WAIT_SECONDS) if self._is_in_touch else 0
        try:
            page = self._fetch(after=after, topic=self._topics, limit=_PAGE_SIZE, wait=wait)
        except Unavailable as error:
            self._sit_out(error)
            return []
        if page.head < after:
            raise Conflict(
                f"The log ends at position {page.head}, before the cursor, {after}. The key is "
                "another project's, or the desk was restored from a backup."
            )
        self._position, self._failures, self._is_in_touch = page.position, 0, True
        if page.next_cursor is None:
            self._is_over = time.monotonic() >= self._deadline
            if not page.items and not self._is_over:
                time.sleep(max(asked_at + _LEAST_SECONDS_PER_EMPTY_PAGE - time.monotonic(), 0))
        return page.items

    def _fetch(self, **params: Any) -> LogPage:
        wait = params.get("wait", 0)
        return self._line.send(Call("GET", "/log", LogPage.from_reply, params=params, wait=wait))

    def _sit_out(self, error: Unavailable) -> None:
        """A stream that ended quietly here would look as if it had reached the end of the log."""
        if time.monotonic() >= self._deadline:
            raise error
        if not self._failures:
            logger.warning("The log will be followed again once the desk is back: %s", error)
        self._failures, self._is_in_touch = self._failures + 1, False
        time.sleep(min(0.1 * self._failures, _LONGEST_PAUSE_SECONDS))
