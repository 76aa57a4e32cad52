"""Turning entries back into rows."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self
from uuid import UUID

from django.db.models import Model

from feedback.log import registry
from feedback.log.models import Entry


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
        data = json.loads(entry.content.body) | json.loads(entry.facts)
        return cls(
            entry.project_id,
            entry.position,
            entry.type,
            entry.actor,
            entry.via,
            entry.occurred_at,
            entry.about,
            data,
        )


class Ledger:
    """Unsaved rows, as the entries so far have left them."""

    def __init__(self) -> None:
        self.rows: defaultdict[type[Model], dict[Any, Any]] = defaultdict(dict)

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


def _typed(model: type[Model], columns: dict[str, Any]) -> dict[str, Any]:
    """Ids and times are text in an entry, and objects in a row."""
    fields = {field.attname: field for field in model._meta.concrete_fields}
    return {name: fields[name].to_python(value) for name, value in columns.items()}
