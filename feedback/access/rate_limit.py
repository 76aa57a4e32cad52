"""The limit on each key's calls in the current minute, over all processes.

A call touches only this process's memory, so it costs no query. A thread exchanges counts with the
other processes through Redis.
"""

import logging
import math
import secrets
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.conf import settings

from feedback.client.errors import RateLimited

logger = logging.getLogger(__name__)

SWAP_SECONDS = 0.1
_PATIENCE_SECONDS = 1
_KEPT_SECONDS = 120


@dataclass
class _Minute:
    number: int
    here: Counter[UUID] = field(default_factory=Counter)
    elsewhere: dict[UUID, int] = field(default_factory=dict)
    #: Keys that have called since the last swap.
    unshared: set[UUID] = field(default_factory=set)


class RateLimit:
    def __init__(self, redis_url: str | None = None) -> None:
        self._lock = threading.Lock()
        self._minute = _Minute(0)
        self._name = secrets.token_hex(8)
        self._redis_url = settings.REDIS_URL if redis_url is None else redis_url
        self._has_news = threading.Event()
        self._swapper: threading.Thread | None = None

    def count(self, key_id: UUID) -> None:
        number, second = divmod(time.time(), 60)
        with self._lock:
            if number != self._minute.number:
                self._minute = _Minute(int(number))
            self._minute.here[key_id] += 1
            calls = self._minute.here[key_id] + self._minute.elsewhere.get(key_id, 0)
            if self._redis_url:
                self._share(key_id)
        if calls > settings.RATE_LIMIT:
            detail = f"This key has made more than {settings.RATE_LIMIT} calls in this minute."
            raise RateLimited(detail, retry_after=math.ceil(60 - second))

    def _share(self, key_id: UUID) -> None:
        self._minute.unshared.add(key_id)
        if not self._has_news.is_set():
            self._has_news.set()
        if self._swapper is None:
            self._swapper = threading.Thread(target=self._keep_swapping, name="rates", daemon=True)
            self._swapper.start()

    def _keep_swapping(self) -> None:
        import redis  # Here, as an embedded desk never needs it.

        waits = {"socket_timeout": _PATIENCE_SECONDS, "socket_connect_timeout": _PATIENCE_SECONDS}
        server, was_up = redis.Redis.from_url(self._redis_url, **waits), True
        while self._has_news.wait():
            try:
                self._swap(server)
                was_up = True
            except (redis.RedisError, OSError) as error:
                if was_up:
                    logger.warning("Until Redis is back, each process limits keys alone: %s", error)
                was_up = False
            time.sleep(SWAP_SECONDS if was_up else _PATIENCE_SECONDS)

    def _swap(self, server: Any) -> None:
        """Send totals, not increments, so a lost or repeated swap or a flush miscounts nothing."""
        with self._lock:
            self._has_news.clear()
            minute = self._minute
            ours, minute.unshared = {key: minute.here[key] for key in minute.unshared}, set()
        pipeline = server.pipeline()
        for key_id, calls in ours.items():
            name = f"feedback-desk:rate:{key_id}:{minute.number}"
            pipeline.hset(name, self._name, calls).expire(name, _KEPT_SECONDS).hvals(name)
        for key_id, counts in zip(ours, pipeline.execute()[2::3], strict=True):
            minute.elsewhere[key_id] = sum(map(int, counts)) - ours[key_id]
