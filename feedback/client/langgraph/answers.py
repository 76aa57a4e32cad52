"""One of the desk's answers on its way through a run, and how it ends if nothing reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from langgraph.types import Interrupt

from feedback.client.documents import differences, dotted, to_json
from feedback.client.resuming.outcomes import CHANGED
from feedback.client.wire.deliveries import Assignment, RunOutcome
from feedback.client.wire.requests import Verdict
from feedback.client.wire.threads import Outcome

#: The `override`s by which a person accepts that a question is no longer asked.
SKIPPED_APPROVAL, SKIPPED_REFUSAL = "skipped-approval", "skipped-refusal"

_NOT_READ = "The graph ran, but was not seen to read this answer."
_ASKED_ANEW = (
    "When the node ran again it asked something else, so the answer was not delivered. The new "
    "question differs at {places}. If that differs on every run, work it out in an earlier node."
)
_MAY_HAVE_SKIPPED = (
    "It may also have skipped this question and gone on to its next. Check that it does not go "
    "ahead with what was refused, and then dismiss this, so that the next answer is delivered."
)
_SKIPPED = (
    "The node ran to its end without asking again, so it never read the answer. Its result was not "
    "kept and no later node has run, but whatever the node itself does has been done, and would be "
    "done again by another try. Check that first."
)
_RAN_UNASKED = "The node no longer asks, and was allowed to go on without reading the approval."
_SKIPPED_A_REFUSAL = (
    "The node read this answer, but skipped an earlier question that had not been approved as "
    "asked. Its result was not kept and no later node has run. Check what the node itself did: "
    "delivering the answer anyway runs it again."
)
_NO_LONGER_GATED = (
    "The graph no longer asks about this tool call, so it never read the answer. The call was not "
    "run. Deploy code that asks about it, then retry."
)
_ANSWERED_BY_ANOTHER = (
    "Something else answered this question first, and its node then raised. The graph has kept "
    "that answer, so this one was not delivered."
)


@dataclass
class Answer:
    delivery: Assignment
    #: The question that it answers, unless the checkpointer no longer has that.
    asked: Interrupt | None
    value: Any
    #: It answers LangChain's middleware, whose tool calls the desk watches itself.
    is_watched: bool
    is_read: bool = False
    was_skipped: bool = False
    #: The task had stored another answer to this question.
    was_preempted: bool = False
    follows_a_skipped_refusal: bool = False
    #: What its own task raised.
    error: BaseException | None = None

    @property
    def is_plain_approval(self) -> bool:
        verdicts = {action.get("decision") for action in self.delivery.actions}
        return verdicts == {Verdict.APPROVE}

    @property
    def needs_no_reader(self) -> bool:
        """Tool calls that are no longer gated run just as they were approved."""
        is_waived = self.is_watched or self.delivery.overridden == SKIPPED_APPROVAL
        return is_waived and self.is_plain_approval

    def outcome_if_unread(self, pending: Mapping[str, Interrupt]) -> Outcome:
        """`pending` are the thread's questions after the run."""
        if self.was_preempted:
            return _flagged(_ANSWERED_BY_ANOTHER)
        if self.follows_a_skipped_refusal:
            return _flagged(_SKIPPED_A_REFUSAL, SKIPPED_REFUSAL)
        if self.was_skipped and self.is_watched:
            return _flagged(_NO_LONGER_GATED)
        if self.was_skipped:
            return _flagged(_SKIPPED, SKIPPED_APPROVAL if self.is_plain_approval else None)
        if (cause := self._change(pending)) is None:
            return _flagged(_NOT_READ)
        if self.is_plain_approval or self.is_watched:
            run = RunOutcome.PAUSED if pending and cause != _RAN_UNASKED else None
            return Outcome(state="changed", cause=cause, run=run)
        return _flagged(f"{cause} {_MAY_HAVE_SKIPPED}")

    def _change(self, pending: Mapping[str, Interrupt]) -> str | None:
        if (now := pending.get(self.delivery.interrupt_id)) is None:
            if self.needs_no_reader and not self.is_watched:
                return _RAN_UNASKED
            return CHANGED if pending or self.needs_no_reader else None
        places = differences(to_json(self.asked and self.asked.value), to_json(now.value))
        names = ", ".join(f"`{dotted(*each) or 'prompt'}`" for each in islice(places, 5))
        return _ASKED_ANEW.format(places=names) if names else None


def _flagged(cause: str, override: str | None = None) -> Outcome:
    return Outcome(state="needs_operator", cause=cause, override=override)
