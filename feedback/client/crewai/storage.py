"""What a delivery reads from, and keeps in, the flow's own persistence."""

from dataclasses import dataclass
from typing import Any, Self

from crewai.flow import Flow, PendingFeedbackContext
from crewai.flow.persistence import FlowPersistence
from crewai.flow.persistence.factory import default_flow_persistence
from pydantic import PrivateAttr

from feedback.client.documents import to_json
from feedback.client.resuming import Turn
from feedback.client.resuming.options import DELIVERY_MARK


def persistence_of(flow: Flow) -> FlowPersistence:
    return flow.persistence or default_flow_persistence()


@dataclass(frozen=True)
class StoredPause:
    state: dict[str, Any]
    context: PendingFeedbackContext

    @classmethod
    def load(cls, persistence: FlowPersistence, flow_id: str) -> Self | None:
        row = persistence.load_pending_feedback(flow_id)
        return None if row is None else cls(*row)


class Journal:
    """One delivery's progress, stored as if it were the state of a flow with the delivery's id.

    CrewAI deletes a pause before its listeners run, so a retry has only this to go by.
    """

    def __init__(self, persistence: FlowPersistence, turn: Turn) -> None:
        self._persistence, self._id = persistence, str(turn.delivery.id)
        self._record = (turn.delivery.attempted and persistence.load_state(self._id)) or {}

    @property
    def copy(self) -> StoredPause | None:
        if "context" not in self._record:
            return None
        context = PendingFeedbackContext.from_dict(self._record["context"])
        return StoredPause(self._record["state"], context)

    @property
    def ending(self) -> dict[str, Any] | None:
        """Fields of the outcome, once the run has come to its end or to its next pause."""
        return self._record.get("ending")

    def keep_copy(self, pause: StoredPause) -> None:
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
    _pause: StoredPause = PrivateAttr()
    _turn: Turn = PrivateAttr()

    def __init__(self, inner: FlowPersistence, pause: StoredPause, turn: Turn) -> None:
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
