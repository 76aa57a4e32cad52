"""`ask_human` and `submit_feedback`, which the gateway can offer beside the server's tools."""

import asyncio
import time
import uuid
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from feedback.client.calls.asking import filing_call
from feedback.client.concurrency import in_thread
from feedback.client.connection import Call, connect
from feedback.client.documents import digest_of, dotted, plain_text
from feedback.client.errors import DeskError, NotFound
from feedback.client.manager import FeedbackManager
from feedback.client.mcp.messages import Caller, Message, object_at
from feedback.client.mcp.options import PROGRESS_SECONDS, Options
from feedback.client.wire.requests import RequestState, ReviewRequest

_Words = Annotated[str, Field(min_length=1)]
_MOST_OPEN_QUESTIONS = 1000


class _Question(BaseModel):
    """Ask a person a question, and wait for the answer. Use it when you need a decision or a fact that only a person has. If the answer is still pending, call again as the reply tells you."""  # noqa: E501

    model_config = ConfigDict(extra="forbid", title="Ask a person")

    question: _Words = Field(description="The question, with all that is needed to answer it.")
    options: list[_Words] = Field(default=[], description="Answers to choose from, if it has any.")
    request_id: str = Field(default="", description="Only when asking again: from the last reply.")


class _Feedback(BaseModel):
    """Tell the people who run this agent about something that went wrong or could be better. Nobody replies."""  # noqa: E501

    model_config = ConfigDict(extra="forbid", title="Submit feedback")

    comment: _Words = Field(description="What happened, and what would have been better.")
    category: Literal["comment", "failure", "quality", "uncertainty", "correction"] = "comment"
    tool: str = Field(default="", description="The tool that it is about, if any.")


_INPUTS: dict[str, type[_Question | _Feedback]] = {
    "ask_human": _Question,
    "submit_feedback": _Feedback,
}


def listing_of(names: Sequence[str]) -> list[Message]:
    schemas = {name: _INPUTS[name].model_json_schema() for name in names}
    return [
        {"name": name, "description": schema.pop("description"), "inputSchema": schema}
        for name, schema in schemas.items()
    ]


class OwnTools:
    def __init__(self, options: Options) -> None:
        self._options = options
        #: The idempotency key of each open question, for a model that asks again without the id.
        self._open: dict[str, str] = {}

    async def call(self, caller: Caller) -> Message:
        name = caller.params["name"]
        try:
            given = _INPUTS[name].model_validate(object_at(caller.params, "arguments"))
            if isinstance(given, _Question):
                return await self._ask(caller, given)
            return await self._submit(caller, given)
        except ValidationError as faults:
            said = "; ".join(f"{dotted(*each['loc'])}: {each['msg']}" for each in faults.errors())
            return caller.tool_reply(f"The arguments of {name} are not valid. {said}")
        except DeskError as failure:
            return caller.tool_reply(f"{name} failed. {failure.detail}")

    async def _submit(self, caller: Caller, given: _Feedback) -> Message:
        name = self._options.name
        event = await FeedbackManager().submit(
            source="agent",
            category=given.category,
            target={"type": "agent", "id": name},
            payload={"comment": given.comment} | ({"tool": given.tool} if given.tool else {}),
            execution_context={"graph_id": name, "thread_id": caller.session.id},
        )
        return caller.tool_reply(
            f"The feedback is recorded as {event.feedback_id}.", is_error=False
        )

    async def _ask(self, caller: Caller, given: _Question) -> Message:
        deadline = time.monotonic() + self._options.wait
        asked = digest_of([caller.session.id, given.question, given.options])
        request = await (
            self._find(given) if given.request_id else self._file(caller, given, asked)
        )
        while request.state is RequestState.PENDING and (left := deadline - time.monotonic()) > 0:
            caller.tell_waiting(f"Waiting for an answer: {request.url}")
            request = await _fetch(request.id, min(left, PROGRESS_SECONDS))
        if request.state is RequestState.PENDING:
            return caller.tool_reply(
                f"PENDING: nobody has answered yet. The question is at {request.url}. To keep "
                "waiting, call ask_human again with the same question, and with the request_id "
                f"{request.id}"
            )
        self._open.pop(asked, None)
        comments = "".join(f"\nComment: {d.comment}" for d in request.decisions if d.comment)
        if request.state is RequestState.ANSWERED:
            return caller.tool_reply(f"{request.answer}{comments}", is_error=False)
        return caller.tool_reply(f"There is no answer: the question was {request.state}.{comments}")

    async def _file(self, caller: Caller, given: _Question, asked: str) -> ReviewRequest:
        if len(self._open) >= _MOST_OPEN_QUESTIONS:
            del self._open[next(iter(self._open))]
        shape = {"options": given.options} if given.options else {"response_schema": _TEXT}
        fields = {
            **shape,
            **self._options.request_fields,
            "idempotency_key": self._open.setdefault(asked, str(uuid.uuid4())),
            "execution_context": {"graph_id": self._options.name, "thread_id": caller.session.id},
            "metadata": {"question": _digest_of(given)},
        }
        title = plain_text(" ".join(given.question.split()), longest=200)
        return await in_thread(partial(connect().send, filing_call(title, given.question, fields)))

    async def _find(self, given: _Question) -> ReviewRequest:
        """An id opens only the request for this very question, and not the key's other requests."""
        unknown = NotFound("That request_id is not of this question. Ask again without it.")
        try:
            request = await _fetch(uuid.UUID(given.request_id), 0)
        except (ValueError, NotFound):
            raise unknown from None
        if request.metadata.get("question") != _digest_of(given):
            raise unknown
        return request


_TEXT = {"type": "string", "minLength": 1}


def _digest_of(given: _Question) -> str:
    return digest_of(given.question)[:16]


def _fetch(request_id: uuid.UUID, seconds: float) -> "asyncio.Future[ReviewRequest]":
    path, params = f"/requests/{request_id}", {"wait": seconds}
    call = Call("GET", path, ReviewRequest.from_reply, params=params, wait=seconds, is_watched=True)
    return in_thread(partial(connect().send, call))
