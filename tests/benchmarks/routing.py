"""What routing adds to a write, and how fast a worker gets through handlers."""

import statistics
import time

from tests.support.desk import Desk
from tests.support.samples import event
from tests.support.waiting import eventually

_NEVER = {"sources": ["nobody"], "handlers": ["resolve"]}


def routing_figures(template, folder, *, rounds=15, size=500):
    """Events a second in batches, with no route and with 20 that never match; and handlers'."""
    with Desk(template, folder) as desk:
        desk.prints_output = False
        desk.serve()
        for number in range(20):
            desk.admin.ok("PUT", f"/routes/never-{number}", _NEVER)
        # The stranger's project has no routes. Taking turns gives both the same machine.
        pairs = [(_rate(desk.stranger, size), _rate(desk.agent, size)) for _ in range(rounds)]
        without, with_routes = map(statistics.median, zip(*pairs, strict=True))
        return {"no_routes": without, "20_routes": with_routes, "handlers": _handled(desk, size)}


def _rate(api, size):
    started = time.perf_counter()
    api.ok("POST", "/feedback/batch", {"items": [event()] * size})
    return size / (time.perf_counter() - started)


def _handled(desk, size):
    desk.admin.ok("PUT", "/routes/tools", {"sources": ["tool"], "handlers": ["resolve"]})
    started, waiting = time.perf_counter(), {"source": "tool", "status": "received", "limit": 1}
    desk.agent.ok("POST", "/feedback/batch", {"items": [event(source="tool")] * size})
    eventually(lambda: not desk.agent.ok("GET", "/feedback", params=waiting)["items"], timeout=300)
    return size / (time.perf_counter() - started)
