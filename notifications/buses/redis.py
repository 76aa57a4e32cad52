"""A bus on Redis pub/sub, with a channel for each project and topic."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.client import PubSub
from redis.retry import Retry

from feedback.client.errors import Misconfigured
from feedback.client.wire.entries import LogEntry
from feedback.contracts import TryLater
from feedback.domain.topics import check_pattern, matches_any
from feedback.outbound.tls import verifying

__all__ = ["RedisBus"]

PREFIX = "feedback-desk:log"
_TIMEOUT_SECONDS = 10


class RedisBus:
    """Given a URL, it needs no Django, so a subscriber can use it too."""

    def __init__(self, url: str | None = None) -> None:
        try:
            self._redis = Redis.from_url(
                verifying(url, "the URL of the bus") if url else _url_in_settings(),
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),  # The outbox does the retrying.
            )
        except ValueError:
            raise Misconfigured(
                "The bus `redis` needs FEEDBACK_BUS_REDIS_URL or FEEDBACK_REDIS_URL, "
                "such as redis://localhost:6379/0."
            ) from None

    def publish(self, project: str, entry: LogEntry) -> None:
        body, commands = entry.model_dump_json(), self._redis.pipeline(transaction=True)
        for topic in entry.topics:
            commands.publish(f"{PREFIX}:{project}:{topic}", body)
        try:
            commands.execute()
        except RedisError as error:
            cure = "Check that it is running, and FEEDBACK_BUS_REDIS_URL."
            # Redis's own message for a refused command would quote the entry.
            said = type(error).__name__
            raise TryLater(f"Redis did not take an entry: {said}. {cure}") from None

    @contextmanager
    def subscribe(self, project: str, *patterns: str) -> Iterator["BusSubscription"]:
        """Listen from now on. Redis keeps nothing for a subscriber that is not connected."""
        wanted = [check_pattern(pattern) for pattern in patterns or (">",)]
        with self._redis.pubsub() as pubsub:
            pubsub.psubscribe(f"{PREFIX}:{project}:*")
            pubsub.get_message(timeout=_TIMEOUT_SECONDS)  # Redis confirms before it sends.
            yield BusSubscription(pubsub, wanted)


class BusSubscription:
    """Gives each matching entry once, however many topics it has and however often it comes."""

    def __init__(self, pubsub: PubSub, patterns: list[str]) -> None:
        self._pubsub, self._patterns = pubsub, patterns
        #: The position of the last entry that was returned.
        self.position = 0

    def __iter__(self) -> Iterator[LogEntry]:
        while True:
            if entry := self.next(timeout=_TIMEOUT_SECONDS):
                yield entry

    def next(self, *, timeout: float) -> LogEntry | None:
        """Returns None once no message at all has come for `timeout` seconds."""
        while message := self._pubsub.get_message(timeout=timeout):
            if message["type"] != "pmessage":
                continue
            entry = LogEntry.from_reply(json.loads(message["data"]))
            is_wanted = any(matches_any(self._patterns, topic) for topic in entry.topics)
            if is_wanted and entry.position > self.position:
                self.position = entry.position
                return entry
        return None


def _url_in_settings() -> str:
    from django.conf import settings  # A subscriber that gives a URL must not need Django.

    return str(settings.BUS_REDIS_URL)
