"""`HumanInTheLoopBridge`: for applications that catch a graph's pauses and resume it themselves."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Interrupt

from feedback.client.attachments.sources import drafts_of
from feedback.client.calls.asking import filing_call
from feedback.client.calls.base import given
from feedback.client.calls.events import as_id
from feedback.client.concurrency import in_thread
from feedback.client.connection import Call
from feedback.client.dialects import Question, detect
from feedback.client.dialects.approval import without_files
from feedback.client.dialects.plain import Free
from feedback.client.documents import compact, plain_text, same, to_json
from feedback.client.errors import Invalid, Misconfigured, NotFound
from feedback.client.langgraph.checkpointers import Graph, checkpointer_of
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.options import GraphOptions
from feedback.client.langgraph.own_runs import file_pauses
from feedback.client.langgraph.resumable import ResumableGraph
from feedback.client.langgraph.supervised import SupervisedGraph
from feedback.client.manager import AnyManager, FeedbackManager, sync_side
from feedback.client.resuming.resumer import Resumer
from feedback.client.wire.entries import LogPage
from feedback.client.wire.events import ExecutionContext, FeedbackEvent, FeedbackTarget
from feedback.client.wire.requests import ReviewRequest, VoteDraft
from feedback.client.wire.threads import Outcome

T = TypeVar("T")

_LONGEST_TITLE = 200


class HumanInTheLoopBridge:
    """With a `FeedbackManager`, await every method but `resume_command`.

    Given a `graph` and its `name`, `request_pauses` and `resume` take each answer to its own
    question, once. The other options are those of `supervise`.
    """

    def __init__(
        self,
        manager: AnyManager,
        *,
        graph: Graph | None = None,
        name: str = "",
        describe: Callable[..., Mapping[str, Any] | None] | None = None,
        version: str | None = None,
        accepts_versions: Sequence[str | None] = (),
    ) -> None:
        self._sync = sync_side(manager)
        self._is_async = isinstance(manager, FeedbackManager)
        self._target: ResumableGraph | None = None
        if graph is None:
            return
        if isinstance(graph, SupervisedGraph):
            raise Misconfigured("A supervised graph files its own pauses, and needs no bridge.")
        if not name:
            raise Misconfigured(
                "Give the bridge a `name` for its graph, as the inbox will show it."
            )
        checkpointer_of(graph)
        options = GraphOptions(
            name=name,
            describe=describe,
            version=version,
            accepts_versions=accepts_versions,
            manager=self._sync,
            is_bridged=True,
        )
        self._target = ResumableGraph(Driver(graph), options)

    def request_pauses(self, config: RunnableConfig) -> Any:
        """File what the thread is waiting at, and return a `ReviewRequest` for each pause.

        A pause that was filed before keeps its request.
        """
        return self._on_thread(file_pauses, config)

    def resume(self, config: RunnableConfig, *, context: Any = ...) -> Any:
        """Deliver the thread's decided answers, and return an `Outcome` for each that ended.

        Pass the `config` and `context` that the run was started with. With no answer waiting, as
        on a second call, nothing runs.
        """
        if context is ...:
            if self._target is not None and self._target.driver.graph.context_schema is not None:
                raise Misconfigured(
                    "This graph takes a context. Pass `resume` the one that the run was started "
                    "with, or `context=None` if it had none."
                )
            context = None

        def deliver(target: ResumableGraph, thread_id: str) -> list[Outcome]:
            resumer = Resumer(target.options.desk, target, name="HumanInTheLoopBridge")
            resumer.identity.thread_id = thread_id
            outcomes: list[Outcome] = []
            while (claim := resumer.claim()) is not None:
                outcomes += resumer.work_on(claim)
            return outcomes

        return self._on_thread(deliver, config, context)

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
        asked, files = without_files(
            to_json(interrupt.value if interrupt and prompt is None else prompt)
        )
        asked = _as_one_question(asked)
        files += drafts_of(fields.pop("attachments", None))
        fields = _what_may_be_answered(given(fields), interrupt) | {"attachments": files}
        fields["execution_context"] = _context(about, interrupt, execution_context)
        fields["target"] = about.as_input()
        call = filing_call(
            title or _title(asked, about), asked, self._sync._with_provenance(fields)
        )
        return self._run(lambda: self._event_of(self._sync._transport().send(call)))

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
        """LangGraph's own resume.

        If sent twice, it can answer the next question, so prefer `resume`.
        """
        if interrupt_id is not None:
            return Command(resume={interrupt_id: response})
        if response is None or response == {}:
            raise Invalid.field("interrupt_id", f"is required, or LangGraph ignores {response!r}")
        return Command(resume=response)

    def _run(self, work: Callable[[], T]) -> Any:
        async def later() -> T:
            return await in_thread(work)

        return later() if self._is_async else work()

    def _on_thread(
        self, work: Callable[[ResumableGraph, str], T], config: RunnableConfig, context: Any = None
    ) -> Any:
        if self._target is None:
            raise Misconfigured("Give the bridge its graph: `graph=graph, name=...`.")
        configurable = config.get("configurable", {})
        if configurable.get("thread_id") is None:
            raise Misconfigured("The config needs a `thread_id` in its `configurable`.")
        thread_id = str(configurable["thread_id"])
        # A checkpoint id is dropped, because it would fork the thread at that checkpoint.
        kept = {k: v for k, v in configurable.items() if not k.startswith("checkpoint_")}
        graph = self._target.driver.graph.with_config({**config, "configurable": kept})
        options = self._target.options
        if context is not None:
            options = replace(options, context=lambda _: context)

        async def later() -> T:
            driver = await in_thread(partial(Driver.suited_to, graph, asyncio.get_running_loop()))
            return await in_thread(partial(work, ResumableGraph(driver, options), thread_id))

        return (
            later() if self._is_async else work(ResumableGraph(Driver(graph), options), thread_id)
        )

    def _find(self, feedback_id: UUID | str) -> ReviewRequest:
        transport = self._sync._transport()
        params = {"about": str(as_id(feedback_id)), "topic": ["request.filed"]}
        filings = transport.send(Call("GET", "/log", LogPage.from_reply, params=params)).items
        if not filings:
            raise NotFound(f"There is no request whose feedback is {feedback_id}.")
        path = f"/requests/{filings[0].data['request_id']}"
        return transport.send(Call("GET", path, ReviewRequest.from_reply))

    def _decide(self, request: ReviewRequest, decision: dict[str, Any]) -> ReviewRequest:
        if request.dialect == Free.name and decision["decision"] == "respond":
            decision = _yes_or_no(request, decision["value"])
        body = VoteDraft.from_input(decision | {"digest": request.digest}).as_input()
        path = f"/requests/{request.id}/decisions"
        return self._sync._transport().send(Call("POST", path, ReviewRequest.from_reply, body))

    def _event_of(self, request: ReviewRequest) -> FeedbackEvent:
        call = Call("GET", f"/feedback/{request.feedback_id}", FeedbackEvent.from_reply)
        return self._sync._transport().send(call)


def _target_of(target: Any) -> FeedbackTarget:
    try:
        return FeedbackTarget.from_input(to_json(target))
    except Invalid as error:
        raise error.under("target") from None


def _as_one_question(prompt: Any) -> Any:
    """Wrap tool calls, which would otherwise get their dialect's answer: a truthy rejection."""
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
    """A long question gets a generic title, since cutting it could unmask half of a credential."""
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
