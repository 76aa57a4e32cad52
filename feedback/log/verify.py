"""Checking a project's chain, comparing its tables with the chain, and mending them."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import batched, groupby
from operator import attrgetter
from typing import Any
from uuid import UUID

from django.db import IntegrityError, connection
from django.db.models import Field, Model, QuerySet

from feedback.client.errors import Conflict
from feedback.db.transactions import snapshot
from feedback.domain.actors import Actor
from feedback.log import registry
from feedback.log.chain import content_digest, entry_hash
from feedback.log.erasure import vouched_for
from feedback.log.models import Entry, Head, Project
from feedback.log.replay import Change, Ledger, logged_fields, stories, write_over_tables
from feedback.log.writing import writing

_CHUNK = 200


class Tampered(Exception):
    """The first thing found that the log does not explain."""


@dataclass(frozen=True)
class Difference:
    """A row that is not as the log says."""

    model: type[Model]
    pk: Any
    #: The story that makes the row, if any does.
    about: UUID | None
    fault: str

    def __str__(self) -> str:
        return f"{self.model._meta.verbose_name} {self.pk} {self.fault}"


def verify(project: Project) -> Head:
    """Return the head of the project's chain, or raise `Tampered`."""
    with snapshot():
        head = verify_chain(project)
        with closing(differences(project)) as found:
            if first := next(found, None):
                raise Tampered(str(first))
        for check in registry.checks:
            if faults := list(check(project.pk)):
                raise Tampered(faults[0])
    return head


def check_no_project_is_missing() -> None:
    """A project whose own row was removed would otherwise not be checked at all."""
    orphan = Entry.objects.filter(position=1).exclude(project__in=Project.objects.all()).first()
    if orphan is not None:
        raise Tampered(f"project {orphan.project_id} is missing from its table")


def _entries(project: Project, *order: str) -> Iterator[Entry]:
    entries = Entry.objects.filter(project=project).select_related("content")
    return entries.order_by(*order).iterator(chunk_size=_CHUNK)


def _numbered_entries(project: Project) -> Iterator[tuple[int, Entry]]:
    position = 0
    try:
        for position, entry in enumerate(_entries(project, "position"), start=1):
            yield position, entry
    except ValueError as error:  # SQLite lets any text into any column.
        raise Tampered(f"position {position + 1} cannot be read: {error}") from error


def _matches_hash(entry: Entry, previous_hash: str) -> bool:
    try:
        return entry.hash == entry_hash(entry, previous_hash)
    except (AttributeError, TypeError):
        return False


def verify_chain(project: Project) -> Head:
    position, previous_hash, contents = 0, "", _Contents()
    for position, entry in _numbered_entries(project):
        if entry.position != position:
            raise Tampered(f"position {position} is missing")
        if not _matches_hash(entry, previous_hash):
            raise Tampered(f"position {position} does not match its hash")
        contents.check(entry)
        previous_hash = entry.hash
    contents.check_all_explained()
    head = Head.objects.filter(project=project).first()
    if head is not None and head.position > position:
        raise Tampered(f"position {position + 1} is missing")
    if head is None or (head.position, head.hash) != (position, previous_hash):
        raise Tampered(f"position {position} is not the head on record")
    return head


class _Contents:
    """Content must be what its entry was sealed with, or what the last erasure left of it."""

    def __init__(self) -> None:
        self._unexplained: dict[int, str] = {}

    def check(self, entry: Entry) -> None:
        if not hasattr(entry, "content"):
            raise Tampered(f"position {entry.position} has lost its content")
        digest = content_digest(entry.content.salt, entry.content.body)
        if digest != entry.content_digest:
            self._unexplained[entry.position] = digest
        for position, stand_in in vouched_for(entry).items():
            if position not in self._unexplained:
                raise Tampered(f"position {position} has content that was erased, and is back")
            if self._unexplained[position] == stand_in:
                del self._unexplained[position]

    def check_all_explained(self) -> None:
        if self._unexplained:
            raise Tampered(f"position {min(self._unexplained)} has content that was changed")


def differences(project: Project) -> Generator[Difference]:
    """Replays a few stories at a time, so that only ids stay in memory."""
    explained: defaultdict[type[Model], set[Any]] = defaultdict(set)
    entries = _entries(project, "about", "position")
    stories = (list(story) for _, story in groupby(entries, key=attrgetter("about")))
    for chunk in batched(stories, _CHUNK):
        replayed: defaultdict[type[Model], dict[Any, tuple[UUID, Any]]] = defaultdict(dict)
        for story in chunk:
            for model, rows in _replay(story).rows.items():
                replayed[model] |= {pk: (story[0].about, row) for pk, row in rows.items()}
        for model, expected in replayed.items():
            yield from _compare(project, model, expected)
            explained[model].update(expected)
    for model in registry.tables:
        for pk in _table(project, model).values_list("pk", flat=True).iterator():
            if pk not in explained[model]:
                yield Difference(model, pk, None, "is not in the log")


def _replay(story: list[Entry]) -> Ledger:
    ledger = Ledger()
    for entry in story:
        try:
            ledger.apply(Change.of(entry))
        except (LookupError, TypeError, ValueError) as error:
            raise Tampered(f"position {entry.position} cannot be replayed: {error!r}") from error
    return ledger


def _table(project: Project, model: type[Model]) -> QuerySet[Any]:
    return model._default_manager.filter(**{registry.tables[model].owner: project.pk})


def _compare(
    project: Project, model: type[Model], expected: dict[Any, tuple[UUID, Any]]
) -> Iterator[Difference]:
    try:
        stored = _table(project, model).in_bulk(expected)
    except ValueError as error:
        for pk, (about, row) in expected.items():
            if len(expected) == 1:
                yield Difference(model, pk, about, f"cannot be read: {error}")
            else:
                yield from _compare(project, model, {pk: (about, row)})
        return
    fields = logged_fields(model)
    for pk, (about, row) in expected.items():
        if pk not in stored:
            yield Difference(model, pk, about, "is missing from its table")
        elif name := next((f.name for f in fields if _differs(f, stored[pk], row)), None):
            yield Difference(model, pk, about, f"differs from the log in `{name}`")


def _differs(field: "Field[Any, Any]", *rows: Model) -> bool:
    found, wanted = (field.get_prep_value(field.value_from_object(row)) for row in rows)
    return bool(found != wanted)


def rebuild(project: Project) -> list[Difference]:
    """Mend the tables from the log, and return what differed. A broken chain raises `Tampered`."""
    with snapshot():
        verify_chain(project)
        found = list(differences(project))
    if found:
        _mend(project, found)
    for rebuilder in registry.rebuilders:
        rebuilder(project.id)
    return found


def _mend(project: Project, found: list[Difference]) -> None:
    """Use one transaction, because rows refer to each other.

    The stories are read again, since entries may have been added after the comparison.
    """
    try:
        with writing(Actor.operator(project.id)) as log:
            for stray in (each for each in found if each.about is None):
                stray.model._base_manager.filter(pk=stray.pk)._raw_delete(connection.alias)
            for about in {each.about for each in found if each.about is not None}:
                write_over_tables(Ledger.of(stories([about])))
            log.append("project.rebuilt", about=project.id, facts={"rows": len(found)})
    except IntegrityError as error:
        raise Conflict(
            f"{project}: the log alone cannot mend these tables ({error}). Restore a backup."
        ) from error
