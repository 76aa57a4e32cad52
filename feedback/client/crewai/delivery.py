"""Taking an answer to a paused flow, or saying why it could not be.

A runner can die between any two lines of this file. So each try starts from the flow's stored
pause, and from the journal of the tries before it.
"""

import time
from dataclasses import dataclass
from typing import Any, Self

from crewai.flow import Flow, HumanFeedbackPending, PendingFeedbackContext
from crewai.flow.persistence import FlowPersistence
from crewai.flow.persistence.factory import default_flow_persistence
from pydantic import PrivateAttr

from feedback.client.crewai.options import FlowOptions, steps_of
from feedback.client.crewai.questions import FlowQuestion, Reply, expect_reply, pause_id
from feedback.client.documents import to_json
from feedback.client.errors import Invalid, LeaseLost, Misconfigured, describe_error
from feedback.client.masks import refill
from feedback.client.resuming import outcomes
from feedback.client.resuming.outcomes import log_error
from feedback.client.resuming.targets import DELIVERY_MARK, VERSION_MARK, Turn
from feedback.client.wire.threads import Outcome, ThreadState

#: The key, in a request's `carried`, of the time of filing. CrewAI stores the pause only
#: afterwards.
FILED_AT = "filed_at"
_SECONDS_TO_STORE = 60

_NOT_STORED_YET = "The flow has not stored its pause yet."
_NO_SUCH_FLOW = (
    "This runner's persistence has no such flow. Give the flow the same persistence here as where "
    "it is kicked off: CrewAI's default depends on the user and the working folder."
)
_UNKNOWN_STEP = (
    "The flow is paused at {method}, which in this version does not ask the desk for {outcome}. "
    "Deploy code that does, then retry."
)


def persistence_of(flow: Flow) -> FlowPersistence:
    return flow.persistence or default_flow_persistence()


@dataclass(frozen=True)
class ResumableFlow:
    flow_class: type[Flow]
    persistence: FlowPersistence
    options: FlowOptions

    def deliver(self, turn: Turn) -> Outcome:
        return _FlowDelivery(self, turn).outcome()

    def inspect(self, thread_id: str) -> ThreadState:
        stored = _StoredPause.load(self.persistence, thread_id)
        if stored is None:
            if self.persistence.load_state(thread_id) is None:
                raise Misconfigured(_NO_SUCH_FLOW)
            return ThreadState(pauses=[])
        context = stored.context
        if VERSION_MARK not in context.metadata:  # It waits at another provider's question.
            return ThreadState(pauses=[])
        if (step := steps_of(self.flow_class).get(context.method_name)) is None:
            raise Misconfigured(
                _UNKNOWN_STEP.format(method=context.method_name, outcome="feedback")
            )
        state = self.flow_class.from_pending(thread_id, self.persistence).state
        pause = FlowQuestion(context, step.options).as_pause(state)
        return ThreadState(pauses=[pause], version=context.metadata[VERSION_MARK])


@dataclass(frozen=True)
class _StoredPause:
    state: dict[str, Any]
    context: PendingFeedbackContext

    @classmethod
    def load(cls, persistence: FlowPersistence, flow_id: str) -> Self | None:
        row = persistence.load_pending_feedback(flow_id)
        return None if row is None else cls(*row)


class _Journal:
    """One delivery's progress, stored as if it were the state of a flow with the delivery's id.

    CrewAI deletes a pause before its listeners run, so a retry has no other record of the pause.
    """

    def __init__(self, persistence: FlowPersistence, turn: Turn) -> None:
        self._persistence, self._id = persistence, str(turn.delivery.id)
        self._record = (turn.delivery.attempted and persistence.load_state(self._id)) or {}

    @property
    def copy(self) -> _StoredPause | None:
        if "context" not in self._record:
            return None
        context = PendingFeedbackContext.from_dict(self._record["context"])
        return _StoredPause(self._record["state"], context)

    @property
    def ending(self) -> dict[str, Any] | None:
        """Fields of the outcome, once the run has come to its end or to its next pause."""
        return self._record.get("ending")

    def keep_copy(self, pause: _StoredPause) -> None:
        self._write({"state": pause.state, "context": pause.context.to_dict()})

    def keep_ending(self, ending: dict[str, Any]) -> None:
        self._write({"ending": ending})

    def _write(self, record: dict[str, Any]) -> None:
        self._persistence.save_state(self._id, "desk_delivery", to_json(record))


class FencedPersistence(FlowPersistence):  # type: ignore[misc]
    """Shows a resumed flow only the pause that was checked, and writes only while the lease holds.

    A runner that froze past its lease would otherwise wake, and answer or delete the next pause.
    """

    _inner: FlowPersistence = PrivateAttr()
    _pause: _StoredPause = PrivateAttr()
    _turn: Turn = PrivateAttr()

    def __init__(self, inner: FlowPersistence, pause: _StoredPause, turn: Turn) -> None:
        super().__init__()
        self._inner, self._pause, self._turn = inner, pause, turn

    def init_db(self) -> None:
        self._inner.init_db()

    def load_state(self, flow_uuid: str) -> Any:
        return self._inner.load_state(flow_uuid)

    def load_pending_feedback(self, flow_uuid: str) -> Any:
        if flow_uuid == self._turn.thread_id:
            return self._pause.state, self._pause.context
        return self._inner.load_pending_feedback(flow_uuid)

    def save_state(self, flow_uuid: str, method_name: str, state_data: Any) -> None:
        self._turn.lease.confirm()
        self._inner.save_state(flow_uuid, method_name, state_data)

    def save_pending_feedback(
        self, flow_uuid: str, context: PendingFeedbackContext, state_data: Any
    ) -> None:
        self._turn.lease.confirm()
        context.metadata = context.metadata | {DELIVERY_MARK: str(self._turn.delivery.id)}
        self._inner.save_pending_feedback(flow_uuid, context, state_data)

    def clear_pending_feedback(self, flow_uuid: str) -> None:
        self._turn.lease.confirm()
        self._inner.clear_pending_feedback(flow_uuid)


class _FlowDelivery:
    def __init__(self, target: ResumableFlow, turn: Turn) -> None:
        self._target, self._turn, self._delivery = target, turn, turn.delivery
        self._journal = _Journal(target.persistence, turn)

    def outcome(self) -> Outcome:
        if ending := self._journal.ending:
            return self._ended("delivered", **ending)
        stored = _StoredPause.load(self._target.persistence, self._turn.thread_id)
        if stored and pause_id(stored.context) == self._delivery.interrupt_id:
            return self._resume(stored)
        if (copy := self._journal.copy) is None:
            return self._not_found(stored)
        if stored is None:
            return self._resume(copy)
        if stored.context.metadata.get(DELIVERY_MARK) == str(self._delivery.id):
            return self._ended("delivered", run="paused")
        return self._ended("needs_operator", cause=outcomes.DRIVEN_BY_ANOTHER)

    def _not_found(self, stored: _StoredPause | None) -> Outcome:
        """Reports no thread state, which would withdraw a later pause that is not stored yet."""
        asked_at = self._delivery.interrupt_id.rpartition("@")[2]
        overtaken = stored is not None and stored.context.requested_at.isoformat() > asked_at
        age = time.time() - self._turn.carried.get(FILED_AT, 0)
        if not overtaken and age < _SECONDS_TO_STORE:
            return Outcome(state="waiting", cause=_NOT_STORED_YET)
        if stored is None and self._target.persistence.load_state(self._turn.thread_id) is None:
            return Outcome(state="failed", cause=_NO_SUCH_FLOW)
        return Outcome(state="stale", cause=outcomes.MOVED_ON)

    def _resume(self, pause: _StoredPause) -> Outcome:
        method = pause.context.method_name
        if (step := steps_of(self._target.flow_class).get(method)) is None:
            return _unknown_step(method, "feedback")
        question = FlowQuestion(pause.context, step.options)
        if question.fingerprint != self._delivery.fingerprint:
            return self._ended("changed", cause=outcomes.CHANGED)
        try:
            reply = self._read(question)
        except Invalid as error:
            return self._ended("failed", cause=error.detail, answer_refused=True)
        # CrewAI would route by the stored outcomes, find no listener, and report the flow as
        # finished.
        if not step.routes(reply.outcome):
            return _unknown_step(method, reply.outcome or "text")
        return self._run(pause, reply, step.options)

    def _read(self, question: FlowQuestion) -> Reply:
        answer = refill(self._delivery.answer, self._delivery.refills, question.prompt)
        return question.read(answer, next((a.get("comment") for a in self._delivery.actions), None))

    def _run(self, pause: _StoredPause, reply: Reply, options: FlowOptions) -> Outcome:
        fenced = FencedPersistence(self._target.persistence, pause, self._turn)
        flow = self._target.flow_class.from_pending(self._turn.thread_id, fenced)
        expect_reply(flow, pause.context.method_name, reply, self._delivery.request_id)
        self._turn.mark_attempted()
        self._journal.keep_copy(pause)
        try:
            returned = flow.resume(reply.feedback)
        except LeaseLost:
            raise
        except (Exception, SystemExit) as error:
            log_error(f"The run of flow {self._turn.thread_id!r} failed", error)
            return self._ended("failed", cause=describe_error(error), run="error")
        ending = _ending_of(returned, options)
        try:
            self._journal.keep_ending(ending)
        except Exception as error:  # Raising here would have a finished run repeated.
            log_error(f"The end of flow {self._turn.thread_id!r} was not noted", error)
        return self._ended("delivered", **ending)

    def _ended(self, state: str, **fields: Any) -> Outcome:
        return outcomes.ended(state, lambda: self._target.inspect(self._turn.thread_id), **fields)


def _unknown_step(method: str, outcome: str) -> Outcome:
    return outcomes.unread("needs_operator", _UNKNOWN_STEP.format(method=method, outcome=outcome))


def _ending_of(returned: Any, options: FlowOptions) -> dict[str, Any]:
    if isinstance(returned, HumanFeedbackPending):
        return {"run": "paused"}
    try:
        result = to_json(options.result(returned) if options.result else returned)
        Outcome(state="delivered", result=result)
    except Exception as error:
        cause = f"The run finished, but its result cannot be stored: {describe_error(error)}"
        return {"run": "finished", "cause": cause}
    return {"run": "finished", "result": result}
