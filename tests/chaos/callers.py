"""Calling the desk as through a load balancer, and trying again as a careful client does."""

import itertools
import threading
from collections import Counter
from contextlib import ExitStack

import httpx

from tests.support.api import Api


class Stopped(Exception):
    """The run is over."""


class Callers(ExitStack):
    def __init__(self, urls, desk):
        super().__init__()
        self._apis = {
            name: itertools.cycle(
                [self.enter_context(Api(url, getattr(desk, name).secret)) for url in urls]
            )
            for name in ("agent", "reviewer", "second", "admin", "auditor")
        }
        self.stopped = threading.Event()
        self.callback(self.stopped.set)
        self.setbacks = Counter()
        #: Replies that a desk must never give, whatever has failed.
        self.bad_replies = []

    def call(self, who, method, path, body=None, *, also=(), **params):
        """The first reply that is a success or in `also`, and how many tries failed before it."""
        for failures in itertools.count():
            if self.stopped.wait(0.2 if failures else 0):
                break
            try:
                reply = next(self._apis[who]).request(method, path, json=body, params=params)
            except httpx.TransportError:
                self.setbacks["unanswered"] += 1
                continue
            if reply.is_success or reply.status_code in also:
                return reply, failures
            self.setbacks[str(reply.status_code)] += 1
            if reply.status_code != 503 or "Retry-After" not in reply.headers:
                self.bad_replies.append(f"{method} {path}: {reply.status_code} {reply.text[:200]}")
        raise Stopped

    def ok(self, who, method, path, body=None, **params):
        return self.call(who, method, path, body, **params)[0].json()

    def everything(self, path, **params):
        """Oldest first."""
        items, cursor = [], {}
        while True:
            page = self.ok("auditor", "GET", path, limit=1000, **params, **cursor)
            items += page["items"]
            if not page["next_cursor"]:
                return items[::-1]
            cursor = {"cursor": page["next_cursor"]}
