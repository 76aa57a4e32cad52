"""Finding the signals that a rule counts, at a cost that does not grow with their number.

The tallies say which kinds of signal there are, the predicate picks among those, and an index on
kind and time leads straight to each kind's window.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from itertools import batched
from uuid import UUID

from django.db.models import QuerySet

from feedback.domain.signal_rules import SCOPE_FIELDS, Kind, SignalRule
from feedback.learning.models import Generation, Pattern, Signal, Tally
from feedback.learning.models.signals import kind_id

_KINDS_PER_QUERY = 500


def scope_of(rule: SignalRule, member: Signal | Pattern) -> dict[str, str]:
    return {name: getattr(member, name) for name in SCOPE_FIELDS[rule.scope]}


class Scope:
    """The counted signals of one scope that match a rule's whole predicate."""

    def __init__(self, generation: Generation, rule: SignalRule, names: Mapping[str, str]) -> None:
        self._generation, self._rule, self._names = generation, rule, names

    def count(self, end: datetime, *, up_to: int) -> int:
        found = 0
        for signals in self._in_window(end) if up_to else ():
            found += signals.values("occurred_at")[: up_to - found].count()
            if found == up_to:
                break
        return found

    def sample(self, end: datetime, *, up_to: int) -> list[UUID]:
        """The ids of some signals in the window, oldest first."""
        found: list[tuple[datetime, int, UUID]] = []
        for signals in self._in_window(end) if up_to else ():
            found += signals.values_list("occurred_at", "position", "id")[: up_to - len(found)]
        return [signal_id for *_, signal_id in sorted(found)]

    def last_occurred_at(self) -> datetime | None:
        newest = (
            self._of_kinds(kind).values_list("occurred_at", flat=True) for kind in self._kinds
        )
        return max((moment for moments in newest for moment in moments[:1]), default=None)

    def has_any_after(self, moment: datetime) -> bool:
        return any(list(each.filter(occurred_at__gt=moment).values("id")[:1]) for each in self._all)

    def _in_window(self, end: datetime) -> Iterator[QuerySet[Signal]]:
        window = (self._rule.window_start(end), end)
        return (signals.filter(occurred_at__range=window) for signals in self._all)

    @property
    def _all(self) -> Iterator[QuerySet[Signal]]:
        return (self._of_kinds(*kinds) for kinds in batched(self._kinds, _KINDS_PER_QUERY))

    def _of_kinds(self, *kinds: UUID) -> QuerySet[Signal]:
        signals = Signal.objects.filter(is_counted=True, kind_id__in=kinds)
        if "partition_key" in self._names:
            signals = signals.filter(partition_key=self._names["partition_key"])
        # In the index's order, or PostgreSQL would scan the table in the hope of an early match.
        return signals.order_by("-kind_id", "-occurred_at")

    @cached_property
    def _kinds(self) -> list[UUID]:
        project_id, predicate = self._generation.project_id, self._rule.applies_when
        columns = {
            "producer": self._names.get("producer", predicate.producer),
            "task_type": self._names.get("task_type", predicate.task_type),
            "detail": predicate.artifact_type,
            "name": predicate.action,
        }
        tallies = Tally.objects.filter(
            project=project_id,
            generation=self._generation.shown,
            measure=Tally.Measure.KIND,
            **{column: value for column, value in columns.items() if value is not None},
        )
        kinds = map(Kind._make, tallies.values_list(*columns).distinct())
        return [kind_id(project_id, kind) for kind in kinds if predicate.matches(kind)]
