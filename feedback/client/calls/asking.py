"""Asking a person, and waiting for the answer."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from feedback.client.calls.base import Calls, repeatable
from feedback.client.connection import Call
from feedback.client.documents import to_json
from feedback.client.errors import Unavailable
from feedback.client.masks import refill
from feedback.client.wire.requests import RequestDraft, ReviewRequest

_WAIT_SECONDS = 30.0


class AskingCalls(Calls):
    def ask(
        self, title: str, prompt: Any, *, timeout: float | None = None, **fields: Any
    ) -> ReviewRequest:
        """File a request and wait until it closes. After `timeout` seconds it is returned pending.

        `fields` are the other fields of `POST /requests`. The wait outlasts a restart of the desk.
        """
        request = self._file(title, prompt, self._cited(fields))
        for seconds in waits(timeout):
            if request.has_reached("decided"):
                break
            request = self._wait(request, seconds)
        return unmasked(request, prompt)

    def _file(self, title: str, prompt: Any, fields: Mapping[str, Any]) -> ReviewRequest:
        draft = repeatable({"title": title, **fields}) | {"prompt": to_json(prompt)}
        body = RequestDraft.from_input(draft).as_input()
        return self._line().send(Call("POST", "/requests", ReviewRequest.from_reply, body))

    def _wait(self, request: ReviewRequest, seconds: float) -> ReviewRequest:
        path, params = f"/requests/{request.id}", {"wait": seconds}
        try:
            return self._line().send(
                Call("GET", path, ReviewRequest.from_reply, params=params, wait=seconds)
            )
        except Unavailable:
            return request


def unmasked(request: ReviewRequest, prompt: Any) -> ReviewRequest:
    """The desk has only masks where the prompt had credentials; the caller has the real ones."""
    request.answer = refill(request.answer, request.refills, to_json(prompt))
    return request


def waits(timeout: float | None) -> Iterator[float]:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while (left := deadline - time.monotonic()) > 0:
        yield min(left, _WAIT_SECONDS)
