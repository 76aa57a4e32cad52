"""Notes that are kept beside a pause, in the user's own checkpointer. None reaches the desk.

Each note is a pending write of a task that does not exist, on the checkpoint at which the outermost
graph is paused. LangGraph ignores the write, never overwrites it, and deletes it with the thread.
"""

import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from pydantic import BaseModel, Field

from feedback.client.langgraph.settings import KeptSettings


class QuestionNote(BaseModel):
    """Written as a task pauses."""

    interrupt_id: str
    fingerprint: str
    path: list[str]
    tools: list[str] | None
    #: Digests of the code that led to the question, by name.
    code: dict[str, str]
    #: The outermost task around the question that runs a function of the user's, and not just a
    #: subgraph.
    owner: str
    by_middleware: bool
    has_checkpointer: bool
    #: How many `@task` calls the function had made before it asked.
    calls: int


class ReadReceipt(BaseModel):
    """Written once a task has read an answer, and before LangGraph stores the task's result."""

    interrupt_id: str
    fingerprint: str
    delivery_id: uuid.UUID
    is_plain_approval: bool
    at: float = Field(default_factory=time.time)


Note: TypeAlias = KeptSettings | QuestionNote | ReadReceipt

_CHANNELS: dict[str, type[Note]] = {
    "__desk_settings__": KeptSettings,
    "__desk_question__": QuestionNote,
    "__desk_receipt__": ReadReceipt,
}


@dataclass
class Notes:
    settings: KeptSettings | None = None
    #: By interrupt id and fingerprint, since a task that asks something else keeps the id.
    questions: dict[tuple[str, str], QuestionNote] = field(default_factory=dict)
    #: By interrupt id.
    receipts: dict[str, ReadReceipt] = field(default_factory=dict)

    @classmethod
    def on(cls, checkpoint: CheckpointTuple | None) -> Self:
        found = list(_read(checkpoint))
        receipts = sorted((n for n in found if isinstance(n, ReadReceipt)), key=lambda n: n.at)
        return cls(
            next((note for note in found if isinstance(note, KeptSettings)), None),
            {(n.interrupt_id, n.fingerprint): n for n in found if isinstance(n, QuestionNote)},
            {receipt.interrupt_id: receipt for receipt in receipts},
        )


def _read(checkpoint: CheckpointTuple | None) -> Iterator[Note]:
    for _, channel, text in (checkpoint and checkpoint.pending_writes) or ():
        if channel in _CHANNELS:
            yield _CHANNELS[channel].model_validate_json(text)


def as_write(
    note: Note, thread_id: str, checkpoint_id: str
) -> tuple[RunnableConfig, list[tuple[str, str]], str]:
    """The arguments of `put_writes`. Of two notes about the same thing, the first one stays."""
    channel = next(name for name, kind in _CHANNELS.items() if isinstance(note, kind))
    about = note.model_dump_json(include={"interrupt_id", "fingerprint", "delivery_id"})
    place = {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": checkpoint_id}
    task_id = str(uuid.uuid5(uuid.NAMESPACE_OID, channel + about))
    return {"configurable": place}, [(channel, note.model_dump_json())], task_id
