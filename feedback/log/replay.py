"""Reading entries, and turning them back into rows.

An entry is never rewritten, so an old one is lifted to today's version each time it is read.
A story is all the entries about one thing, such as an event with its request, or a member.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from uuid import UUID

from django.db.models import Field, Model, QuerySet

from feedback.client.errors import Misconfigured
from feedback.log import registry
from feedback.log.models import Entry
from feedback.log.registry import Blank, Data


def lifted(entry_type: str, version: int, data: Data) -> Data:
    current = registry.entry_types[entry_type].version
    if version > current:
        raise Misconfigured(f"A newer Feedback Desk wrote {entry_type} version {version}: upgrade.")
    for step in range(version, current):
        data = registry.upcasters[entry_type, step].lift(data)
    return data


def blank_for(entry_type: str, version: int) -> Blank | None:
    current = registry.entry_types[entry_type]
    if version == current.version:
        return current.blank
    return registry.upcasters[entry_type, version].blank


def check_upcasters() -> None:
    """Fail at start-up, rather than when an old entry is first read."""
    needed = {
        (name, step)
        for name, entry_type in registry.entry_types.items()
        for step in range(1, entry_type.version)
    }
    for name, step in sorted(needed ^ registry.upcasters.keys()):
        fault = "is missing" if (name, step) in needed else "leads to no known version"
        raise Misconfigured(f"The upcaster of {name} from version {step} {fault}.")


@dataclass(frozen=True)
class Change:
    """An entry as it is read: its facts and its content together."""

    project_id: UUID
    position: int
    type: str
    actor: str
    via: str
    occurred_at: datetime
    about: UUID
    data: dict[str, Any]

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls(
            entry.project_id,
            entry.position,
            entry.type,
            entry.actor,
            entry.via,
            entry.occurred_at,
            entry.about,
            lifted(entry.type, entry.version, stored_data(entry)),
        )


def stored_data(entry: Entry) -> dict[str, Any]:
    """The entry's facts and content, in the version in which they were written."""
    data: dict[str, Any] = json.loads(entry.content.body) | json.loads(entry.facts)
    return data


class Ledger:
    """Unsaved rows, as the entries so far have left them."""

    def __init__(self) -> None:
        self.rows: defaultdict[type[Model], dict[Any, Any]] = defaultdict(dict)

    @classmethod
    def of(cls, changes: Iterable[Change]) -> Self:
        ledger = cls()
        for change in changes:
            ledger.apply(change)
        return ledger

    def apply(self, change: Change) -> None:
        registry.entry_types[change.type].replay(self, change)

    def add(self, model: type[Model], **columns: Any) -> None:
        row = model(**_typed(model, columns))
        self.rows[model][row.pk] = row

    def get[M: Model](self, model: type[M], pk: Any) -> M:
        row: M = self.rows[model][model._meta.pk.to_python(pk)]
        return row

    def update(self, model: type[Model], pk: Any, **columns: Any) -> None:
        row = self.get(model, pk)
        for name, value in _typed(model, columns).items():
            setattr(row, name, value)


def changes_no_row(ledger: Ledger, change: Change) -> None:
    """The replay function of an entry type that no table reflects."""


def logged_fields(model: type[Model]) -> list["Field[Any, Any]"]:
    unlogged = registry.tables[model].unlogged
    return [field for field in model._meta.concrete_fields if field.name not in unlogged]


def write_over_tables(ledger: Ledger) -> None:
    """Make the stored rows what the entries say. Columns that the log does not explain stay."""
    for model, rows in ledger.rows.items():
        names = [field.attname for field in logged_fields(model) if not field.primary_key]
        for pk, row in rows.items():
            columns = {name: getattr(row, name) for name in names}
            if not model._base_manager.filter(pk=pk).update(**columns):
                model._base_manager.bulk_create([row])
    for follower in registry.rewrite_followers:
        follower(ledger)


def _typed(model: type[Model], columns: dict[str, Any]) -> dict[str, Any]:
    """Ids and times are text in an entry, and objects in a row."""
    fields = {field.attname: field for field in model._meta.concrete_fields}
    return {name: fields[name].to_python(value) for name, value in columns.items()}


def story(about: UUID) -> list[Change]:
    """Everything that happened to one event, member, key or queue, in order."""
    return stories([about])


def stories(abouts: Collection[UUID]) -> list[Change]:
    return [Change.of(entry) for entry in story_entries(abouts)]


def story_entries(abouts: Collection[UUID]) -> QuerySet[Entry]:
    return Entry.objects.filter(about__in=abouts).select_related("content").order_by("position")
