"""The parts of a server's replies that the desk goes by."""

import re
from typing import Any

from pydantic import AliasPath, BaseModel, Field

from feedback.client.wire.base import Identifier

#: In a run's metadata, beside its delivery's mark: how often that had been retried by then, and
#: whether the run carried the answer.
RETRIES_MARK = "desk_retries"
ANSWER_MARK = "desk_answered"

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


class Listed(BaseModel):
    thread_id: Identifier
    updated_at: Identifier


class Interrupt(BaseModel):
    id: str
    value: Any = None
    response_schema: Any = None


class RemoteThread(BaseModel):
    status: str
    metadata: dict[str, Any] | None = None
    error: Any = None
    #: By task, as the last run left them, whatever code is deployed now.
    interrupts: dict[str, list[Interrupt]] | None = None

    @property
    def is_busy(self) -> bool:
        return self.status == "busy"

    def label(self, name: str) -> Any:
        return (self.metadata or {}).get(name)


class Task(BaseModel):
    id: str
    name: str
    error: Any = None
    interrupts: list[Interrupt] = []


class State(BaseModel):
    values: Any = None
    next: list[str]
    tasks: list[Task]
    checkpoint: dict[str, Any] | None = None

    @property
    def interrupts(self) -> dict[str, Interrupt]:
        return {interrupt.id: interrupt for task in self.tasks for interrupt in task.interrupts}


class Run(BaseModel):
    run_id: str
    assistant_id: str
    status: str
    metadata: dict[str, Any] = {}
    given: dict[str, Any] = Field(default={}, validation_alias=AliasPath("kwargs"))

    @property
    def is_under_way(self) -> bool:
        return self.status in {"pending", "running"}

    @property
    def succeeded(self) -> bool:
        """Also true of a run that paused again."""
        return self.status == "success"

    def answers(self, interrupt_id: str) -> bool:
        """Whether it was given an answer by this id, or a bare one, which fits any question."""
        resume = (self.given.get("command") or {}).get("resume")
        if isinstance(resume, dict) and resume and all(map(_INTERRUPT_ID.fullmatch, resume)):
            return interrupt_id in resume
        return resume is not None
