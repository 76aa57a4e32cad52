"""Dialects.

Each recognises one shape of question, and builds the answers that its agent expects.
"""

from feedback.client.dialects.agent_inbox import AgentInbox
from feedback.client.dialects.approval import DeskApproval
from feedback.client.dialects.base import Answer, Dialect, Item, Question, outcome_of
from feedback.client.dialects.middleware import (
    BatchedToolApproval,
    CamelCaseToolApproval,
    ToolApproval,
)
from feedback.client.dialects.plain import Choice, Form, Free
from feedback.client.dialects.schemas import check_schema
from feedback.client.errors import Invalid
from feedback.client.wire.requests import RequestDraft
from feedback.client.wire.threads import Pause

__all__ = [
    "DIALECTS",
    "Answer",
    "DeskApproval",
    "Dialect",
    "Item",
    "Question",
    "detect",
    "outcome_of",
    "with_usable_schema",
]

# The first dialect that matches is used, so a new one goes above `Choice`.
_IN_ORDER_OF_DETECTION = (
    ToolApproval,
    BatchedToolApproval,
    CamelCaseToolApproval,
    AgentInbox,
    DeskApproval,
    Choice,
    Form,
    Free,
)
DIALECTS: dict[str, type[Dialect]] = {dialect.name: dialect for dialect in _IN_ORDER_OF_DETECTION}


def detect(question: Question) -> Dialect:
    return next(dialect(question) for dialect in DIALECTS.values() if dialect.matches(question))


def with_usable_schema(draft: RequestDraft) -> RequestDraft:
    """Raise `Invalid` if no answer could be checked against the draft's schema.

    A pause whose schema only describes its tools is filed without the schema instead. Refusing the
    pause would strand its thread, for example over a pattern that pydantic reads and Python does
    not.
    """
    try:
        if draft.response_schema is not None:
            check_schema(draft.response_schema, "response_schema")
    except Invalid:
        if not isinstance(draft, Pause) or detect(Question.of(draft)).needs_schema:
            raise
        return draft.model_copy(update={"response_schema": None})
    return draft
