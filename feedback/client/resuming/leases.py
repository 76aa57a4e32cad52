"""Holding a thread's lease, and knowing when it can no longer be trusted."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Self

from feedback.client.errors import DeskError, LeaseLost, Unavailable
from feedback.client.wire.threads import Lease

logger = logging.getLogger(__name__)

# The rest of the lease is the time that a write, once confirmed, has to land.
_TRUSTED_SHARE = 2 / 3


class HeldLease:
    """Renews a lease in the background while it is entered."""

    def __init__(self, lease: Lease, renew: Callable[[], Lease]) -> None:
        self.token, self.grant = lease.token, lease
        self._seconds = lease.seconds
        self._renew = renew
        self._ended = threading.Event()
        self._lost: LeaseLost | None = None
        # The grant may have been long on its way, so the lease is trusted only once renewed.
        self._renewed_at: tuple[float, float] | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep, name="thread-lease", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    @property
    def is_trusted(self) -> bool:
        """Both clocks are asked: the monotonic one stands still while a machine is suspended."""
        if self._lost is not None or self._renewed_at is None:
            return False
        age = max(time.monotonic() - self._renewed_at[0], time.time() - self._renewed_at[1])
        return age < self._seconds * _TRUSTED_SHARE

    def confirm(self) -> None:
        """Return only while the lease is surely ours, asking the desk if there is any doubt.

        With the desk away this waits for it, since giving up would break off the user's run.
        """
        while not self.is_trusted:
            try:
                self.renew()
            except Unavailable:
                if self._ended.wait(min(self._seconds / 6, 1)):
                    raise

    def renew(self, how: Callable[[], Lease] | None = None) -> None:
        if self._lost is not None:
            raise LeaseLost(self._lost.detail)
        asked_at = time.monotonic(), time.time()
        try:
            (how or self._renew)()
        except LeaseLost as lost:
            self._lost = lost
            raise
        self._renewed_at = asked_at

    def _keep(self) -> None:
        is_failing = False
        while not self._ended.wait(self._seconds / 4):
            try:
                self.renew()
                is_failing = False
            except LeaseLost:
                return
            except DeskError as error:
                if not is_failing:
                    logger.warning("A thread's lease was not renewed: %s", error)
                is_failing = True
