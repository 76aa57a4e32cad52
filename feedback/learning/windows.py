"""Finding the signals that a rule counts, at a cost that does not grow with their number.

The tallies list the kinds of signal that exist, and the rule's predicate picks among them. An index
on kind, polarity and time then leads straight to each kind's window.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import cached_property
from itertools import batched
from typing import Self
from uuid import UUID, uuid5

from django.db.models import Q, QuerySet
from django.db.models.functions import Left
from django.db.models.lookups import Exact

from feedback.client.documents import canonical
from feedback.db.statements import ID, prepared
from feedback.domain.signals import BUILT_IN_ACTIONS, SCOPE_FIELDS, SignalKind, SignalRule
from feedback.learning.models import Definition, Generation, Pattern, Signal, Tally
from feedback.learning.models.signals import kind_id

_KINDS_PER_QUERY = 500


def scope_of(rule: SignalRule, member: Signal | Pattern) -> dict[str, str]:
    return {name: getattr(member, name) for name in SCOPE_FIELDS[rule.scope]}


def counted_by(rule: SignalRule) -> Q:
    """`SignalRule.counts`, as a filter for signals."""
    exact = rule.applies_when.model_dump(exclude_none=True)
    counted = Q(is_counted=True, polarity__in=rule.polarities)
    if prefix := exact.pop("task_type_prefix", None):
        # SQLite's `startswith` ignores case.
        counted &= Q(Exact(Left("task_type", len(prefix)), prefix))
    return counted & Q(**exact)


@prepared(ID)
def _rules_of(project_id: UUID) -> QuerySet[Definition]:
    return Definition.objects.of(project_id).filter(kind=Definition.Kind.RULE)


class Rules:
    """A project's active signal rules, by id."""

    def __init__(self, project_id: UUID) -> None:
        self.generation = Generation.of(project_id)
        self.stored = {each.name: each for each in _rules_of(project_id) if each.body["active"]}
        self.terms = {name: SignalRule.from_reply(r.body) for name, r in self.stored.items()}

    def scope(self, rule_id: str, names: Mapping[str, str]) -> "RuleScope":
        return RuleScope(self.generation, self.stored[rule_id], self.terms[rule_id], names)

    def scopes_of(self, signal: Signal) -> dict[str, "RuleScope"]:
        """The signal's scope under each rule that applies to it, by the rule's id."""
        return {
            name: self.scope(name, scope_of(rule, signal))
            for name, rule in sorted(self.terms.items())
            if rule.applies_when.matches(signal.kind)
        }

    def scope_behind(self, pattern: Pattern) -> "RuleScope | None":
        """The pattern's scope. None if its rule has changed, or its names have been erased."""
        stored = self.stored.get(pattern.rule_id)
        if stored is None or stored.version != pattern.rule_version or pattern.key is None:
            return None
        return self.scope(stored.name, scope_of(self.terms[stored.name], pattern))


class RuleScope:
    """The signals of one scope that a rule counts. Each range of times includes both ends."""

    def __init__(
        self, generation: Generation, stored: Definition, rule: SignalRule, names: Mapping[str, str]
    ) -> None:
        self._generation, self.stored, self.rule, self.names = generation, stored, rule, names
        #: A digest of the rule's version and the scope.
        self.key = uuid5(stored.id, canonical([stored.version, names]))

    def including(self, kind: SignalKind) -> Self:
        """Adds the kind of a signal that is not stored yet, and may be the first of its kind."""
        self._kinds.add(kind)
        return self

    def holds(self, count: int, start: datetime, end: datetime) -> bool:
        """Whether at least `count` signals occurred in the range.

        It counts no further than that.
        """
        for signals in self._between(start, end):
            if count > 0:
                count -= signals.values("occurred_at")[:count].count()
        return count <= 0

    def is_met(self, end: datetime) -> bool:
        return self.holds(self.rule.threshold, self.rule.window_start(end), end)

    def sample(self, end: datetime, *, up_to: int) -> list[UUID]:
        """The ids of some signals in the window that ends then, oldest first."""
        found: list[tuple[datetime, int, UUID]] = []
        for signals in self._between(self.rule.window_start(end), end):
            found += signals.values_list("occurred_at", "position", "id")[: up_to - len(found)]
        return [signal_id for *_, signal_id in sorted(found)]

    def times(self, start: datetime, end: datetime) -> list[datetime]:
        found = (s.values_list("occurred_at", flat=True) for s in self._between(start, end))
        return sorted(moment for moments in found for moment in moments)

    def first(self, start: datetime, end: datetime) -> datetime | None:
        return min(self._ends(start, end, "occurred_at"), default=None)

    def last(self, start: datetime, end: datetime) -> datetime | None:
        return max(self._ends(start, end, "-occurred_at"), default=None)

    def last_in_a_row(self, moment: datetime) -> datetime:
        """Follows the signals from `moment` on, and returns the last before an empty window."""
        while (last := self.last(moment, moment + self.rule.window)) and last > moment:
            moment = last
        return moment

    def newest_event(self, end: datetime) -> UUID:
        """The event of the signal that was captured last, in the window that ends at `end`."""
        found = self._between(self.rule.window_start(end), end)
        newest = (each.order_by("-position").values_list("position", "event") for each in found)
        event_id: UUID = max(row for rows in newest for row in rows[:1])[1]
        return event_id

    def _ends(self, start: datetime, end: datetime, order: str) -> Iterator[datetime]:
        """Yields a time for each kind and polarity. Only within those is the index by time."""
        for kind in self._kinds:
            built_in = BUILT_IN_ACTIONS.get(kind.action)
            for polarity in self.rule.polarities:
                if built_in is None or built_in.polarity == polarity:
                    signals = self._of_kinds([kind], start, end).filter(polarity=polarity)
                    yield from signals.order_by(order).values_list("occurred_at", flat=True)[:1]

    def _between(self, start: datetime, end: datetime) -> Iterator[QuerySet[Signal]]:
        for kinds in batched(self._kinds, _KINDS_PER_QUERY):
            signals = self._of_kinds([*kinds], start, end).filter(polarity__in=self.rule.polarities)
            # Order as the index does, or PostgreSQL would scan the table hoping for an early match.
            yield signals.order_by("-kind_id", "-polarity", "-occurred_at")

    def _of_kinds(
        self, kinds: list[SignalKind], start: datetime, end: datetime
    ) -> QuerySet[Signal]:
        ids = [kind_id(self._generation.project_id, kind) for kind in kinds]
        signals = Signal.objects.filter(
            is_counted=True, kind_id__in=ids, occurred_at__range=(start, end)
        )
        if "partition_key" in self.names:
            return signals.filter(partition_key=self.names["partition_key"])
        return signals

    @cached_property
    def _kinds(self) -> set[SignalKind]:
        predicate = self.rule.applies_when
        columns = {
            "producer": self.names.get("producer", predicate.producer),
            "task_type": self.names.get("task_type", predicate.task_type),
            "detail": predicate.artifact_type,
            "name": predicate.action,
        }
        tallies = Tally.objects.filter(
            project=self._generation.project_id,
            generation=self._generation.shown,
            measure=Tally.Measure.KIND,
            **{column: value for column, value in columns.items() if value is not None},
        )
        return set(
            filter(
                predicate.matches, map(SignalKind._make, tallies.values_list(*columns).distinct())
            )
        )
