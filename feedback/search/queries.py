"""Filters for the rows whose text holds some phrases. They do not check who may see a row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from django.db import connection
from django.db.models import BigIntegerField, OuterRef, Q, Subquery, Value
from django.db.models.lookups import IsNull

from feedback.client.search_text import folded
from feedback.log.models import Head
from feedback.search.index import Corpus
from feedback.search.models import Text, sections_for
from feedback.search.terms import TOO_VARIED, Groups, groups_for, groups_for_id

# GIN gives its matches all at once, and in no order. So each row also has a key for the block of
# ids that it is in, at these sizes in bits, and a query names one block. See the migration.
_BLOCK_BITS = (9, 13, 17, 21)

#: With more candidates than this, it is quicker to test rows in order until a page is full.
FEW = 500


@dataclass(frozen=True)
class Search:
    """One corpus of one project. A `path`, such as `request__`, leads to the corpus's model."""

    project_id: UUID
    #: The first id of the corpus's section, or None if the project has no such text yet.
    start: int | None
    phrases: list[str]
    groups: Groups

    @classmethod
    def for_text(cls, corpus: Corpus, project_id: UUID, phrases: Iterable[str]) -> Self:
        wanted = [*filter(None, map(folded, phrases))]
        return cls(project_id, _start(corpus, project_id), wanted, groups_for(wanted))

    @classmethod
    def for_id(cls, corpus: Corpus, project_id: UUID, identifier: str) -> Self:
        """Find candidates for an id. The caller must still compare it with the row's columns."""
        return cls(project_id, _start(corpus, project_id), [], groups_for_id(identifier))

    def tested(self, path: str = "") -> Q:
        """A condition that reads each row's text. Use it when other filters leave few rows."""
        if self.start is None:
            return Q(pk__in=[])
        if not self.phrases:
            return Q()
        own = Text.objects.filter(
            *(Q(text__contains=phrase) for phrase in self.phrases),
            pk=OuterRef(f"{path}position") + Value(self.start, BigIntegerField()),
        )
        # PostgreSQL may turn an EXISTS into a join that reads every text.
        return Q(IsNull(Subquery(own.values("pk")), False))

    def indexed(self, path: str = "") -> Q:
        """Like `tested`, but narrowed by the index first, for searching a whole project."""
        head = Head.objects.values_list("position", flat=True).get(pk=self.project_id)
        positions, covered = self.candidates(range(head, 0, -1))
        few = Q((f"{path}position__in", positions)) if covered == head else Q()
        return few & self.tested(path)

    def candidates(self, ahead: range) -> tuple[list[int], int]:
        """The positions that may match among the first of those ahead, and how many that covers.

        It covers none if the phrases are too short for the index.
        """
        if (start := self.start) is None:
            return [], len(ahead)
        if not self.groups or not ahead:
            return [], 0
        ids = range(start + ahead.start, start + ahead.stop, ahead.step)
        found, covered = _ask_index(self.groups, ids, FEW)
        return [each - start for each in found], covered


def _start(corpus: Corpus, project_id: UUID) -> int | None:
    return next((section.start for section in sections_for(project_id, corpus.name)), None)


def _ask_index(groups: Groups, ahead: range, enough: int) -> tuple[list[int], int]:
    """Ask the database's own index for the next texts that have the terms.

    `ahead` holds the ids still to search, in the order wanted. Returns the candidates among the
    first of those ids, and how many ids that covers. The cost does not depend on the rest.
    """
    ask = _from_fts5 if connection.vendor == "sqlite" else _from_gin
    return ask(groups, ahead, enough)


def _from_fts5(groups: Groups, ahead: range, enough: int) -> tuple[list[int], int]:
    wanted = " AND ".join(f"({' OR '.join(map(str, group))})" for group in groups)
    found = _ids(
        "SELECT rowid FROM search_index WHERE search_index MATCH %s AND rowid BETWEEN %s AND %s "  # noqa: S608
        f"ORDER BY rowid {'DESC' if ahead.step < 0 else 'ASC'} LIMIT %s",
        [f"({wanted}) OR {TOO_VARIED}", *sorted((ahead[0], ahead[-1])), enough],
    )
    return found, len(ahead) if len(found) < enough else ahead.index(found[-1]) + 1


def _from_gin(groups: Groups, ahead: range, enough: int) -> tuple[list[int], int]:
    """Move to larger blocks while they hold few matches, and back if one holds too many."""
    found: list[int] = []
    rest, most = ahead, max(enough, 1 << _BLOCK_BITS[0])
    level, top = 0, len(_BLOCK_BITS) - 1
    while rest and len(found) < enough:
        bits = _BLOCK_BITS[level]
        block = rest[0] >> bits
        edge = block << bits if rest.step < 0 else ((block + 1) << bits) - 1
        part = rest[: abs(edge - rest[0]) + 1]
        in_part = _in_block(groups, -(block * len(_BLOCK_BITS) + level), part, most + 1)
        if len(in_part) > most:
            level = top = level - 1
            continue
        found, rest = found + in_part, rest[len(part) :]
        # GIN gathers all of a block's matches before any limit, so a crowded one is costly to try.
        if level < top and len(in_part) << _BLOCK_BITS[level + 1] <= most * len(part):
            level += 1
    return found, len(ahead) - len(rest)


def _in_block(groups: Groups, block_key: int, part: range, limit: int) -> list[int]:
    required = [block_key, *(group[0] for group in groups if len(group) == 1)]
    choices = [list(group) for group in groups if len(group) > 1]
    has = "search_keys(id, terms) @> %s::bigint[]"
    has_any = " AND search_keys(id, terms) && %s::bigint[]" * len(choices)
    # `+ 0` keeps the planner from walking the primary key, and working out each row's keys.
    return _ids(
        f"SELECT id FROM search_text WHERE (({has}{has_any}) OR {has}) "  # noqa: S608
        "AND id + 0 BETWEEN %s AND %s LIMIT %s",
        [required, *choices, [block_key, TOO_VARIED], *sorted((part[0], part[-1])), limit],
    )


def _ids(sql: str, parameters: list[int | str | list[int]]) -> list[int]:
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return [found for (found,) in cursor.fetchall()]
