"""`HumanInTheLoopBridge`: for applications that catch a graph's pauses and resume it themselves."""

from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from langgraph.types import Command, Interrupt

from feedback.client.calls.asking import filing
from feedback.client.calls.base import given
from feedback.client.calls.reading import as_id
from feedback.client.concurrency import in_thread
from feedback.client.connection import Call
from feedback.client.dialects import Question, detect
from feedback.client.dialects.plain import Free
from feedback.client.documents import compact, plain_text, same, to_json
from feedback.client.errors import Invalid, NotFound
from feedback.client.manager import AnyManager, FeedbackManager, sync_side
from feedback.client.wire.entries import LogPage
from feedback.client.wire.events import ExecutionContext, FeedbackEvent, FeedbackTarget
from feedback.client.wire.requests import Ballot, ReviewRequest

_LONGEST_TITLE = 200


class HumanInTheLoopBridge:
    """With a `FeedbackManager`, await `request`, `resolve` and `get_request`.

    The desk delivers nothing: read the answer, and invoke the graph with `resume_command`.
    """

    def __init__(self, manager: AnyManager) -> None:
        self._sync = sync_side(manager)
        self._is_async = isinstance(manager, FeedbackManager)

    def request(
        self,
        *,
        target: FeedbackTarget | Mapping[str, Any],
        prompt: Any = None,
        interrupt: Interrupt | None = None,
        title: str | None = None,
        execution_context: ExecutionContext | Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Any:
        """File a request, and return its `FeedbackEvent`. The prompt defaults to the interrupt's.

        `fields` are the other fields of `POST /requests`. Unless they or the interrupt say what
        may be answered, it is a yes or a no.
        """
        if prompt is None and interrupt is None:
            raise Invalid.field("prompt", "is required, unless `interrupt` is given")
        about = _target_of(target)
        asked = _as_one_question(
            to_json(interrupt.value if interrupt and prompt is None else prompt)
        )
        fields = _what_may_be_answered(given(fields), interrupt)
        fields["execution_context"] = _context(about, interrupt, execution_context)
        fields["target"] = about.as_input()
        call = filing(title or _title(asked, about), asked, self._sync._cited(fields))
        return self._run(lambda: self._event_of(self._sync._line().send(call)))

    def resolve(
        self, feedback_id: UUID | str, *, response: Any = None, approved: bool | None = None
    ) -> Any:
        """Decide, with a key that has the `decide` scope, and return the `FeedbackEvent`.

        The response becomes the request's answer. With `approved=False` the request is rejected,
        and the response is kept as the decision's comment.
        """
        decision = _decision(to_json(response), approved)
        return self._run(lambda: self._event_of(self._decide(self._find(feedback_id), decision)))

    def get_request(self, feedback_id: UUID | str) -> Any:
        """The event's `ReviewRequest`, with its `state` and `answer`."""
        return self._run(lambda: self._find(feedback_id))

    @staticmethod
    def resume_command(response: Any, *, interrupt_id: str | None = None) -> Command[Any]:
        """With an `interrupt_id`, the response can reach that pause only."""
        if interrupt_id is not None:
            return Command(resume={interrupt_id: response})
        if response is None or response == {}:
            raise Invalid.field("interrupt_id", f"is required, or LangGraph ignores {response!r}")
        return Command(resume=response)

    def _run[T](self, work: Callable[[], T]) -> Any:
        async def later() -> T:
            return await in_thread(work)

        return later() if self._is_async else work()

    def _find(self, feedback_id: UUID | str) -> ReviewRequest:
        line = self._sync._line()
        params = {"about": str(as_id(feedback_id)), "topic": ["request.filed"]}
        filings = line.send(Call("GET", "/log", LogPage.from_reply, params=params)).items
        if not filings:
            raise NotFound(f"There is no request whose feedback is {feedback_id}.")
        path = f"/requests/{filings[0].data['request_id']}"
        return line.send(Call("GET", path, ReviewRequest.from_reply))

    def _decide(self, request: ReviewRequest, decision: dict[str, Any]) -> ReviewRequest:
        if request.dialect == Free.name and decision["decision"] == "respond":
            decision = _yes_or_no(request, decision["value"])
        body = Ballot.from_input(decision | {"digest": request.digest}).as_input()
        path = f"/requests/{request.id}/decisions"
        return self._sync._line().send(Call("POST", path, ReviewRequest.from_reply, body))

    def _event_of(self, request: ReviewRequest) -> FeedbackEvent:
        call = Call("GET", f"/feedback/{request.feedback_id}", FeedbackEvent.from_reply)
        return self._sync._line().send(call)


def _target_of(target: Any) -> FeedbackTarget:
    try:
        return FeedbackTarget.from_input(to_json(target))
    except Invalid as error:
        raise error.under("target") from None


def _as_one_question(prompt: Any) -> Any:
    """Tool calls would be answered in their own dialect, where a rejection is truthy."""
    return {"interrupt": prompt} if detect(Question(prompt)).structured else prompt


def _what_may_be_answered(fields: dict[str, Any], interrupt: Interrupt | None) -> dict[str, Any]:
    if "options" in fields or "response_schema" in fields:
        return fields
    schema = interrupt.response_schema if interrupt else None
    return fields | {"response_schema": schema} if isinstance(schema, dict) else fields


def _context(target: FeedbackTarget, interrupt: Interrupt | None, context: Any) -> dict[str, Any]:
    known = {f"{target.type}_id": target.id, "interrupt_id": interrupt and interrupt.id}
    ids = {name: value for name, value in known.items() if name in ExecutionContext.model_fields}
    return given(ids) | given(to_json(context or {}))


def _title(prompt: Any, target: FeedbackTarget) -> str:
    """A long question is not cut, which could leave half of a credential unmasked."""
    said = prompt.get("question") if isinstance(prompt, dict) else prompt
    if not (isinstance(said, str) and said.strip() and len(said) <= _LONGEST_TITLE):
        said = f"A question on {target.type} {target.id}"
    return plain_text(said, longest=_LONGEST_TITLE)


def _decision(response: Any, approved: bool | None) -> dict[str, Any]:
    if not isinstance(approved, bool | None):
        raise Invalid.field("approved", "must be True, False or None")
    if approved is False:
        comment = response if isinstance(response, str | None) else compact(response)
        return {"decision": "reject", "comment": comment}
    if response is not None:
        return {"decision": "respond", "value": response}
    if approved is None:
        raise Invalid.field("response", "is required, unless `approved` is given")
    return {"decision": "approve"}


def _yes_or_no(request: ReviewRequest, response: Any) -> dict[str, Any]:
    answers = Free(Question(request.prompt, answers=request.answers)).answers
    for verdict, value in answers.model_dump().items():
        if same(value, response):
            return {"decision": verdict}
    raise Invalid.field(
        "response",
        "was not asked for: this request takes a yes or a no. Give only `approved`, or file "
        'the request with a `response_schema`, such as {"type": "string"}',
    )
