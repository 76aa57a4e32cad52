"""Dialects: each knows one shape of question, and builds answers in the shape that it expects."""

from feedback.client.dialects.agent_inbox import AgentInbox
from feedback.client.dialects.approval import DeskApproval
from feedback.client.dialects.base import Answer, Dialect, Item, Question, outcome_of
from feedback.client.dialects.middleware import (
    BatchedToolApproval,
    CamelCaseToolApproval,
    ToolApproval,
)
from feedback.client.dialects.plain import Choice, Form, Free

__all__ = ["DIALECTS", "Answer", "Dialect", "Item", "Question", "detect", "outcome_of"]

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
