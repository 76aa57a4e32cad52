"""LangSmith's feedback."""

import re
from collections.abc import Set
from typing import Any

from feedback.client.errors import Invalid
from feedback.transfer.origins.drafts import (
    IMPORTED,
    Draft,
    filled,
    first_target,
    scored,
    without_gaps,
)
from feedback.transfer.reading.fields import Fields

NAME, TITLE = "langsmith", "LangSmith feedback"

_SOURCES = {
    "app": "human",
    "api": "application",
    "model": "evaluator",
    "auto_eval": "evaluator",
    "evaluator": "evaluator",
}
_TYPE_IN_REPR = re.compile(r"""\btype['"]?\s*[=:]\s*['"](\w+)""")


def knows(columns: Set[str]) -> bool:
    return "key" in columns and not columns.isdisjoint({"runid", "traceid", "feedbacksource"})


def read(row: Fields) -> Draft:
    run, trace = row.identifier("run_id"), row.identifier("trace_id")
    # A LangSmith session is a project. Its conversations are threads.
    project, thread = row.identifier("session_id"), row.identifier("feedback_thread_id")
    if (target := first_target(run=run or trace, thread=thread, application=project)) is None:
        raise Invalid.field("run_id", "is required")
    if (name := row.identifier("key")) is None:
        raise Invalid.field("key", "is required")
    own_id, giver = row.identifier("id"), row.document("feedback_source", "feedback_source.type")
    value, correction = row.anything("value"), row.document("correction")
    context = without_gaps(application_id=project, run_id=run or trace, thread_id=thread)
    body = {
        "source": _SOURCES.get(_kind_of(giver), "external"),
        "target": target,
        **scored(name, row.score("score"), value, row.text("comment"), correction),
        "occurred_at": row.time("created_at"),
        "execution_context": context | {"metadata": without_gaps(trace_id=trace)},
        "correlation_id": thread or trace,
    }
    about = without_gaps(origin=NAME, id=own_id, feedback_source=giver)
    return Draft(body | {"metadata": {IMPORTED: filled(row.rest()) | about}}, own_id=own_id)


def _kind_of(giver: Any) -> str:
    """A cell may hold the SDK's object as Python prints it."""
    if isinstance(giver, dict):
        giver = giver.get("type")
    printed = _TYPE_IN_REPR.search(str(giver))
    return (printed[1] if printed else str(giver)).strip().lower()
