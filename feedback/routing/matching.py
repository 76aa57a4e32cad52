"""Which handlers a new event goes to, by a project's routes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from feedback.client.search_text import folded
from feedback.client.wire.requests import Priority
from feedback.domain.topics import matches_any
from feedback.log.publishing import topics_of
from feedback.log.replay import Change

#: Each handler, with the routes that named it.
type Choice = dict[str, list[str]]


@dataclass(frozen=True)
class Arrival:
    """What routes can see of an event."""

    source: str
    category: str
    target_type: str
    priority: str
    topics: tuple[str, ...]

    @classmethod
    def of(cls, changes: Sequence[Change]) -> Self:
        """From the entries of the transaction that received it."""
        data = {change.type: change.data for change in changes}
        event = data["feedback.received"]
        priority = data.get("request.filed", event.get("metadata", {})).get("priority")
        return cls(
            event["source"],
            event["category"],
            event["target"]["type"],
            priority if priority in list(Priority) else Priority.NORMAL.value,
            tuple(dict.fromkeys(topic for change in changes for topic in topics_of(change))),
        )


def choose(routes: Mapping[str, Mapping[str, Any]], arrival: Arrival) -> Choice:
    """Every matching route contributes. Default routes count only where no other matches."""
    matching = {name: route for name, route in routes.items() if _matches(route, arrival)}
    ordinary = {name: route for name, route in matching.items() if not route["is_default"]}
    choice: Choice = {}
    for name, route in (ordinary or matching).items():
        for handler in route["handlers"]:
            choice.setdefault(handler, []).append(name)
    return choice


def _matches(route: Mapping[str, Any], arrival: Arrival) -> bool:
    values = {
        "sources": arrival.source,
        "categories": arrival.category,
        "target_types": arrival.target_type,
        "priorities": arrival.priority,
    }
    return (
        route["is_enabled"]
        and all(_allows(route[field], value) for field, value in values.items())
        and (not route["topics"] or any(matches_any(route["topics"], t) for t in arrival.topics))
    )


def _allows(names: Sequence[str], value: str) -> bool:
    return not names or folded(value) in map(folded, names)
