"""The parts of a server's replies that the desk reads."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from feedback.client.resuming.targets import DELIVERY_MARK
from feedback.client.wire.base import Identifier

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


class ListedThread(BaseModel):
    thread_id: Identifier
    updated_at: Identifier


class RemoteInterrupt(BaseModel):
    id: str
    value: Any = None
    response_schema: Any = None


class RemoteThread(BaseModel):
    thread_id: str
    status: str
    metadata: dict[str, Any] | None = None
    error: Any = None
    #: The interrupts by task, as the last run left them, whatever code is deployed now.
    interrupts: dict[str, list[RemoteInterrupt]] | None = None

    @property
    def is_busy(self) -> bool:
        return self.status == "busy"

    def label(self, name: str) -> Any:
        return (self.metadata or {}).get(name)


class RemoteTask(BaseModel):
    id: str
    name: str
    path: list[Any] = []
    error: Any = None
    interrupts: list[RemoteInterrupt] = []
    #: None until the task has finished.
    result: Any = None
    #: The state of the task's subgraph, if that was asked for and the graph declares one.
    state: "RemoteState | None" = None

    @property
    def is_inside_subgraph(self) -> bool:
        """If so, the task's interrupts are copies of those that the subgraph has, or once had."""
        return self.state is not None and self.state.checkpoint is not None


class RemoteState(BaseModel):
    values: Any = None
    next: list[str]
    tasks: list[RemoteTask]
    metadata: dict[str, Any] | None = None
    checkpoint: dict[str, Any] | None = None
    parent_checkpoint: dict[str, Any] | None = None
    created_at: datetime | None = None

    @property
    def interrupts(self) -> dict[str, RemoteInterrupt]:
        return {interrupt.id: interrupt for task in self.tasks for interrupt in task.interrupts}

    @property
    def checkpoint_id(self) -> str | None:
        return (self.checkpoint or {}).get("checkpoint_id")

    @property
    def namespace(self) -> str:
        return (self.checkpoint or {}).get("checkpoint_ns") or ""

    @property
    def is_an_update(self) -> bool:
        return (self.metadata or {}).get("source") == "update"

    def levels(self) -> Iterator["RemoteState"]:
        """This state, and the states of the subgraphs that are paused within it."""
        yield self
        for task in self.tasks:
            if task.state and task.is_inside_subgraph and task.result is None:
                yield from task.state.levels()


class RunMarks(BaseModel):
    """What the desk notes in a run's metadata, so that a later try knows what the run was for."""

    #: How often a person had retried each delivery when the run started, by delivery id.
    retries: dict[str, int] = {}
    #: Whether the run was given answers.
    answered: bool = False
    #: The interrupts that the run was expected to reach again, before they are answered.
    checks: list[str] = []
    #: The interrupts that the run answered because they only repeat a decided call.
    again: list[str] = []
    #: The thread's latest run when the desk looked.
    follows: str | None = None

    def as_metadata(self) -> dict[str, Any]:
        return {DELIVERY_MARK: next(iter(self.retries)), "desk_marks": self.model_dump()}

    @classmethod
    def read(cls, metadata: dict[str, Any]) -> "RunMarks":
        if "desk_marks" in metadata or DELIVERY_MARK not in metadata:
            return cls.model_validate(metadata.get("desk_marks", {}))
        # As version 0.1 stored them.
        retries = {metadata[DELIVERY_MARK]: metadata.get("desk_retries", 0)}
        return cls(retries=retries, answered=metadata.get("desk_answered", True))


class RemoteRun(BaseModel):
    run_id: str
    assistant_id: str
    status: str
    created_at: datetime
    metadata: dict[str, Any] = {}
    given: dict[str, Any] = Field(default={}, validation_alias=AliasPath("kwargs"))

    @cached_property
    def marks(self) -> RunMarks:
        return RunMarks.read(self.metadata)

    @property
    def is_under_way(self) -> bool:
        return self.status in {"pending", "running"}

    @property
    def succeeded(self) -> bool:
        """Also true of a run that paused again."""
        return self.status == "success"

    @property
    def has_bare_answer(self) -> bool:
        """Whether the run was given an answer without an interrupt id."""
        return self._answered_ids is None

    def answers(self, interrupt_id: str) -> bool:
        """Whether the run had an answer for this id, or a bare answer, which fits any question."""
        return self._answered_ids is None or interrupt_id in self._answered_ids

    @cached_property
    def _answered_ids(self) -> set[str] | None:
        resume = (self.given.get("command") or {}).get("resume")
        if isinstance(resume, dict) and resume and all(map(_INTERRUPT_ID.fullmatch, resume)):
            return set(resume)
        return set() if resume is None else None
