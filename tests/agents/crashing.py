"""Graphs for a worker that signals itself at a chosen point of a delivery, once.

A thread named `kill-7` dies at the seventh point that it reaches; `stop-attempted` freezes there.
Each point that a thread passes is noted in points.jsonl.
"""

import json
import os
import signal
import threading
from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from functools import wraps

from reviews.delivery.worker import LocalDesk
from tests.agents.common import agent_dir, record_effect
from tests.agents.shapes import build, open_async_saver, open_saver

_lock = threading.Lock()
_passed = Counter()
_thread_of_delivery = {}


def reach(thread_id, point):
    with _lock:
        _passed[thread_id] += 1
        with (agent_dir() / "points.jsonl").open("a") as file:
            file.write(json.dumps([thread_id, point]) + "\n")
        number = {
            f"kill-{_passed[thread_id]}": signal.SIGKILL,
            f"stop-{point.removeprefix('after ')}": signal.SIGSTOP,
        }.get(thread_id)
        marker = agent_dir() / f"{thread_id}.signalled"
        if number and not marker.exists():
            marker.write_text(point)
            os.kill(os.getpid(), number)


@contextmanager
def around(thread_id, what):
    reach(thread_id, f"before {what}")
    yield
    reach(thread_id, f"after {what}")


def effect(thread_id, step, answers):
    with around(thread_id, "effect"):
        record_effect(thread=thread_id, step=step, answers=answers)


def _watch_writes(saver, names):
    def watch(name, write):
        @wraps(write)
        def watched(config, *args, **kwargs):
            with around(config["configurable"]["thread_id"], name):
                return write(config, *args, **kwargs)

        @wraps(write)
        async def watched_async(config, *args, **kwargs):
            with around(config["configurable"]["thread_id"], name):
                return await write(config, *args, **kwargs)

        setattr(saver, name, watched_async if name.startswith("a") else watched)

    for name in names:
        watch(name, getattr(saver, name))
    return saver


def _watch_delivery_updates():
    claim, renew, finish = LocalDesk.claim, LocalDesk.renew, LocalDesk.finish

    def watched_claim(desk, who):
        claimed = claim(desk, who)
        if claimed and claimed.delivery:
            _thread_of_delivery[claimed.delivery.id] = claimed.thread_id
            reach(claimed.thread_id, "after claim")
        return claimed

    def watched_renew(desk, delivery_id, renewal):
        if not renewal.attempted:
            return renew(desk, delivery_id, renewal)
        with around(_thread_of_delivery[delivery_id], "attempted"):
            return renew(desk, delivery_id, renewal)

    def watched_finish(desk, delivery_id, outcome):
        with around(_thread_of_delivery[delivery_id], "finish"):
            return finish(desk, delivery_id, outcome)

    LocalDesk.claim, LocalDesk.renew, LocalDesk.finish = (
        watched_claim,
        watched_renew,
        watched_finish,
    )


@contextmanager
def sync_graph():
    _watch_delivery_updates()
    with open_saver() as saver:
        yield build(os.environ["SHAPE"], _watch_writes(saver, ("put", "put_writes")), effect)


@asynccontextmanager
async def async_graph():
    _watch_delivery_updates()
    async with open_async_saver() as saver:
        _watch_writes(saver, ("aput", "aput_writes"))
        yield build(os.environ["SHAPE"], saver, effect)
