"""Tool failures. They are events and no signals, so they are read from the log's newest stretch."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from feedback.client.documents import plain_text
from feedback.client.wire import limits
from feedback.client.wire.events import FeedbackCategory, FeedbackSource
from feedback.client.wire.signals import Period, TaskFilter
from feedback.domain.actors import Actor, Permission
from feedback.learning.console.charts import Bar, Figure, bars
from feedback.learning.console.focus import Focus, occurring_in
from feedback.log.models import Head
from feedback.records.models import Event

NEWEST_ENTRIES = 50_000
MOST_FAILURES = 2_000
MOST_TOOLS = 12


@dataclass(frozen=True)
class Failure:
    """Its producer and task type are those that a review of the same call would have."""

    event_id: str
    position: int
    producer: str
    task_type: str
    error: str
    is_timeout: bool
    occurred_at: datetime


@dataclass(frozen=True)
class Failures:
    #: Newest first.
    found: list[Failure]
    #: Set if there is older feedback that was not read: when the oldest that was read came in.
    reached: datetime | None

    def of(self, task: TaskFilter) -> list[Failure]:
        return [
            each
            for each in self.found
            if task.producer in {None, each.producer} and task.task_type in {None, each.task_type}
        ]

    def total(self, focus: Focus) -> Figure:
        return Figure(len(self.of(focus.period)), focus.link("tool_failures"))

    def by_tool(self, focus: Focus) -> list[Bar]:
        counts = Counter(each.task_type for each in self.of(focus.period))
        return bars(
            [
                (tool, Figure(count, focus.on(task_type=tool).link("tool_failures")))
                for tool, count in counts.most_common(MOST_TOOLS)
            ]
        )


def recent_failures(period: Period, actor: Actor) -> Failures:
    """On these days, whatever their producer and tool."""
    actor.require(Permission.READ)
    floor = Head.objects.get(project=actor.project_id).position - NEWEST_ENTRIES
    events = Event.objects.filter(project=actor.project_id)
    recent = events.filter(position__gt=floor)
    failed = recent.filter(
        occurring_in(period),
        source=FeedbackSource.TOOL,
        category__in=(FeedbackCategory.FAILURE, FeedbackCategory.TIMEOUT),
    ).only(
        "position", "payload", "category", "graph_id", "application_id", "occurred_at", "created_at"
    )
    found = list(failed.order_by("-position")[: MOST_FAILURES + 1])
    if len(found) > MOST_FAILURES:
        return Failures([_failure(event) for event in found[:-1]], found[-2].created_at)
    unread = events.filter(position__lte=floor).order_by("-position")
    reached = unread.values_list("created_at", flat=True).first()
    # What came in before the period began did not occur in it.
    if reached and period.since and reached.date() < period.since:
        reached = None
    return Failures([_failure(event) for event in found], reached)


def _failure(event: Event) -> Failure:
    return Failure(
        str(event.id),
        event.position,
        producer=event.graph_id or event.application_id or "agent",
        task_type=_line(event.payload.get("operation")) or "unnamed",
        error=_line(event.payload.get("error")),
        is_timeout=event.category == FeedbackCategory.TIMEOUT,
        occurred_at=event.occurred_at,
    )


def _line(value: object) -> str:
    text = value if isinstance(value, str) else ""
    return plain_text(text, longest=limits.MAX_IDENTIFIER_LENGTH).strip()
