"""Each HTTP call's id, count and duration. This runs on the server's loop, so needs no lock.

The counts are kept here because importing prometheus_client would slow every start.
"""

import logging
import os
import re
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from contextvars import ContextVar
from dataclasses import dataclass, field

from feedback.domain import correlation

logger = logging.getLogger("feedback.site.calls")  # The manual shows this name.

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)
ID_HEADER = b"x-request-id"

_WELL_FORMED_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})


@dataclass(slots=True)
class HttpCall:
    id: bytes
    method: str
    #: A URL pattern or an area. A path could hold a link's secret, and paths are without number.
    route: str
    started: float
    #: Whether the caller asked to wait, in which case the duration says nothing about the desk.
    waits: bool = False


@dataclass(slots=True)
class Durations:
    seconds: float = 0.0
    #: A count for each bucket, and then one for the calls that took longer.
    counts: list[int] = field(default_factory=lambda: [0] * (len(BUCKETS) + 1))


counts: Counter[tuple[str, str, int]] = Counter()
durations: defaultdict[tuple[str, str], Durations] = defaultdict(Durations)

_current: ContextVar[HttpCall | None] = ContextVar("call", default=None)


def begin(method: str, area: str, headers: list[tuple[bytes, bytes]]) -> HttpCall:
    """Each call has a task, and so a context, of its own."""
    given = next((value for name, value in headers if name == ID_HEADER), b"")
    call_id = given if _WELL_FORMED_ID.fullmatch(given) else os.urandom(12).hex().encode()
    call = HttpCall(call_id, method if method in _METHODS else "other", area, time.perf_counter())
    _current.set(call)
    correlation.current.set({"http_request_id": call_id.decode()})
    return call


def note_route(route: str, *, waits: bool) -> None:
    if call := _current.get():
        call.route = route
        call.waits |= waits


def end(call: HttpCall, status: int) -> None:
    seconds = time.perf_counter() - call.started
    counts[call.method, call.route, status] += 1
    if not call.waits:
        taken = durations[call.method, call.route]
        taken.seconds += seconds
        taken.counts[bisect_left(BUCKETS, seconds)] += 1
    if logger.isEnabledFor(logging.INFO):
        fields = {"method": call.method, "route": call.route, "status": status}
        extra = {"fields": fields | {"ms": round(seconds * 1000, 1)}}
        logger.info("%s %s %d", call.method, call.route, status, extra=extra)
