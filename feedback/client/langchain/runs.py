"""LangChain's runs, as the handler remembers them. Nothing is worked out until one fails."""

import time
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal
from uuid import UUID

from feedback.client.contexts import as_ids, ids_in
from feedback.client.langchain.reporting import Place

type Kind = Literal["chain", "tool", "model", "retriever"]


class Run:
    is_open = True
    #: It ended with an error or a pause, which accounts for whatever is cancelled within it.
    is_accounted_for = False
    has_failure_within = False
    #: Cancelled within it, and so far without a known reason.
    cancelled: tuple["Run", BaseException] | None = None
    #: What a model had made when it failed.
    response: Any = None

    def __init__(
        self,
        kind: Kind,
        parent: "Run | None",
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
        """The first run to fail at each `attempt`, among all within the outermost run."""
        attempts: dict[Hashable, UUID] = vars(self.root).setdefault("_attempts", {})
        return attempts

    def ancestors(self) -> Iterator["Run"]:
        """Innermost first."""
        run = self
        while run.parent is not None:
            run = run.parent
            yield run

    @property
    def root(self) -> "Run":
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
        """The same for each try of one operation that fails in one way, whatever retries it."""
        task, *subgraphs = str(self.metadata.get("langgraph_checkpoint_ns", "")).split("|")
        # A subgraph that starts again has new task ids, but goes through the same steps.
        step = self.metadata.get("langgraph_step"), str(self.metadata.get("langgraph_path"))
        call_id, inputs = self.options.get("tool_call_id"), None
        if not (call_id or (self.is_node and not subgraphs)):
            inputs = self.id.int
            with suppress(Exception):
                inputs = hash(repr(self.inputs))
        return task, step, self.kind, self.name, call_id, inputs, error_type

    def place(self, defaults: Mapping[str, Any], *, node: str | None = None) -> Place:
        """`node` is for an error that a graph raises on behalf of one of its nodes."""
        ids = {"run_id": str(self.root.id), **ids_in({"metadata": self.metadata}), **defaults}
        own_id = str(self.id)
        if self.kind == "tool":
            call = as_ids({"tool_call_id": self.options.get("tool_call_id")})
            target_id = call.get("tool_call_id", own_id)
            arguments = self.options.get("inputs")
            return Place("tool", "tool_call", target_id, self.name, ids | call, arguments)
        if self.kind == "model":
            details = {"partial_text": self.partial_text} if self.partial_text else {}
            ids["generation_id"] = own_id
            return Place("generation", "generation", own_id, self.name, ids, details=details)
        if node := node or (self.name if self.is_node else None):
            return Place("agent", "node", node, node, ids | as_ids({"node_id": node}))
        return Place("tool" if self.kind == "retriever" else "agent", "run", own_id, self.name, ids)
