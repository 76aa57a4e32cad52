"""The audit's search boxes: the first page's, which takes any id, and each list's."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest

from feedback.access.audit.scope import ScopedAdmin, in_scope
from feedback.access.audit.tables import PANEL_ROWS, AuditTable, address
from feedback.access.models import Member
from feedback.client.errors import Invalid
from feedback.client.search_text import folded, text_of, unquoted
from feedback.log.models import Project
from feedback.search.queries import Search

#: Ids that have a history even if they have no row: each filter's name, with its noun.
_TRAILS = {"thread_id": "thread", "run_id": "run"}
_MOST_NAMES = 10_001


@dataclass(frozen=True)
class Trail:
    noun: str
    id: str
    project: Project


@dataclass(frozen=True)
class Findings:
    trails: list[Trail]
    tables: list[AuditTable]


def spellings_of(term: str, request: HttpRequest) -> list[str]:
    """A term as typed, without outer spaces or quotes, and as the log would name that person."""
    bare = unquoted(term).strip()
    email = bare.lower()
    people = (
        Member.objects.filter(project__in=in_scope(request), email=email) if "@" in email else ()
    )
    known_as = [name for person in people for name in (person.email, person.actor_id)]
    return list(dict.fromkeys([term, term.strip(), bare, *known_as]))


def findings_for(term: str, admins: Iterable[ScopedAdmin], request: HttpRequest) -> Findings:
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
            tables.append(AuditTable.panel(admin.title, admin, request, list(found.values()), more))
    return Findings(list(trails), tables)


def _hits(
    admin: ScopedAdmin, spellings: list[str], projects: list[Project]
) -> Iterator[tuple[str, str, Model]]:
    """Make a query for each identifier: a single query with ORs would use none of the indexes."""
    for name, spelling in product(admin.identifiers, spellings):
        with suppress(Invalid):
            rows = admin.narrowed(projects, {name: spelling})[: PANEL_ROWS + 1]
            yield from ((name, spelling, row) for row in rows)
    for project in projects:
        if other := admin.with_other_id(project, unquoted(spellings[0]).strip()):
            rows = admin.narrowed([project], {}).filter(other)[: PANEL_ROWS + 1]
            yield from (("", spellings[0], row) for row in rows)


def first_matches(
    admin: ScopedAdmin, term: str, given: Mapping[str, str], request: HttpRequest, *, most: int
) -> QuerySet[Any]:
    """A list's rows for a term, in its order. They are complete as far as the first `most`."""
    projects = in_scope(request)
    rows, phrase = admin.narrowed(projects, given), folded(unquoted(term))
    ways = [
        *_by_identifier(admin, spellings_of(term, request), given, projects),
        *(rows.filter(_named(admin, rows, path, phrase)) for path in admin.search_fields),
    ]
    found = {pk for way in ways for pk in way.values_list("pk", flat=True)[:most]}
    for project in projects:
        own = rows.filter(**{admin.owner: project})
        found.update(_by_text(admin, own, project, term, most))
        if other := admin.with_other_id(project, unquoted(term).strip()):
            found.update(own.filter(other).values_list("pk", flat=True)[:most])
    matches: QuerySet[Any] = admin.model._default_manager.filter(pk__in=found)
    return matches.select_related(admin.owner, *admin.joins).order_by(*admin.order_for(projects))


def _by_identifier(
    admin: ScopedAdmin, spellings: list[str], given: Mapping[str, str], projects: list[Project]
) -> Iterator[QuerySet[Any]]:
    for name, spelling in product(admin.identifiers, spellings):
        with suppress(Invalid):
            rows = admin.narrowed(projects, {name: spelling, **given})
            yield rows.filter(admin.condition(name, spelling, projects)) if name in given else rows


def _named(admin: ScopedAdmin, rows: QuerySet[Any], path: str, phrase: str) -> Q:
    """Names are compared in Python, since the databases disagree on case and accents."""
    choices = path in admin.filters and admin.filters[path].choices
    names = choices or rows.order_by(path).values_list(path, flat=True).distinct().iterator()
    fitting = (name for name in names if name and phrase in folded(name))
    return Q((f"{path}__in", list(islice(fitting, _MOST_NAMES))))


def _by_text(
    admin: ScopedAdmin, rows: QuerySet[Any], project: Project, term: str, most: int
) -> list[Any]:
    if admin.corpus is None:
        return []
    search = Search.for_text(admin.corpus, project.id, [unquoted(term)])
    holding = rows.filter(search.indexed(admin.corpus_path))
    if not admin.own_text:
        return list(holding.values_list("pk", flat=True)[:most])
    texts = holding.values_list("pk", *admin.own_text).iterator(most)
    phrase = folded(unquoted(term))
    return list(islice((pk for pk, *own in texts if phrase in text_of(own)), most))
