"""The database that a restored backup replaces, as one project sees it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any
from uuid import UUID

from django.db.models import Model, QuerySet

from feedback.domain.actors import SYSTEM, Actor, Via
from feedback.log.models import Entry
from feedback.log.writing import writing

#: The alias of its connection, which can only read.
REPLACED = "replaced"

_AT_A_TIME = 500


def with_later_rows[M: Model](rows: QuerySet[M]) -> Iterator[tuple[M, M | None]]:
    """Pair each row with its version in the replaced database, if it has one."""
    for ids in batched(list(rows.values_list("pk", flat=True)), _AT_A_TIME):
        later = rows.model._base_manager.using(REPLACED).in_bulk(ids)
        yield from [(row, later.get(row.pk)) for row in rows.filter(pk__in=ids)]


def newer_rows[M: Model](rows: QuerySet[M]) -> list[M]:
    """The rows that only the replaced database has. This reads every id, so use small tables."""
    known = set(rows.model._base_manager.values_list("pk", flat=True))
    return [row for row in rows.using(REPLACED).order_by("pk") if row.pk not in known]


@dataclass(frozen=True)
class Replaced:
    project_id: UUID

    @property
    def actor(self) -> Actor:
        """The actor who applies the replaced database's changes again."""
        return Actor.operator(self.project_id)

    @cached_property
    def last_shared_position(self) -> int:
        """A hash covers all earlier entries, so the two logs agree only up to one position."""
        ours = Entry.objects.filter(project=self.project_id)
        low, high = 0, ours.count()
        while low < high:
            entry = ours.get(position=(low + high + 1) // 2)
            same = ours.using(REPLACED).filter(position=entry.position, hash=entry.hash)
            low, high = (entry.position, high) if same.exists() else (low, entry.position - 1)
        return low

    @property
    def own_entries(self) -> QuerySet[Entry]:
        """The entries that only the restored database has.

        An upgrade's entries are left out. It writes its own in each database, so they would make
        either one look like the later.
        """
        entries = Entry.objects.filter(project=self.project_id)
        unshared = entries.filter(position__gt=self.last_shared_position)
        return unshared.exclude(actor=SYSTEM, via=Via.COMMAND)

    @property
    def later_entries(self) -> QuerySet[Entry]:
        """The entries that only the replaced database has."""
        return self.own_entries.using(REPLACED)

    def subjects_of(self, *types: str) -> set[UUID]:
        return set(self.later_entries.filter(type__in=types).values_list("about", flat=True))

    def changed[M: Model](self, rows: QuerySet[M], *types: str) -> Iterator[tuple[M, M]]:
        """Each row that a later entry of these types is about, and what it became."""
        for ids in batched(sorted(self.subjects_of(*types)), _AT_A_TIME):
            for row, later in with_later_rows(rows.filter(pk__in=ids)):
                if later is not None:
                    yield row, later


def take_columns(row: Model, later: Model, *names: str) -> bool:
    """Store the later values of these columns. False if they were the same."""
    if all(getattr(row, name) == getattr(later, name) for name in names):
        return False
    for name in names:
        setattr(row, name, getattr(later, name))
    row.save(update_fields=names)
    return True


def take_rotation(replaced: Replaced, entry_type: str, row: Any, later: Any) -> bool:
    """Give a webhook or a source its later secrets, and log that. False if they were the same."""
    with writing(replaced.actor) as log:
        if not take_columns(row, later, "sealed_secret", "sealed_old_secret", "overlap_ends_at"):
            return False
        facts = {"id": row.id, "overlap_ends_at": row.overlap_ends_at}
        log.append(entry_type, about=row.id, facts=facts)
    return True


def counted(count: int, said: str, noun: str) -> Iterator[str]:
    """A line for the operator, unless there is nothing to say."""
    if count:
        yield said.format(f"{count} {noun}{'' if count == 1 else 's'}")
