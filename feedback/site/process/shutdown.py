"""From SIGTERM or Ctrl-C to the exit, within a bound."""

import logging
import os
import signal
import sys
import threading
import time
from functools import cache
from typing import NoReturn

from django.conf import settings

from feedback.routing import sinks
from feedback.work.draining import stopping

logger = logging.getLogger(__name__)

#: Extra time after the deadline, to sign off in a database that may hang and to flush sinks.
_LAST_SECONDS = 5


def listen_for_signals() -> None:
    threading.Thread(target=_keep_the_bound, name="shutdown", daemon=True).start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, begin)


def begin(number: int, *_: object) -> None:
    """Start shutting down. A second Ctrl-C exits at once."""
    if stopping.is_set() and number == signal.SIGINT:
        os._exit(128 + number)
    deadline()
    stopping.set()


@cache
def deadline() -> float:
    """When unfinished work is left to its lease. The first call starts the clock."""
    return time.monotonic() + float(settings.SHUTDOWN_SECONDS)


def seconds_left() -> float:
    return max(deadline() - time.monotonic(), 0)


def wait_for_a_signal() -> None:
    # Not `stopping.wait`: the handler runs on this thread, and needs the event's lock.
    while not stopping.is_set():
        time.sleep(0.05)


def leave() -> NoReturn:
    """Exit without joining Celery's pool, where a graph may be stuck. Its lease will lapse."""
    sinks.flush()
    sys.stdout.flush()
    logging.shutdown()
    os._exit(0)


def _keep_the_bound() -> None:
    stopping.wait()
    time.sleep(seconds_left() + _LAST_SECONDS)
    logger.warning("Something hangs, so this process stops without signing off")
    os._exit(0)
