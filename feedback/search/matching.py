"""Filters for the rows whose text holds some phrases. They say nothing of who may see a row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from uuid import UUID

from django.db.models import BigIntegerField, OuterRef, Q, Subquery, Value
from django.db.models.lookups import IsNull

from feedback.client.search_text import folded
from feedback.log.models import Head
from feedback.search import engines
from feedback.search.index import Corpus
from feedback.search.models import Text, sections_for
from feedback.search.terms import Groups, groups_for, groups_for_id

#: With more candidates than this, it is quicker to test rows in order until a page is full.
FEW = 500


@dataclass(frozen=True)
class Search:
    """One corpus of one project. A `path`, such as `request__`, leads to the corpus's model."""

    project_id: UUID
    #: Of its section, if it has one.
    start: int | None
    phrases: list[str]
    groups: Groups

    @classmethod
    def for_text(cls, corpus: Corpus, project_id: UUID, phrases: Iterable[str]) -> Self:
        wanted = [*filter(None, map(folded, phrases))]
        return cls(project_id, _start(corpus, project_id), wanted, groups_for(wanted))

    @classmethod
    def for_id(cls, corpus: Corpus, project_id: UUID, identifier: str) -> Self:
        """It only narrows: the caller must still compare the id with the row's columns."""
        return cls(project_id, _start(corpus, project_id), [], groups_for_id(identifier))

    def tested(self, path: str = "") -> Q:
        """Tests each row by its text, for rows that something else has made few."""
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
        """As `tested`, for a whole project's rows in any order."""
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
        found, covered = engines.candidates(self.groups, ids, FEW)
        return [each - start for each in found], covered


def _start(corpus: Corpus, project_id: UUID) -> int | None:
    return next((section.start for section in sections_for(project_id, corpus.name)), None)
