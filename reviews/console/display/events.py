"""A feedback event in words, as a table, and step by step."""

from typing import Any

from feedback.access.queries import actor_names
from feedback.client.wire.events import FeedbackStatus
from feedback.domain.actors import Via
from feedback.learning.entries import RETRACTED
from feedback.log.replay import Change, story
from feedback.records.models import EXECUTION_IDS, Event
from reviews.presentation.diffs import difference
from reviews.presentation.history import Step
from reviews.presentation.status import Badge
from reviews.presentation.text import json_text
from reviews.presentation.values import Row, rows_of

_BADGES = {
    FeedbackStatus.RECEIVED: Badge("Received", "open", "open"),
    FeedbackStatus.ACKNOWLEDGED: Badge("Acknowledged", "open", "half"),
    FeedbackStatus.HANDLED: Badge("Handled", "good", "tick"),
    FeedbackStatus.RESOLVED: Badge("Resolved", "good", "check"),
    FeedbackStatus.REJECTED: Badge("Rejected", "quiet", "cross"),
    FeedbackStatus.CANCELLED: Badge("Cancelled", "quiet", "slash"),
    FeedbackStatus.EXPIRED: Badge("Expired", "quiet", "clock"),
}
_DEEDS = {
    FeedbackStatus.RECEIVED: "submitted it",
    FeedbackStatus.HANDLED: "marked it as handled",
    FeedbackStatus.EXPIRED: "marked it as expired",
}
#: The keys under which a payload holds something and its correction.
_CORRECTIONS = (
    ("original", "corrected"),
    ("original", "correction"),
    ("original_text", "corrected_text"),
    ("before", "after"),
)


def badge_of(status: str) -> Badge:
    return _BADGES[FeedbackStatus(status)]


def headline_of(event: Event) -> str:
    if event.erased_at:
        return "Erased request" if event.is_request else "Erased feedback"
    if event.is_request:
        return str(event.payload["title"])
    words = event.category.replace("_", " ")
    return words[:1].upper() + words[1:]


def correction_in(payload: dict[str, Any]) -> list[Row]:
    """What a correction changes, word by word. Empty if the payload holds none."""
    names = next((pair for pair in _CORRECTIONS if payload.keys() >= set(pair)), None)
    if names is None:
        return []
    before, after = (payload[name] for name in names)
    if isinstance(before, dict) and isinstance(after, dict):
        return [row for row in rows_of(before, edited=after) if row.changed]
    if json_text(before) == json_text(after):
        return []
    return [Row(" → ".join(names), difference(before, after), changed=True)]


def context_of(event: Event) -> list[tuple[str, str, str]]:
    """The label, filter and value of each identifier that the event has."""
    correlation = () if event.correlation_id in _usual_correlations(event) else ("correlation_id",)
    names = ("subject_id", *EXECUTION_IDS, *correlation, "idempotency_key")
    return [
        (name.removesuffix("_id").replace("_", " ").capitalize(), name, value)
        for name in names
        if (value := getattr(event, name))
    ]


def _usual_correlations(event: Event) -> set[str | None]:
    return {event.thread_id, event.run_id, event.checkpoint_id, str(event.id), "erased"}


def steps_of(event: Event) -> list[Step]:
    return [step for _, step in moves_among(story(event.id))]


def moves_among(changes: list[Change]) -> list[tuple[Change, Step]]:
    names = actor_names(change.actor for change in changes)
    return [(c, _step(c, names[c.actor])) for c in changes if _is_a_step(c)]


def _is_a_step(change: Change) -> bool:
    """Handlers' results have their own card."""
    return change.type.endswith((".erased", RETRACTED)) or _status_after(change) is not None


def _status_after(change: Change) -> FeedbackStatus | None:
    return next((s for s in FeedbackStatus if change.type == f"feedback.{s}"), None)


def _step(change: Change, who: str) -> Step:
    status = _status_after(change)
    via = change.via if change.via in {Via.API, Via.SLACK} else None
    if change.type == RETRACTED:
        is_corrected = change.data["retracted_by"] != change.data["signal_id"]
        did = "sent a signal in its place" if is_corrected else "retracted its signal"
        return Step(who, did, "slash", change.occurred_at, via)
    if status is None:
        return Step(who, "erased its content", "slash", change.occurred_at, via)
    said = {"Reason": change.data.get("reason"), "Resolution": change.data.get("resolution")}
    quotes = [
        (label, text if isinstance(text, str) else json_text(text))
        for label, text in said.items()
        if text
    ]
    did = _DEEDS.get(status, f"{status} it")
    return Step(who, did, _BADGES[status].icon, change.occurred_at, via, quotes)
