"""The callback handler, which decides which of the errors in a run's callbacks are events.

One failure shows up many times: in each run that it passes through, in each retry, and as a
cancellation of whatever ran beside it. A timeout shows up first as a cancellation further in. For a
run that succeeds, the handler only notes its start and forgets it at its end.
"""

import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, TypeAlias
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage

from feedback.client.contexts import SUBJECT_MARK, as_ids, execution_context_from_config, ids_in
from feedback.client.langchain.reports import (
    FailureSite,
    Reporter,
    category_of,
    is_control_flow,
    lineage,
    message_of,
    never_raising,
)
from feedback.client.manager import AnyManager
from feedback.client.wire.events import FeedbackCategory as Category

_RunKind: TypeAlias = Literal["chain", "tool", "model", "retriever"]

# LangChain never ends some cancelled runs, and a handler may live as long as its process.
MOST_OPEN_RUNS = 10_000


class FeedbackCallbackHandler(BaseCallbackHandler):
    """Records each failure of a tool, model, retriever, node or chain as one event.

    It never raises into the agent, and never makes it wait for the network. `context` holds fields
    of `ExecutionContext` for all its events, such as `graph_id`. `subject_id` is the customer, by
    whom an erasure finds them, unless a run has its own `subject_id` in its `metadata`.
    """

    # Otherwise async code would hand each callback to a thread, and wait for it.
    run_inline = True
    ignore_retry = ignore_custom_event = True
    # LangChain reads these before each callback, and attributes are cheaper than its properties.
    ignore_chain = ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = False

    def __init__(
        self, manager: AnyManager | None = None, *, subject_id: str | None = None, **context: Any
    ) -> None:
        reporter, place = Reporter(manager), execution_context_from_config({}, **context)
        self._failures = _Failures(reporter, place.as_input(), subject_id)
        # The key is the UUID's integer, which is quicker to hash than the UUID.
        self._runs: dict[int, _Run] = {}
        reporter.send_leftovers()

    def on_chain_start(self, serialized: Any, inputs: Any, **options: Any) -> None:
        self._start("chain", serialized, inputs, options)

    def on_tool_start(self, serialized: Any, input_str: Any, **options: Any) -> None:
        self._start("tool", serialized, input_str, options)

    def on_llm_start(self, serialized: Any, prompts: Any, **options: Any) -> None:
        self._start("model", serialized, prompts, options)

    def on_chat_model_start(self, serialized: Any, messages: Any, **options: Any) -> None:
        self._start("model", serialized, messages, options)

    def on_retriever_start(self, serialized: Any, query: Any, **options: Any) -> None:
        self._start("retriever", serialized, query, options)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **options: Any) -> None:
        """Keep the tokens: a model that streams within `invoke` loses them when it fails."""
        if run := self._runs.get(run_id.int):
            text = token if isinstance(token, str) else getattr(options.get("chunk"), "text", "")
            run.tokens.append(text)

    def _end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if (run := self._runs.pop(run_id.int, None)) is None:
            return
        run.is_open = False
        if run.kind == "tool" and isinstance(output, ToolMessage) and output.status == "error":
            with never_raising():
                self._failures.returned_error(run, output.text)
        elif run.cancelled is not None:
            with never_raising():
                self._failures.record_cancellation(run)

    def _error(self, error: BaseException, **options: Any) -> None:
        with never_raising():
            run = self._runs.pop(options["run_id"].int, None)
            run = run or _Run("chain", None, None, None, options)
            run.is_open, run.response = False, options.get("response")
            self._failures.raised(run, error)

    on_chain_end = on_tool_end = on_llm_end = on_retriever_end = _end  # type: ignore[assignment]
    on_chain_error = on_tool_error = on_llm_error = on_retriever_error = _error

    def _start(self, kind: _RunKind, serialized: Any, inputs: Any, options: dict[str, Any]) -> None:
        runs, parent_id = self._runs, options.get("parent_run_id")
        parent = None if parent_id is None else runs.get(parent_id.int)
        runs[options["run_id"].int] = _Run(kind, parent, serialized, inputs, options)
        if parent is None and len(runs) > MOST_OPEN_RUNS:
            for oldest in list(runs)[: MOST_OPEN_RUNS // 10]:
                runs.pop(oldest, None)


class _Run:
    """One of LangChain's runs. Nothing is worked out about a run until it fails."""

    is_open = True
    #: The run ended with an error or a pause, which explains whatever is cancelled within it.
    is_accounted_for = False
    has_failure_within = False
    #: A run within this one that was cancelled for a reason that is not known yet, and its error.
    cancelled: tuple["_Run", BaseException] | None = None
    #: What a model had generated when it failed.
    response: Any = None

    def __init__(
        self,
        kind: _RunKind,
        parent: "_Run | None",
        serialized: Mapping[str, Any] | None,
        inputs: Any,
        options: Mapping[str, Any],
    ) -> None:
        self.kind, self.parent, self.options = kind, parent, options
        self.serialized, self.inputs, self.started_at = serialized, inputs, time.monotonic_ns()

    @property
    def id(self) -> UUID:
        run_id: UUID = self.options["run_id"]
        return run_id

    @cached_property
    def tokens(self) -> list[str]:
        return []

    @property
    def attempts(self) -> dict[Hashable, UUID]:
        """For each `attempt` key, the first run that failed with it.

        The outermost run holds these.
        """
        attempts: dict[Hashable, UUID] = vars(self.root).setdefault("_attempts", {})
        return attempts

    def ancestors(self) -> Iterator["_Run"]:
        """Innermost first."""
        run = self
        while run.parent is not None:
            run = run.parent
            yield run

    @property
    def root(self) -> "_Run":
        return [self, *self.ancestors()][-1]

    @property
    def metadata(self) -> Mapping[str, Any]:
        return self.options.get("metadata") or {}

    @property
    def name(self) -> str:
        return str(self.options.get("name") or (self.serialized or {}).get("name") or self.kind)

    @property
    def is_node(self) -> bool:
        return self.kind == "chain" and self.metadata.get("langgraph_node") == self.name

    @property
    def partial_text(self) -> str:
        generations = getattr(self.response, "generations", ())
        return "".join(each.text for some in generations for each in some) or "".join(self.tokens)

    def attempt(self, error_type: str) -> Hashable:
        """A key that is the same for each retry of one operation that fails in the same way."""
        task, *subgraphs = str(self.metadata.get("langgraph_checkpoint_ns", "")).split("|")
        # A subgraph that starts again has new task ids, but goes through the same steps.
        step = self.metadata.get("langgraph_step"), str(self.metadata.get("langgraph_path"))
        call_id, inputs = self.options.get("tool_call_id"), None
        if not (call_id or (self.is_node and not subgraphs)):
            inputs = self.id.int
            with suppress(Exception):
                inputs = hash(repr(self.inputs))
        return task, step, self.kind, self.name, call_id, inputs, error_type

    def place(self, defaults: Mapping[str, Any], *, node: str | None = None) -> FailureSite:
        """Where the run failed. `node` is for an error that a graph raises on behalf of a node."""
        ids = {"run_id": str(self.root.id), **ids_in({"metadata": self.metadata}), **defaults}
        own_id = str(self.id)
        if self.kind == "tool":
            call = as_ids({"tool_call_id": self.options.get("tool_call_id")})
            target_id = call.get("tool_call_id", own_id)
            arguments = self.options.get("inputs")
            return FailureSite("tool", "tool_call", target_id, self.name, ids | call, arguments)
        if self.kind == "model":
            details = {"partial_text": self.partial_text} if self.partial_text else {}
            ids["generation_id"] = own_id
            return FailureSite("generation", "generation", own_id, self.name, ids, details=details)
        if node := node or (self.name if self.is_node else None):
            return FailureSite("agent", "node", node, node, ids | as_ids({"node_id": node}))
        return FailureSite(
            "tool" if self.kind == "retriever" else "agent", "run", own_id, self.name, ids
        )


class _Failures:
    def __init__(
        self, reporter: Reporter, context: Mapping[str, Any], subject_id: str | None
    ) -> None:
        self._reporter, self._context, self._subject_id = reporter, context, subject_id

    def raised(self, run: _Run, error: BaseException) -> None:
        category = category_of(error)
        if is_control_flow(error) or self._reporter.has_reported(error, since=run.started_at):
            run.is_accounted_for = True
        elif category is Category.CANCELLATION:
            self._cancelled(run, error)
        else:
            run.is_accounted_for = True
            self._record(_innermost(run, error, category), category, error)

    def record_cancellation(self, run: _Run) -> None:
        """Record a cancellation within the run that no failure explains."""
        if run.cancelled is not None:
            inner, error = run.cancelled
            self._record(inner, Category.CANCELLATION, error)

    def returned_error(self, run: _Run, message: str) -> None:
        """Record a tool that turned its own error into a reply to the model."""
        if not run.has_failure_within and self._is_first(run, "ToolError"):
            self._reporter.report(self._place_of(run), Category.FAILURE, "ToolError", message)

    def _cancelled(self, run: _Run, error: BaseException) -> None:
        """Leave a cancellation to the enclosing run, whose own ending will tell its reason."""
        if run.cancelled is None and isinstance(error, GeneratorExit) and run.kind != "model":
            return  # Its caller has read all that it wanted.
        run.cancelled = run.cancelled or (run, error)
        for outer in run.ancestors():
            if outer.is_accounted_for:
                return
            if outer.is_open:
                outer.cancelled = outer.cancelled or run.cancelled
                return
        for each in (run, *run.ancestors()):
            each.is_accounted_for = True
        self.record_cancellation(run)

    def _record(self, run: _Run, category: Category, error: BaseException) -> None:
        self._reporter.mark(error)
        error_type = type(error).__name__
        if self._is_first(run, error_type):
            node = vars(error).get("node") if error_type == "NodeTimeoutError" else None
            place = self._place_of(run, node=node)
            self._reporter.report(place, category, error_type, message_of(error))

    def _place_of(self, run: _Run, *, node: str | None = None) -> FailureSite:
        named = as_ids({"subject_id": self._subject_id})
        named |= as_ids({"subject_id": run.metadata.get(SUBJECT_MARK)})
        return replace(run.place(self._context, node=node), subject_id=named.get("subject_id"))

    def _is_first(self, run: _Run, error_type: str) -> bool:
        for outer in run.ancestors():
            outer.has_failure_within = True
        # `setdefault` is atomic, which matters because tools fail on several threads at once.
        return run.attempts.setdefault(run.attempt(error_type), run.id) == run.id


def _innermost(run: _Run, error: BaseException, category: Category) -> _Run:
    """The run to blame. A timeout is blamed on the run that it cancelled."""
    if run.cancelled is None or category is not Category.TIMEOUT:
        return run
    inner, _ = run.cancelled
    by_cancelling = any(category_of(each) is Category.CANCELLATION for each in lineage(error))
    return inner if by_cancelling else run
