"""Running or looking at a thread from the agent's side."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from feedback.client.errors import LeaseLost, ThreadBusy, Unavailable, describe_error
from feedback.client.resuming.desk import ThreadDesk
from feedback.client.resuming.leases import HeldLease
from feedback.client.wire.requests import ReviewRequest, warn_if_unplaced
from feedback.client.wire.threads import PROTOCOL, Lease, LeaseRequest, Sighting, ThreadReport

_LONGEST_PAUSE_SECONDS = 0.5

#: By thread, a holder of this process that may have a lease which it could not use or give up.
#: The next visit takes its name, and so need not wait for that lease to lapse.
_cut_off: dict[tuple[ThreadDesk, str, str], str] = {}

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_cut_off.clear)


class Visit:
    """One stay on a thread: from having its lease to the report that gives it up."""

    def __init__(
        self, desk: ThreadDesk, graph: str, thread_id: str, carried: dict[str, Any] | None = None
    ) -> None:
        self._desk, self._carried = desk, carried
        self._thread = {"graph": graph, "thread_id": thread_id}
        self._key = (desk, graph, thread_id)
        self._holder: str | None = None
        self._holding = ExitStack()
        self._token: int | None = None
        #: Set to end a wait for the lease.
        self.abandoned = threading.Event()

    @property
    def is_leased(self) -> bool:
        return self._token is not None

    def lease(self, timeout: float, *, protocol: int = PROTOCOL) -> Lease:
        """Take the lease. Raises `ThreadBusy` if another process keeps it for `timeout` seconds."""
        earlier = _cut_off.pop(self._key, None)
        self._holder = earlier or uuid.uuid4().hex
        wanted = self._thread | {"holder": self._holder, "carried": self._carried}
        request = LeaseRequest.from_input(wanted | {"protocol": protocol})
        deadline, pause = time.monotonic() + timeout, 0.02
        while True:
            try:
                granted = self._desk.lease(request)
            except Unavailable as error:
                if earlier or error.extensions.get("may_arrive"):
                    _cut_off[self._key] = self._holder
                raise
            except ThreadBusy:
                left = deadline - time.monotonic()
                if left <= 0 or self.abandoned.wait(min(pause, left)):
                    raise
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self.hold(granted)
                return granted

    def hold(self, lease: Lease) -> HeldLease:
        self._token = lease.token
        renewal = LeaseRequest.from_input(self._thread | {"token": lease.token})
        return self._holding.enter_context(HeldLease(lease, partial(self._desk.lease, renewal)))

    def report(
        self, look: Callable[[], Sighting], answered: Sequence[str] = ()
    ) -> list[ReviewRequest]:
        """If the pauses cannot be read or filed, the desk is told why, and then the caller."""
        held = self._thread | {"token": self._token, "answered": list(answered)}
        with self._holding:
            try:
                seen = look()
                # Not through JSON, which would copy a file for each pause that shares it.
                fields = {name: getattr(seen, name) for name in seen.model_fields_set}
                filed = self._desk.report(ThreadReport.from_input(fields | held))
                return [warn_if_unplaced(request) for request in filed]
            except LeaseLost:
                raise
            except Unavailable:
                if self._holder:
                    _cut_off[self._key] = self._holder
                raise
            except Exception as error:
                self._desk.report(
                    ThreadReport.from_input(held | {"problem": describe_error(error)})
                )
                raise
