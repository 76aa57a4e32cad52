"""Rows as tables, whose cells link to whatever they name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self
from urllib.parse import urlencode
from uuid import UUID

from django.db.models import Model
from django.http import HttpRequest
from django.urls import reverse

from feedback.access.audit.scope import ScopedAdmin, follow, in_scope
from feedback.access.models import Key, Member
from feedback.access.queries import actor_names
from feedback.log.models import Project

PANEL_ROWS = 25
#: The model whose page an actor of each kind links to. A higher part adds its own kinds.
actor_models: dict[str, type[Model]] = {"member": Member, "key": Key}

_ACTORS = {"actor", "owner", "author", "closed_by", "ended_by", "claimed_by", "assigned_to"}
_TRAILS = {"thread_id", "run_id", "continuation_of", "subject_id"}
_HASHES = {"digest", "content_digest", "hash", "fingerprint", "basis"}
_LABELS = {
    "created_at": "When",
    "occurred_at": "Occurred",
    "actor": "Who",
    "event": "Feedback",
    "continuation_of": "Resumes",
    "target_id": "Target id",
}


@dataclass(frozen=True)
class Cell:
    value: Any
    #: `text`, `time`, `code`, `actor` or `document`.
    kind: str = "text"
    url: str | None = None


@dataclass(frozen=True)
class AuditTable:
    heads: list[str]
    rows: list[list[Cell]]
    title: str = ""
    #: The URL of the whole list, if these rows are only its start.
    more: str | None = None

    @classmethod
    def of(cls, admin: ScopedAdmin, rows: Sequence[Model], *, by_project: bool = False) -> Self:
        """The first cell of each row links to that row's page."""
        paths = [*admin.columns, *([admin.owner] if by_project else [])]
        cells = cells_of(admin, rows, paths)
        for row, line in zip(rows, cells, strict=True):
            line[0] = replace(line[0], url=admin.url_of(row))
        return cls([label_of(path) for path in paths], cells)

    @classmethod
    def panel(
        cls, title: str, admin: ScopedAdmin, request: HttpRequest, rows: list[Model], more: str
    ) -> Self:
        table = cls.of(admin, rows[:PANEL_ROWS], by_project=len(in_scope(request)) > 1)
        return replace(table, title=title, more=more if len(rows) > PANEL_ROWS else None)


def address(path: str, **query: object) -> str:
    return f"{path}?{urlencode({name: v for name, v in query.items() if v is not None})}"


def label_of(path: str) -> str:
    name = path.rpartition("__")[2]
    words = name.removesuffix("_id").removesuffix("_at").removeprefix("is_").replace("_", " ")
    return _LABELS.get(name, words.capitalize())


def cells_of(admin: ScopedAdmin, rows: Sequence[Model], paths: Sequence[str]) -> list[list[Cell]]:
    cells = [[_cell(admin, row, path) for path in paths] for row in rows]
    actors = actor_cells(cell.value for line in cells for cell in line if cell.kind == "actor")
    return [[actors[c.value] if c.kind == "actor" else c for c in line] for line in cells]


def actor_cells(actors: Iterable[str]) -> dict[str, Cell]:
    return {a: Cell(name, "actor", _actor_url(a)) for a, name in actor_names(actors).items()}


def _actor_url(actor: str) -> str | None:
    kind, _, pk = actor.partition(":")
    if (model := actor_models.get(kind)) is None:
        return None
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_change", args=[pk])


def _cell(admin: ScopedAdmin, row: Model, path: str) -> Cell:
    """A path leads through the row's fields, or names a `show_` method of its admin."""
    name, show = path.rpartition("__")[2], getattr(admin, f"show_{path}", None)
    match value := show(row) if show else follow(row, path):
        case None | "" | [] | Cell():
            return value or Cell(None)
        case Project():
            return Cell(value.slug)
        case Model():
            theirs = admin.admin_for(type(value))
            return Cell(theirs.name_of(value), url=theirs.url_of(value))
        case str() if name in _ACTORS:
            return Cell(value, "actor")
        case str() if name in _TRAILS:
            url = address(reverse("admin:index"), q=value, project=admin.project_of(row))
            return Cell(value, url=url)
    return _plain(value, name)


def _plain(value: Any, name: str) -> Cell:
    if isinstance(value, datetime):
        return Cell(value, "time")
    if isinstance(value, dict | list):
        return Cell(value or None, "document")
    if isinstance(value, bool):
        return Cell("Yes" if value else "No")
    return Cell(str(value), "code" if isinstance(value, UUID) or name in _HASHES else "text")


@dataclass(frozen=True)
class Related:
    """A table on a row's page: another model's rows, whose `filter` has the value at `path`."""

    title: str
    model: type[Model]
    filter: str
    path: str = "id"
    #: Whether finding the rows may read the whole log. If so, the page only links to their list.
    is_costly: bool = False

    def panel(self, admin: ScopedAdmin, request: HttpRequest, row: Model) -> AuditTable | None:
        value, project = follow(row, self.path), admin.project_of(row)
        if value is None:
            return None
        theirs, given = admin.admin_for(self.model), {self.filter: str(value)}
        more = address(theirs.list_url, project=project, **given)
        if self.is_costly:
            return AuditTable([], [], self.title, more)
        # Two projects may well use one thread id.
        rows = theirs.narrowed([project], given)
        found = list((rows.exclude(pk=row.pk) if theirs is admin else rows)[: PANEL_ROWS + 1])
        return AuditTable.panel(self.title, theirs, request, found, more) if found else None
