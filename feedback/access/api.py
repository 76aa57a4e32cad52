"""What every API route starts and ends with: the caller, and a JSON reply."""

import math
import threading
import time
from collections import Counter
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from ninja.security import HttpBearer

from feedback.access.queries import key_with_secret
from feedback.client.errors import RateLimited, Unauthorized
from feedback.client.wire.base import Wire
from feedback.domain.actors import Actor

#: Set by the gateway when it calls a view again for a caller who is waiting.
REPEATED_CALL = "desk.repeated_call"


class ApiRequest(HttpRequest):
    auth: Actor


class RateLimit:
    """Counts each key's calls in the current minute, in this process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._minute = 0
        self._calls: Counter[UUID] = Counter()

    def count(self, key_id: UUID) -> None:
        minute, second = divmod(time.time(), 60)
        with self._lock:
            if minute != self._minute:
                self._minute, self._calls = int(minute), Counter()
            self._calls[key_id] += 1
            calls = self._calls[key_id]
        if calls > settings.RATE_LIMIT:
            detail = f"This key has made more than {settings.RATE_LIMIT} calls in this minute."
            raise RateLimited(detail, retry_after=math.ceil(60 - second))


class KeyAuth(HttpBearer):
    def __init__(self) -> None:
        super().__init__()
        self._rate_limit = RateLimit()

    def authenticate(self, request: HttpRequest, token: str) -> Actor:
        key = key_with_secret(token.strip())
        if key is None:
            raise Unauthorized("This key is wrong or revoked. `feedback-desk createkey` makes one.")
        if not request.META.get("asgi.scope", {}).get(REPEATED_CALL):
            self._rate_limit.count(key.id)
        return key.as_actor()


def reply(body: Wire, *, status: int = 200, exclude_none: bool = False) -> HttpResponse:
    """Serialised directly, which spares ninja validating what we have just built."""
    content = body.model_dump_json(exclude_none=exclude_none)
    return HttpResponse(content, status=status, content_type="application/json")
