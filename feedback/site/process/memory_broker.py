"""Kombu's broker in memory, which wakes its consumer instead of being polled.

Polling would add half its interval to every resume, or else keep an idle desk busy.
This is the only module that uses Kombu's private names.
"""

import threading
from contextlib import suppress
from queue import Empty
from typing import Any, cast

from kombu.transport import memory

_arrived = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: Any, **options: Any) -> None:
        super()._put(queue, message, **options)  # type: ignore[no-untyped-call]
        _arrived.set()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Deliver one message. An embedded desk has one consumer, so no other clears the event."""
        cycle = cast(Any, self.cycle)
        while True:
            _arrived.clear()
            with suppress(Empty):
                cycle.get(self._deliver, timeout=timeout)
                return
            if not _arrived.wait(timeout):
                raise TimeoutError
