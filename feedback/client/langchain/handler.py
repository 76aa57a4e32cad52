"""The callback handler. Its work on a run that succeeds is to note it, and to forget it."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage

from feedback.client.contexts import execution_context_from_config
from feedback.client.langchain.failures import Failures
from feedback.client.langchain.reporting import Reporter, never_raising
from feedback.client.langchain.runs import Kind, Run
from feedback.client.manager import AnyManager

# LangChain never ends some runs that are cancelled, and a handler may live as long as its process.
MOST_OPEN_RUNS = 10_000


class FeedbackCallbackHandler(BaseCallbackHandler):
    """Records each failure of a tool, model, retriever, node or chain as one event.

    It never raises into the agent, and never makes it wait for the network. `context` holds fields
    of `ExecutionContext` for all its events, such as `graph_id`. `subject_id` is the customer, by
    whom an erasure finds them, unless a run has its own `subject_id` in its `metadata`.
    """

    # Or async code would hand each callback to a thread, and wait for it.
    run_inline = True
    ignore_retry = ignore_custom_event = True
    # Read before each callback, and cheaper than the properties that they replace.
    ignore_chain = ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = False

    def __init__(
        self, manager: AnyManager | None = None, *, subject_id: str | None = None, **context: Any
    ) -> None:
        reporter, place = Reporter(manager), execution_context_from_config({}, **context)
        self._failures = Failures(reporter, place.as_input(), subject_id)
        # By each id's number, since a UUID is hashed in Python.
        self._runs: dict[int, Run] = {}
        reporter.take_up_backlog()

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
        """A model that streams within `invoke` does not hand over its text when it fails."""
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
                self._failures.survived(run)

    def _error(self, error: BaseException, **options: Any) -> None:
        with never_raising():
            run = self._runs.pop(options["run_id"].int, None)
            run = run or Run("chain", None, None, None, options)
            run.is_open, run.response = False, options.get("response")
            self._failures.raised(run, error)

    on_chain_end = on_tool_end = on_llm_end = on_retriever_end = _end  # type: ignore[assignment]
    on_chain_error = on_tool_error = on_llm_error = on_retriever_error = _error

    def _start(self, kind: Kind, serialized: Any, inputs: Any, options: dict[str, Any]) -> None:
        runs, parent_id = self._runs, options.get("parent_run_id")
        parent = None if parent_id is None else runs.get(parent_id.int)
        runs[options["run_id"].int] = Run(kind, parent, serialized, inputs, options)
        if parent is None and len(runs) > MOST_OPEN_RUNS:
            for oldest in list(runs)[: MOST_OPEN_RUNS // 10]:
                runs.pop(oldest, None)
