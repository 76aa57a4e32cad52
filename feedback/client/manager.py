"""Submitting feedback and asking people, from sync or async code."""

import time
import uuid
from collections.abc import Callable, Coroutine, Iterator, Mapping
from functools import partial, wraps
from typing import Any, Concatenate, Self
from uuid import UUID

from feedback.client.concurrency import in_thread
from feedback.client.connection import Call, Line, connect
from feedback.client.documents import to_json
from feedback.client.errors import NotFound, Unavailable
from feedback.client.masks import refill
from feedback.client.resuming import HttpThreads
from feedback.client.wire.events import FeedbackEvent, FeedbackSubmission, FeedbackTarget
from feedback.client.wire.requests import RequestDraft, ReviewRequest

_WAIT_SECONDS = 30.0


class SyncFeedbackManager:
    """Without arguments, reads `FEEDBACK_URL` and `FEEDBACK_API_KEY` when it is first used."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        self._line: Callable[[], Line] = partial(connect, url, api_key)

    @classmethod
    def on(cls, line: Line) -> Self:
        manager = cls()
        manager._line = lambda: line
        return manager

    @property
    def threads(self) -> HttpThreads:
        return HttpThreads(self._line())

    def submit(
        self,
        /,
        *,
        source: str,
        category: str,
        target: FeedbackTarget | Mapping[str, Any],
        **fields: Any,
    ) -> FeedbackEvent:
        """Record one event. `fields` are the other fields of `POST /feedback`."""
        given = {"source": source, "category": category, "target": target, **fields}
        body = FeedbackSubmission.from_input(_repeatable(given)).as_input()
        return self._line().send(Call("POST", "/feedback", FeedbackEvent.from_reply, body))

    def get(self, feedback_id: UUID | str) -> FeedbackEvent | None:
        try:
            path = f"/feedback/{UUID(str(feedback_id))}"
            return self._line().send(Call("GET", path, FeedbackEvent.from_reply))
        except NotFound:
            return None

    def ask(
        self, title: str, prompt: Any, *, timeout: float | None = None, **fields: Any
    ) -> ReviewRequest:
        """File a request and wait until it closes. After `timeout` seconds it is returned pending.

        `fields` are the other fields of `POST /requests`. The wait outlasts a restart of the desk.
        """
        request = self._file(title, prompt, fields)
        for seconds in _waits(timeout):
            if request.has_reached("decided"):
                break
            request = self._wait(request, seconds)
        return _unmasked(request, prompt)

    def _file(self, title: str, prompt: Any, fields: dict[str, Any]) -> ReviewRequest:
        given = _repeatable({"title": title, **fields}) | {"prompt": to_json(prompt)}
        body = RequestDraft.from_input(given).as_input()
        return self._line().send(Call("POST", "/requests", ReviewRequest.from_reply, body))

    def _wait(self, request: ReviewRequest, seconds: float) -> ReviewRequest:
        path, params = f"/requests/{request.id}", {"wait": seconds}
        try:
            return self._line().send(
                Call("GET", path, ReviewRequest.from_reply, params=params, wait=seconds)
            )
        except Unavailable:
            return request


def _repeatable(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields as JSON, with an idempotency key so that a retry stores nothing twice."""
    given = {name: to_json(value) for name, value in fields.items() if value is not None}
    return {"idempotency_key": str(uuid.uuid4())} | given


def _unmasked(request: ReviewRequest, prompt: Any) -> ReviewRequest:
    """The desk has only masks where the prompt had credentials; the caller has the real ones."""
    request.answer = refill(request.answer, request.refills, to_json(prompt))
    return request


def _waits(timeout: float | None) -> Iterator[float]:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while (left := deadline - time.monotonic()) > 0:
        yield min(left, _WAIT_SECONDS)


def _awaitable[**P, T](
    method: Callable[Concatenate[SyncFeedbackManager, P], T],
) -> Callable[Concatenate["FeedbackManager", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "FeedbackManager", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(lambda: method(self._sync, *args, **kwargs))

    return call


class FeedbackManager:
    """`SyncFeedbackManager`, with methods to await."""

    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        self._sync = SyncFeedbackManager(url, api_key)

    @property
    def threads(self) -> HttpThreads:
        return self._sync.threads

    submit = _awaitable(SyncFeedbackManager.submit)
    get = _awaitable(SyncFeedbackManager.get)

    async def ask(
        self,
        title: str,
        prompt: Any,
        *,
        timeout: float | None = None,  # noqa: ASYNC109 - it returns the request, and does not raise
        **fields: Any,
    ) -> ReviewRequest:
        """As `SyncFeedbackManager.ask`. Cancelling it ends the wait and leaves the request."""
        request = await in_thread(partial(self._sync._file, title, prompt, fields))
        for seconds in _waits(timeout):
            if request.has_reached("decided"):
                break
            request = await in_thread(partial(self._sync._wait, request, seconds))
        return _unmasked(request, prompt)
