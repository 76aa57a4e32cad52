"""Checking a project's chain, and its tables against the chain."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import batched, groupby
from operator import attrgetter
from typing import Any

from django.db.models import Model, QuerySet

from feedback.log import registry
from feedback.log.chain import content_digest, entry_hash
from feedback.log.models import Entry, Head, Project
from feedback.log.replay import Change, Ledger
from feedback.log.transactions import snapshot

_CHUNK = 200


class Tampered(Exception):
    """The first thing found that the log does not explain."""


def verify(project: Project) -> Head:
    """The project's head, if all is well."""
    with snapshot():
        head = _verify_chain(project)
        _verify_tables(project)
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


def _verify_chain(project: Project) -> Head:
    position, previous_hash = 0, ""
    for position, entry in _numbered_entries(project):
        if entry.position != position:
            raise Tampered(f"position {position} is missing")
        if not _matches_hash(entry, previous_hash):
            raise Tampered(f"position {position} does not match its hash")
        if not hasattr(entry, "content"):
            raise Tampered(f"position {position} has lost its content")
        if entry.content_digest != content_digest(entry.content.salt, entry.content.body):
            raise Tampered(f"position {position} has content that was changed")
        previous_hash = entry.hash
    head = Head.objects.filter(project=project).first()
    if head is not None and head.position > position:
        raise Tampered(f"position {position + 1} is missing")
    if head is None or (head.position, head.hash) != (position, previous_hash):
        raise Tampered(f"position {position} is not the head on record")
    return head


def _verify_tables(project: Project) -> None:
    """Replays a few stories at a time, so that only ids stay in memory."""
    explained: defaultdict[type[Model], set[Any]] = defaultdict(set)
    entries = _entries(project, "about", "position")
    stories = (list(story) for _, story in groupby(entries, key=attrgetter("about")))
    for chunk in batched(stories, _CHUNK):
        ledger = Ledger()
        for story in chunk:
            _replay(ledger, story)
        for model, rows in ledger.rows.items():
            _compare(project, model, rows)
            explained[model].update(rows)
    for model in registry.tables:
        for pk in _table(project, model).values_list("pk", flat=True).iterator():
            if pk not in explained[model]:
                raise Tampered(f"{model._meta.verbose_name} {pk} is not in the log")


def _replay(ledger: Ledger, story: list[Entry]) -> None:
    for entry in story:
        try:
            ledger.apply(Change.of(entry))
        except (LookupError, TypeError, ValueError) as error:
            raise Tampered(f"position {entry.position} cannot be replayed: {error!r}") from error


def _table(project: Project, model: type[Model]) -> QuerySet[Any]:
    return model._default_manager.filter(**{registry.tables[model].owner: project.pk})


def _compare(project: Project, model: type[Model], replayed: dict[Any, Any]) -> None:
    unlogged = registry.tables[model].unlogged
    fields = [field for field in model._meta.concrete_fields if field.name not in unlogged]
    name = model._meta.verbose_name
    try:
        stored = _table(project, model).in_bulk(replayed)
    except ValueError as error:
        raise Tampered(f"a {name} from {min(replayed)} on cannot be read: {error}") from error
    for pk, expected in replayed.items():
        if pk not in stored:
            raise Tampered(f"{name} {pk} is missing from its table")
        for field in fields:
            found, wanted = (field.value_from_object(row) for row in (stored[pk], expected))
            if field.get_prep_value(found) != field.get_prep_value(wanted):
                raise Tampered(f"{name} {pk} differs from the log in `{field.name}`")
