"""Giving a flow the very outcome that the reviewer chose.

Left to itself, CrewAI has a model read the outcome from the comment, and takes the first outcome
when there is no comment. So a bare rejection could approve.
"""

from typing import Any
from uuid import UUID

from crewai.flow import Flow, HumanFeedbackResult
from pydantic import BaseModel

from feedback.client.crewai.internals import FINALIZE_FEEDBACK, wrapped
from feedback.client.crewai.questions import Reply
from feedback.client.retyping import with_types_of


def expect(flow: Flow, method_name: str, reply: Reply, request_id: UUID) -> None:
    """Have the method's next feedback be this reply, on this one instance of the flow."""
    wrapped(flow, FINALIZE_FEEDBACK, _ExactReplies).expected[method_name] = reply, request_id


class _ExactReplies:
    def __init__(self, finalize: Any) -> None:
        self._finalize = finalize
        self.expected: dict[str, tuple[Reply, UUID]] = {}

    async def __call__(self, *, method_name: str, **given: Any) -> HumanFeedbackResult:
        if method_name not in self.expected:
            return await self._finalize(method_name=method_name, **given)
        reply, request_id = self.expected.pop(method_name)
        # Without feedback, CrewAI takes the default outcome and asks no model.
        given |= {"raw_feedback": "", "default_outcome": reply.outcome}
        result = await self._finalize(method_name=method_name, **given)
        result.feedback = reply.feedback
        result.metadata = result.metadata | {"desk_request_id": str(request_id)}
        if reply.edited:
            result.metadata["desk_original"] = result.output
            result.output = _like(result.output, reply.draft)
        return result


def _like(original: Any, edited: Any) -> Any:
    typed, misfits = with_types_of(original, edited)
    if misfits and isinstance(original, BaseModel):  # The listener must get a model, or not run.
        return type(original).model_validate(edited)
    return typed
