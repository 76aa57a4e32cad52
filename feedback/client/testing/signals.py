"""A `FakeDesk`'s signals. It keeps them, and learns nothing: it has no rules or edit labels."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from uuid import UUID

from feedback.client.errors import IllegalMove, Invalid
from feedback.client.testing.events import FakeEvents, page_of
from feedback.client.wire.base import Page
from feedback.client.wire.events import FeedbackStatus, FeedbackSubmission
from feedback.client.wire.signals import CapturedSignal, SignalQuery, SignalSubmission

# A copy of the desk's tables, which the client's wheel lacks. A contract test tries each action on
# both.
_COLUMNS = ("explicitness", "polarity", "inference", "category")
_BUILT_IN = {
    "approve": ("explicit", "positive", "whitelist", "approval"),
    "edit": ("explicit", "negative", "blacklist", "correction"),
    "reject": ("explicit", "negative", "blacklist", "rejection"),
    "regenerate": ("explicit", "negative", "observe", "rejection"),
    "expired": ("implicit", "negative", "observe", "timeout"),
    "silent_accept": ("implicit", "positive", "observe", "approval"),
    "respond": ("explicit", "neutral", "observe", "comment"),
}
_A_PROJECTS_OWN = ("explicit", "neutral", "observe", "rating")
_OF_THE_EVENT = {"payload", "occurred_at", "idempotency_key", "subject_id", "execution_context"}


class FakeSignals:
    def __init__(self, events: FakeEvents, own_actions: Iterable[str]) -> None:
        self._events = events
        self._actions = _BUILT_IN | {a: _A_PROJECTS_OWN for a in own_actions if a not in _BUILT_IN}
        self.all: dict[UUID, CapturedSignal] = {}

    def capture(self, sent: SignalSubmission) -> CapturedSignal:
        self._check(sent)
        meaning = dict(zip(_COLUMNS, self._actions[sent.action], strict=True))
        event = self._events.submit(_as_event(sent, meaning["category"]))
        if event.feedback_id not in self.all:
            stored = {"id": event.feedback_id, "position": len(self.all) + 1} | event.model_dump()
            partition = {"partition_key": sent.partition_key or sent.artifact_id}
            fields = sent.model_dump() | stored | meaning | partition
            self.all[event.feedback_id] = CapturedSignal.from_reply(fields)
            if sent.correction_of is not None:
                self._retract(self.all[sent.correction_of], by=event.feedback_id)
        return self.all[event.feedback_id]

    def _retract(self, signal: CapturedSignal, *, by: UUID) -> None:
        while signal.retracted_by is not None:
            signal = self.all[signal.retracted_by]
        signal.retracted_by = by
        with suppress(IllegalMove):
            self._events.advance(signal.feedback_id, FeedbackStatus.CANCELLED)

    def search(self, query: SignalQuery) -> Page[CapturedSignal]:
        order = query.order or ("oldest" if query.partition_key else "newest")
        return page_of(list(self.all.values()), query, self._fits, order=order)

    def _check(self, sent: SignalSubmission) -> None:
        if sent.action not in self._actions:
            raise Invalid.field("action", f"must be one of {', '.join(self._actions)}")
        texts = ("original", "corrected") if sent.action == "edit" else ()
        if missing := [name for name in texts if sent.payload.get(name) is None]:
            raise Invalid.fields((f"payload.{name}", "is required with edit") for name in missing)
        if sent.correction_of is not None and sent.correction_of not in self.all:
            raise Invalid.field("correction_of", "is not a signal of this project")

    def _fits(self, signal: CapturedSignal, name: str, wanted: Any) -> bool:
        event = self._events.find(signal.feedback_id)
        match name:
            case "occurred_after" | "occurred_before":
                return bool(signal.occurred_at >= wanted) == (name == "occurred_after")
            case "is_counted":
                return (signal.retracted_by is None) is wanted
            case "artifact_version":
                return bool(str(signal.artifact_version) == wanted)
            case "thread_id" | "subject_id":
                return self._events.fits(event, name, wanted)
        return bool(getattr(signal, name, None) == wanted)


def _as_event(sent: SignalSubmission, category: str) -> FeedbackSubmission:
    said_otherwise = {"action", "artifact_type", "artifact_id", *_OF_THE_EVENT}
    rest = sent.model_dump(mode="json", exclude=said_otherwise, exclude_none=True)
    return FeedbackSubmission.from_reply(
        sent.model_dump(include=_OF_THE_EVENT)
        | {
            "source": "human",
            "category": category,
            "feedback_type": sent.action,
            "target": {"type": sent.artifact_type, "id": sent.artifact_id},
            "metadata": {"signal": rest},
        }
    )
