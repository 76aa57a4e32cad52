"""Letting what is under way finish, once the process has been told to stop."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

#: Whatever loops over work takes no more once this is set.
stopping = threading.Event()

_changed = threading.Condition()
_under_way = 0


@contextmanager
def under_way() -> Iterator[None]:
    """Mark work that a shutdown waits for. Check `stopping` inside the block, not before it."""
    global _under_way
    with _changed:
        _under_way += 1
    try:
        yield
    finally:
        with _changed:
            _under_way -= 1
            _changed.notify_all()


def wait_until_idle(deadline: float) -> bool:
    """False if the deadline, which is on the monotonic clock, came first."""
    with _changed:
        return _changed.wait_for(lambda: not _under_way, max(deadline - time.monotonic(), 0))
