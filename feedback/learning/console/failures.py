"""Tool failures: how many there were of each tool, and which."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, QuerySet

from feedback.client.wire.events import FeedbackCategory
from feedback.client.wire.signals import Period
from feedback.domain.actors import Actor, Permission
from feedback.learning.console.charts import Bar, Figure, bars
from feedback.learning.console.focus import Focus, occurring_in
from feedback.learning.models import Failure
from feedback.learning.projections.failures import as_line
from feedback.records.visibility import visible_to

MOST_TOOLS = 12


def failures_in(period: Period, actor: Actor) -> QuerySet[Failure]:
    actor.require(Permission.READ)
    return Failure.objects.filter(
        visible_to(actor, "event__"),
        occurring_in(period),
        project=actor.project_id,
        **period.model_dump(include={"producer", "task_type"}, exclude_none=True),
    )


class FailureCounts:
    def __init__(self, focus: Focus, actor: Actor) -> None:
        wanted, days = focus.period, focus.on(producer=None, task_type=None).period
        found = failures_in(days, actor).values_list("producer", "task_type").annotate(n=Count("*"))
        self._focus, self._by_tool = focus, Counter[str]()
        #: Each producer and tool that failed on these days, whatever the other filters.
        self.tasks = {(producer, tool) for producer, tool, _ in found}
        for producer, tool, count in sorted(found):
            if wanted.producer in {None, producer} and wanted.task_type in {None, tool}:
                self._by_tool[tool] += count

    @property
    def total(self) -> Figure:
        return Figure(self._by_tool.total(), self._focus.link("tool_failures"))

    @property
    def tools(self) -> int:
        return len(self._by_tool)

    @property
    def worst(self) -> list[Bar]:
        return bars(
            [
                (tool, Figure(count, self._focus.on(task_type=tool).link("tool_failures")))
                for tool, count in self._by_tool.most_common(MOST_TOOLS)
            ]
        )


@dataclass(frozen=True)
class FailureRow:
    failure: Failure

    @property
    def error(self) -> str:
        return as_line(self.failure.event.payload.get("error"))

    @property
    def is_timeout(self) -> bool:
        return self.failure.event.category == FeedbackCategory.TIMEOUT
