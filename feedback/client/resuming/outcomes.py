"""The ways in which a delivery ends, in the same words for every framework."""

from collections.abc import Callable
from typing import Any, Self
from uuid import UUID

from feedback.client.errors import describe_error
from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import Outcome, Sighting

MOVED_ON = "The thread had moved on, so the answer was not delivered."
CHANGED = "The question is no longer what was shown, so the answer was not delivered."
NOT_TAKEN = "The graph ran, but is still waiting at the same question."
NOT_READ = "The graph ran, but was not seen to read this answer."
ASKED_ANEW = (
    "When the node ran again it asked something else, so the answer was not delivered. The new "
    "question differs at {places}. If that differs on every run, work it out in an earlier node."
)
SKIPPED = (
    "The node ran to its end without asking again, so it never read the answer. Its result was not "
    "kept and no later node has run, but whatever the node itself does has been done, and a retry "
    "would do it again. Check that first."
)
SKIPPED_A_REFUSAL = (
    "The node read this answer, but skipped an earlier question that had not been approved as "
    "asked. Its result was not kept and no later node has run. Check what the node itself did: "
    "delivering the answer anyway runs it again."
)
NO_LONGER_GATED = (
    "The graph no longer asks about this tool call, so it never read the answer. The call was not "
    "run. Deploy code that asks about it, then retry."
)
ANSWERED_BY_ANOTHER = (
    "Something else answered this question first, and its node then raised. The graph has kept "
    "that answer, so this one was not delivered."
)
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


class BatchOutcome(Outcome):
    """The outcome of a turn's first delivery, with the others'. One left out goes on waiting."""

    others: dict[UUID, Outcome] = {}


class RequestOutcome(Outcome):
    """What `on_outcome` is told. Its state may also be that of a request with no delivery."""

    state: str  # type: ignore[assignment]
    request_id: UUID

    @classmethod
    def of(cls, delivery: Assignment, outcome: Outcome) -> Self:
        fields = {name: getattr(outcome, name) for name in Outcome.model_fields}
        return cls(request_id=delivery.request_id, **fields)


def ended(state: str, look: Callable[[], Sighting], **fields: Any) -> Outcome:
    """An outcome, with the pauses that are pending now.

    A look that fails is part of it: raised, its error would have a finished run tried again.
    """
    try:
        thread = look()
    except Exception as error:
        return unfiled(state, describe_error(error), **fields)
    return Outcome.model_validate({"state": state, "thread": thread, **fields})


def unfiled(state: str, why: str, cause: str | None = None, **fields: Any) -> Outcome:
    """An outcome without the thread's next questions, which a person has to hear of."""
    problem = f"The thread's next question could not be filed: {why}"
    flagged = "needs_operator" if state == "delivered" else state
    told = {"state": flagged, "cause": cause or problem, "thread": Sighting(problem=problem)}
    return Outcome.model_validate(told | fields)


def unread(state: Any, cause: str) -> Outcome:
    """An outcome from code that cannot read the thread, so no request is withdrawn on its word."""
    return Outcome(state=state, cause=cause, thread=Sighting(problem=cause))
