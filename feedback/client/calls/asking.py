"""Asking a person, and waiting for the answer.

A graph's state may hold an `AskResult` or an `ApprovedCall`, and its checkpoint then names this
module. So these two classes must not move.
"""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import Field

from feedback.client.attachments.budget import FileLists, call_with_files, within_count
from feedback.client.attachments.sources import drafts_of
from feedback.client.calls.base import Calls, repeatable
from feedback.client.connection import Call
from feedback.client.dialects import DIALECTS, Question
from feedback.client.documents import same, to_json
from feedback.client.errors import DeskError, Misconfigured, Unavailable
from feedback.client.masks import refill
from feedback.client.retyping import with_types_at
from feedback.client.wire.requests import (
    RequestDraft,
    RequestState,
    ReviewRequest,
    warn_if_unplaced,
)

logger = logging.getLogger(__name__)

#: How long a caller that was cancelled is kept waiting while its request is withdrawn.
SECONDS_TO_WITHDRAW = 5.0
_WAIT_SECONDS = 30.0
_EDITED = RequestState("edited")


class ApprovedCall(NamedTuple):
    name: str
    args: dict[str, Any]


class AskResult(ReviewRequest):
    """True only if the request was approved without changes. After an edit, `state` is `edited`."""

    #: The calls that may run, with the reviewer's edits. They hold the caller's real secrets.
    approved_calls: list[ApprovedCall] = Field(default=[], exclude=True, repr=False)

    def __bool__(self) -> bool:
        return self.state is RequestState.APPROVED

    @classmethod
    def of(cls, request: ReviewRequest, prompt: Any) -> "AskResult":
        """The desk has only masked JSON, so the real credentials and types come from `prompt`."""
        result = cls.model_construct(**dict(request))
        if not request.has_answer:
            return result
        result.answer = refill(request.answer, request.refills, prompt)
        if (dialect := DIALECTS.get(request.dialect)) is None:
            raise Misconfigured(
                f"The desk answered in the dialect {request.dialect!r}, in which this client "
                "cannot tell an edit from an approval. Upgrade the client."
            )
        for item, args in dialect(Question(to_json(prompt))).approved_by(result.answer):
            typed = with_types_at(prompt, item.args_path, args)
            result.approved_calls.append(ApprovedCall(str(item.name), typed))
            if result and not same(item.args, args):
                result.state = _EDITED
        return result


class AskingCalls(Calls):
    def ask(
        self, title: str, prompt: Any, *, timeout: float | None = None, **fields: Any
    ) -> AskResult:
        """File a request and wait until it closes. After `timeout` seconds it is returned pending.

        `fields` are the other fields of `POST /requests`, where `attachments` may also be paths,
        bytes or open files. The wait outlasts a restart of the desk. If the caller is interrupted,
        as by Ctrl-C, the request is withdrawn.
        """
        call, request = filing_call(title, prompt, self._with_provenance(fields)), None
        try:
            request = self._transport().send(call)
            for seconds in waits(timeout):
                if request.has_reached("decided"):
                    break
                request = self._wait(request, seconds)
        except DeskError:
            raise
        except BaseException:  # A signal's handler may raise anything.
            withdrawal = threading.Thread(target=self._withdraw, args=(call, request), daemon=True)
            withdrawal.start()
            withdrawal.join(SECONDS_TO_WITHDRAW)
            raise
        return AskResult.of(request, prompt)

    def _wait(self, request: ReviewRequest, seconds: float) -> ReviewRequest:
        path, params = f"/requests/{request.id}", {"wait": seconds}
        try:
            return self._transport().send(
                Call("GET", path, ReviewRequest.from_reply, params=params, wait=seconds)
            )
        except Unavailable:
            return request

    def _withdraw(self, call: Call[ReviewRequest], request: ReviewRequest | None) -> None:
        try:
            # A filing that was cut short may have arrived. Its idempotency key finds the request.
            request = self._transport().send(call) if request is None else request
            path, body = f"/requests/{request.id}/cancel", {"reason": "Its asker stopped waiting."}
            self._transport().send(Call("POST", path, ReviewRequest.from_reply, body))
        except DeskError as error:
            which = "A request" if request is None else request.url
            logger.warning("%s has lost its asker, and was not withdrawn: %s", which, error)


def filing_call(title: str, prompt: Any, fields: Mapping[str, Any]) -> Call[ReviewRequest]:
    draft = repeatable({"title": title, **fields, "attachments": None})
    body = RequestDraft.from_input(draft | {"prompt": to_json(prompt)}).as_input()

    def call_with(lists: FileLists) -> Call[ReviewRequest]:
        files = {"attachments": [each.as_input() for each in lists[0]]} if lists[0] else {}
        return Call("POST", "/requests", _read_filed, body | files)

    return call_with_files([within_count(drafts_of(fields.get("attachments")))], call_with)


def _read_filed(reply: Any) -> ReviewRequest:
    return warn_if_unplaced(ReviewRequest.from_reply(reply))


def waits(timeout: float | None) -> Iterator[float]:
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while (left := deadline - time.monotonic()) > 0:
        yield min(left, _WAIT_SECONDS)
