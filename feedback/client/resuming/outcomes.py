"""The ways in which a delivery ends, in the same words for every framework."""

import logging
import traceback
from collections.abc import Callable
from typing import Any, Self
from uuid import UUID

from feedback.client.documents import to_json
from feedback.client.errors import describe_error
from feedback.client.masks import mask_credentials
from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import Outcome, ThreadState

logger = logging.getLogger(__name__)

MOVED_ON = "The thread had moved on, so the answer was not delivered."
CHANGED = "The question is no longer what was shown, so the answer was not delivered."
NOT_TAKEN = "The graph ran, but is still waiting at the same question."
DRIVEN_BY_ANOTHER = (
    "Something else has run this thread since the last try, which may or may not have delivered "
    "the answer."
)
ROUTER_FAILED = (
    "The node took the answer, but the edge after it raised {error}. Running on would skip that "
    "edge: mend it, and resume the thread from the node yourself."
)
UNKNOWN_NODE = (
    "The thread is paused in a node that this version of the graph does not have. "
    "Deploy code that has the node, then retry."
)


class TurnOutcome(Outcome):
    """The outcome of a turn's first delivery, and those of the others.

    Any left out keep waiting.
    """

    others: dict[UUID, Outcome] = {}


class RequestOutcome(Outcome):
    """What `on_outcome` gets. For a request with no delivery, `state` is the request's state."""

    state: str  # type: ignore[assignment]
    request_id: UUID

    @classmethod
    def of(cls, delivery: Assignment, outcome: Outcome) -> Self:
        fields = {name: getattr(outcome, name) for name in Outcome.model_fields}
        return cls(request_id=delivery.request_id, **fields)


def ended(state: str, look: Callable[[], ThreadState], **fields: Any) -> Outcome:
    """An outcome, with the pauses that are pending now.

    An error from `look` becomes part of the outcome. If it were raised, a finished run would be
    tried again.
    """
    try:
        thread = look()
    except Exception as error:
        return unfiled(state, describe_error(error), **fields)
    return Outcome.model_validate({"state": state, "thread": thread, **fields})


def unfiled(state: str, why: str, cause: str | None = None, **fields: Any) -> Outcome:
    """An outcome whose thread's next questions could not be filed, so an operator must be told."""
    problem = f"The thread's next question could not be filed: {why}"
    flagged = "needs_operator" if state == "delivered" else state
    told = {"state": flagged, "cause": cause or problem, "thread": ThreadState(problem=problem)}
    return Outcome.model_validate(told | fields)


def unread(state: Any, cause: str) -> Outcome:
    """An outcome from code that cannot read the thread. It withdraws no request."""
    return Outcome(state=state, cause=cause, thread=ThreadState(problem=cause))


def log_error(summary: str, error: BaseException) -> None:
    logger.warning("%s\n%s", summary, masked_traceback(error))


def masked_traceback(error: BaseException) -> str:
    """The traceback with credentials masked, because the user's code may quote one in an error."""
    return str(mask_credentials(to_json("".join(traceback.format_exception(error)).rstrip())))
