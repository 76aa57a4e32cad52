"""What an id, a count and a JSON log line add to one call."""

import contextvars
import io
import logging
import time

from feedback.site import calls
from feedback.site.formats import Json

ROUNDS = 20_000
HEADERS = [(name, b"x" * 40) for name in (b"host", b"accept", b"user-agent", b"authorization")]


def _microseconds():
    started = time.thread_time()
    for _ in range(ROUNDS):
        call = calls.begin("POST", "api", HEADERS)
        calls.note_route("/api/v1/feedback", waits=False)
        calls.end(call, 201)
    return (time.thread_time() - started) / ROUNDS * 1e6


def cost_of_observing():
    """Processor time for each call, at the default level and with a line written."""
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(Json())
    calls.logger.handlers, calls.logger.propagate = [handler], False
    found = {}
    for level in ("WARNING", "INFO"):
        calls.logger.setLevel(level)
        found[level] = contextvars.copy_context().run(_microseconds)
    print(f"Observing a call: {found['WARNING']:.1f} µs, or {found['INFO']:.0f} µs at INFO")


if __name__ == "__main__":
    cost_of_observing()
