"""The few ways in which an audit's list can be narrowed. Any other parameter is refused."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any
from uuid import UUID

from django.contrib.admin.utils import get_fields_from_path
from django.core.exceptions import ValidationError
from django.db import models

from feedback.client.errors import Invalid
from feedback.log.models import Project

SINCE, UNTIL = "since", "until"
A_HASH = "[0-9a-f]{64}"
AN_ACTOR = r"\w+:[0-9a-f-]{36}|system|operator"


@dataclass(frozen=True)
class By:
    """Rows whose field, at the end of a path, equals the value."""

    path: str
    #: The choices in its menu. They are fixed words, so they cost no query and reveal no data.
    choices: Iterable[str] = ()
    #: A pattern that every value matches, so a search can skip a scan that would find nothing.
    pattern: str = "(?s).*"
    #: Whether the field has a selective index that does not begin with the row's own project.
    is_indexed: bool = False
    #: If that index is another table's and begins with a project, the path to that project.
    index_owner: str | None = None
    #: Returns the further choices that a project has defined.
    custom: Callable[[UUID], Iterable[str]] | None = None
    #: Gives the condition within one project, where that is more than the field's value.
    rule: Callable[[UUID, str], models.Q] | None = None

    def offered(self, projects: Iterable[Project]) -> list[str]:
        made_up = (
            [name for each in projects for name in self.custom(each.id)] if self.custom else []
        )
        return [*self.choices, *made_up]

    def condition(self, model: type[models.Model], name: str, text: str) -> models.Q:
        field: Any = get_fields_from_path(model, self.path)[-1]
        with suppress(ValidationError):
            value = getattr(field, "target_field", field).to_python(text)
            if re.fullmatch(self.pattern, text):
                return models.Q(**{self.path: value})
        raise Invalid.fields([(name, "is not a value that this filter can have")])


def day_in(name: str, text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        day = "first" if name == SINCE else "last"
        raise Invalid(f"The {day} day must be a date, such as 2026-01-02.") from None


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
