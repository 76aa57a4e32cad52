"""The index's one box: everything that an id, a thread or an email names."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING

from django.db.models import Model
from django.http import HttpRequest

from feedback.access.audit.auditors import in_scope
from feedback.access.audit.tables import PANEL_ROWS, Table, address
from feedback.access.models import Member
from feedback.client.errors import Invalid
from feedback.log.models import Project

if TYPE_CHECKING:
    from feedback.access.audit.base import AuditAdmin

#: What has a story of its own, though it need have no row: its filter, and its noun.
_TRAILS = {"thread_id": "thread", "run_id": "run"}


@dataclass(frozen=True)
class Trail:
    noun: str
    id: str
    project: Project


@dataclass(frozen=True)
class Findings:
    trails: list[Trail]
    tables: list[Table]


def spellings_of(term: str, request: HttpRequest) -> list[str]:
    """A term as typed, as pasted with spaces around it, and as the log would name that person."""
    email = term.strip().lower()
    people = (
        Member.objects.filter(project__in=in_scope(request), email=email) if "@" in email else ()
    )
    known_as = [name for person in people for name in (person.email, person.actor_id)]
    return list(dict.fromkeys([term, term.strip(), *known_as]))


def findings_for(term: str, admins: Iterable["AuditAdmin"], request: HttpRequest) -> Findings:
    spellings, projects = spellings_of(term, request), in_scope(request)
    trails: dict[Trail, None] = {}
    tables = []
    for admin in admins:
        found = {}
        for name, spelling, row in _hits(admin, spellings, projects):
            found[row.pk] = row
            if name in _TRAILS:
                trails[Trail(_TRAILS[name], spelling, admin.project_of(row))] = None
        if found:
            more = address(admin.list_url, q=term, project=request.GET.get("project"))
            tables.append(Table.panel(admin.title, admin, request, list(found.values()), more))
    return Findings(list(trails), tables)


def _hits(
    admin: "AuditAdmin", spellings: list[str], projects: list[Project]
) -> Iterator[tuple[str, str, Model]]:
    """A query for each identifier, since one with ORs in it would use none of their indexes."""
    for name, spelling in product(admin.identifiers, spellings):
        with suppress(Invalid):
            rows = admin.narrowed(projects, {name: spelling})[: PANEL_ROWS + 1]
            yield from ((name, spelling, row) for row in rows)
