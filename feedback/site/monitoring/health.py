"""`/healthz` and `/readyz`. Neither takes long, whatever hangs."""

import logging
import threading
from collections.abc import Callable

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse

from feedback.log.models import Project
from feedback.site.celery import app
from feedback.site.monitoring.timed_call import TimedCall

logger = logging.getLogger(__name__)

PATHS = frozenset({"/healthz", "/readyz"})

_PATIENCE_SECONDS = 2
_FRESH_SECONDS = 1
_GIVE_UP_SECONDS = 10


class Probe:
    """Callers share one attempt, so that a flood of them opens no flood of connections."""

    def __init__(self, name: str, reach: Callable[[], None]) -> None:
        self._name, self._reach = name, reach
        self._lock = threading.Lock()
        self._attempt: TimedCall | None = None

    def start(self) -> TimedCall:
        with self._lock:
            last = self._attempt
            if last is None or last.age > (
                _FRESH_SECONDS if last.ends_within(0) else _GIVE_UP_SECONDS
            ):
                last = self._attempt = TimedCall(self._reach)
            return last

    def fault_in(self, attempt: TimedCall) -> str:
        """The fault as one line, or nothing. The cause is only logged, since probes are public."""
        if not attempt.ends_within(_PATIENCE_SECONDS):
            logger.warning("The %s does not answer", self._name)
            return f"the {self._name} does not answer\n"
        if attempt.error is not None:
            logger.warning("The %s is unreachable: %s", self._name, attempt.error)
            return f"the {self._name} is unreachable\n"
        return ""


def reach_database() -> None:
    try:
        Project.objects.exists()
    finally:
        connection.close()


def reach_broker() -> None:
    waits = ("socket_timeout", "socket_connect_timeout", "read_timeout", "write_timeout")
    options = dict.fromkeys(waits, _PATIENCE_SECONDS)
    with app.connection_for_write(
        connect_timeout=_PATIENCE_SECONDS, transport_options=options
    ) as broker:
        broker.connect()


_database, _broker = Probe("database", reach_database), Probe("broker", reach_broker)


def healthz(request: HttpRequest) -> HttpResponse:
    return _plain("ok\n")


def readyz(request: HttpRequest) -> HttpResponse:
    probes = (_database, _broker) if settings.BROKER_URL else (_database,)
    attempts = {probe: probe.start() for probe in probes}
    faults = "".join(probe.fault_in(attempt) for probe, attempt in attempts.items())
    return _plain(faults, status=503) if faults else healthz(request)


def _plain(text: str, *, status: int = 200) -> HttpResponse:
    headers = {"Cache-Control": "no-store", "Content-Length": str(len(text))}
    return HttpResponse(text, content_type="text/plain", status=status, headers=headers)
