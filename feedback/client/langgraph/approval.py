"""`ask_approval`: a question that accepts only the answer that was given for it.

A graph's state may hold an `Approval`, and its checkpoint then names this module. So the class must
not move.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from langgraph.config import get_config
from langgraph.types import interrupt
from pydantic import BaseModel, ValidationError

from feedback.client.attachments.budget import within_count, within_limits
from feedback.client.attachments.sources import Files, drafts_of
from feedback.client.dialects.approval import (
    ANSWER_TYPE,
    FORMAT_VERSION,
    PROMPT_TYPE,
    rich_type_of,
)
from feedback.client.dialects.shapes import response_schema_with
from feedback.client.documents import fingerprint, to_json
from feedback.client.langgraph.internals import this_run_of_the_task
from feedback.client.langgraph.tools import note_approval
from feedback.client.retyping import with_types_of
from feedback.client.wire.base import invalid_from
from feedback.client.wire.requests import RequestDraft


@dataclass(frozen=True)
class Approval:
    """True only if approved. Act on `args`, which hold the reviewer's edits."""

    approved: bool
    args: dict[str, Any]
    comment: str | None
    #: Stays the same if the node runs again after a crash. Pass it to the call that has the effect.
    idempotency_key: str

    def __bool__(self) -> bool:
        return self.approved


def ask_approval(
    action: str,
    args: Mapping[str, Any] | None = None,
    *,
    title: str | None = None,
    description: str | None = None,
    queue: str | None = None,
    priority: str | None = None,
    expires_in: float | None = None,
    requested_by: str | None = None,
    subject_id: str | None = None,
    attachments: Files | None = None,
    args_schema: type[BaseModel] | None = None,
) -> Approval:
    """Pause a node or tool until a reviewer has decided on this action with these arguments.

    The node restarts on resume. If it then asks something else, it pauses again. The content of
    `attachments` is part of what it asks, and waits in the checkpoint with the rest.
    An edit must pass `args_schema`. `subject_id` is the customer, by whom an erasure finds it.
    """
    args = dict(args or {})
    options = {
        "title": title,
        "queue": queue,
        "priority": priority,
        "expires_in": expires_in,
        "requested_by": requested_by,
        "subject_id": None if subject_id is None else str(subject_id),
    }
    options = {name: to_json(value) for name, value in options.items() if value is not None}
    # Checking here puts the author's line in a mistake's traceback, and leaves no pause behind.
    RequestDraft.from_input({"title": action, "prompt": None} | options)
    types = {name: kind for name, value in args.items() if (kind := rich_type_of(value))}
    prompt = {"type": PROMPT_TYPE, "version": FORMAT_VERSION, "action": action, "args": args}
    (files,) = within_limits([within_count(drafts_of(attachments))])
    attached = [each.as_input() for each in files]
    extras = {"description": description, "types": types, "attachments": attached}
    prompt = to_json(prompt | options | {name: value for name, value in extras.items() if value})
    answer, edited = _usable_answer_to(prompt, args, args_schema)
    approved = answer["approved"] is True
    if approved:
        note_approval(answer["request_id"])
    return Approval(approved, edited, answer.get("comment"), answer["request_id"])


def _usable_answer_to(
    prompt: dict[str, Any], args: dict[str, Any], model: type[BaseModel] | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The answer and its arguments. If an edit does not fit the arguments' types, ask again."""
    schema = (
        response_schema_with({("args",): to_json(model.model_json_schema())}) if model else None
    )
    answer = _answer_to(prompt, schema)
    while "args" in answer:
        edited, misfits = with_types_of(args, answer["args"])
        if not (misfits := misfits or _refusals(model, edited)):
            return answer, edited
        said = " ".join(["The last edit could not be used, so nothing was done.", *misfits])
        description = f"{said}\n\n{prompt.get('description', '')}".strip()
        answer = _answer_to(prompt | {"description": to_json(description)}, schema)
    return answer, args


def _refusals(model: type[BaseModel] | None, edited: dict[str, Any]) -> list[str]:
    """Run the model's validators, which the JSON Schema that the desk checked leaves out."""
    try:
        if model:
            model.model_validate(edited)
    except ValidationError as error:
        return [f"{invalid_from(error.errors(include_input=False)).detail.removeprefix('body: ')}."]
    return []


# LangGraph hands out a task's answers in their order of arrival, but parallel tools ask in any
# order. An answer that the wrong call drew waits here for the right call, until that run of the
# task ends.
_drawn_by_others: WeakKeyDictionary[Any, list[Any]] = WeakKeyDictionary()
_drawing = threading.Lock()


def _answer_to(prompt: dict[str, Any], schema: dict[str, Any] | None) -> dict[str, Any]:
    wanted = {"type": ANSWER_TYPE, "fingerprint": fingerprint(prompt)}
    with _drawing:
        drawn = _drawn_by_others.setdefault(this_run_of_the_task(get_config()), [])
        while True:
            for index, answer in enumerate(drawn):
                if isinstance(answer, dict) and all(answer.get(k) == v for k, v in wanted.items()):
                    del drawn[index]
                    return answer
            drawn.append(interrupt(prompt, response_schema=schema))
