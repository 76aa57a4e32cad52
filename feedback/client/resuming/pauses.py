"""Turning the value that an agent paused with into a request, and fitting the answer to it."""

import textwrap
from collections.abc import Callable, Mapping
from typing import Any

from feedback.client.attachments.budget import within_count
from feedback.client.attachments.sources import drafts_of
from feedback.client.dialects import Dialect, Question, detect
from feedback.client.dialects.approval import REQUEST_FIELDS, DeskApproval, without_files
from feedback.client.documents import fingerprint, plain_text, to_json, value_at
from feedback.client.errors import Invalid
from feedback.client.masks import mask_credentials, refill
from feedback.client.retyping import with_types_at
from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import Pause

_TITLE_WIDTH = 160
_TITLE_KEYS = ("title", "question", "message", "prompt")


def pause_from(
    value: Any,
    *,
    interrupt_id: str,
    graph: str,
    response_schema: dict[str, Any] | None = None,
    place: Mapping[str, str | None] | None = None,
    described: Mapping[str, Any] | None = None,
    schema_of_tool: Callable[[str], dict[str, Any] | None] | None = None,
) -> Pause:
    """`place` holds ids of the execution context, and `described` any fields of a request."""
    prompt, files = without_files(to_json(value))
    described = dict(described or {})
    # A file that is gone, or is on another machine, must not keep the question from being filed.
    files += drafts_of(described.pop("attachments", None), must_be_readable=False)
    dialect = detect(Question(prompt, response_schema))
    if response_schema is None and schema_of_tool:
        response_schema = dialect.schema_for(schema_of_tool)
    own = {name: to_json(v) for name, v in described.items() if v is not None}
    if "prompt" in own and (dialect.structured or detect(Question(own["prompt"])).structured):
        raise Invalid.field("prompt", "cannot be replaced here: the answer is built from it")
    call_id = dialect.items[0].tool_call_id or None
    context = {"tool_call_id": call_id, **(place or {}), **own.pop("execution_context", {})}
    return Pause.from_input(
        {"title": _title(dialect, graph), "prompt": prompt, "response_schema": response_schema}
        | _asked_for(dialect)
        | own
        | ({"attachments": within_count(files)} if files else {})
        | {
            "execution_context": context,
            "interrupt_id": interrupt_id,
            "fingerprint": fingerprint(value),
        }
    )


def _asked_for(dialect: Dialect) -> dict[str, Any]:
    prompt = dialect.question.prompt
    fields = REQUEST_FIELDS if isinstance(dialect, DeskApproval) else ()
    return {name: prompt[name] for name in fields if prompt.get(name) is not None}


def _title(dialect: Dialect, graph: str) -> str:
    prompt = dialect.question.prompt
    if dialect.structured:
        said = ", ".join(str(item.name) for item in dialect.items)
    elif isinstance(prompt, dict):
        said = next((prompt[k] for k in _TITLE_KEYS if isinstance(prompt.get(k), str)), "")
    else:
        said = prompt if isinstance(prompt, str) else ""
    return title_from(said, graph)


def title_from(said: str, graph: str) -> str:
    # The text is masked first and cut between words, because part of a credential would not be
    # recognised.
    said = mask_credentials(said)
    title = textwrap.shorten(
        said[: 10 * _TITLE_WIDTH], _TITLE_WIDTH, placeholder="…", break_long_words=False
    )
    return (
        plain_text(title, longest=_TITLE_WIDTH) if title.strip("…") else f"{graph} has a question"
    )


def answer_for(delivery: Assignment, asked: Any) -> Any:
    """The answer as the paused agent must get it, with real secrets and types.

    `asked` is the live interrupt's own value, which has the secrets and types that the desk lacks.
    The result need not be JSON, so compare it with a prompt only after `to_json`.
    """
    answer = refill(delivery.answer, delivery.refills, asked)
    for item, path in detect(Question(to_json(asked))).args_in(answer):
        typed = with_types_at(asked, item.args_path, value_at(answer, path))
        value_at(answer, path[:-1])[path[-1]] = typed
    return answer
