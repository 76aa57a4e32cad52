"""The few ways in which an audit's list can be narrowed. Any other parameter is refused."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any

from django.contrib.admin.utils import get_fields_from_path
from django.core.exceptions import ValidationError
from django.db import models

from feedback.client.errors import Invalid

SINCE, UNTIL = "since", "until"


@dataclass(frozen=True)
class By:
    """Rows whose field, at the end of a path, equals the value."""

    path: str
    #: For a menu. They are the desk's own words, so they cost no query and tell nothing.
    choices: Iterable[str] = ()

    def condition(self, model: type[models.Model], name: str, text: str) -> models.Q:
        field: Any = get_fields_from_path(model, self.path)[-1]
        try:
            return models.Q(**{self.path: getattr(field, "target_field", field).to_python(text)})
        except ValidationError:
            raise Invalid.fields([(name, "is not a value that this filter can have")]) from None


def day_in(name: str, text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise Invalid.fields([(name, "must be a date, such as 2026-01-02")]) from None


def on_days(path: str, *, since: date | None = None, until: date | None = None) -> models.Q:
    """Whole days in UTC, the last one included."""
    bounds = {"gte": (since, time.min), "lte": (until, time.max)}
    return models.Q(
        **{
            f"{path}__{lookup}": datetime.combine(day, edge, UTC)
            for lookup, (day, edge) in bounds.items()
            if day is not None
        }
    )
