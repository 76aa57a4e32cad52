"""Calling what may hang."""

import threading
import time
from collections.abc import Callable


class TimedCall:
    """A call on a thread of its own, which nobody has to wait for, not even at exit."""

    def __init__(self, call: Callable[[], object]) -> None:
        self.error: BaseException | None = None
        self._started = time.monotonic()
        self._thread = threading.Thread(target=self._run, args=(call,), daemon=True)
        self._thread.start()

    @property
    def age(self) -> float:
        return time.monotonic() - self._started

    def ends_within(self, seconds: float) -> bool:
        """Wait until `seconds` after the call's start, so that many callers can share one call."""
        self._thread.join(max(seconds - self.age, 0))
        return not self._thread.is_alive()

    def _run(self, call: Callable[[], object]) -> None:
        try:
            call()
        except BaseException as error:
            self.error = error
