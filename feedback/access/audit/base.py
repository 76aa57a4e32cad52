"""The base of every admin: a model's list page, and the page of one row."""

from collections.abc import Sequence
from typing import Any, cast

from django.contrib.admin.utils import unquote
from django.contrib.admin.views.main import IGNORED_PARAMS, PAGE_VAR, ChangeList
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from feedback.access.audit.scope import ScopedAdmin, follow, in_scope
from feedback.access.audit.search import first_matches
from feedback.access.audit.tables import AuditTable, Related, address, cells_of, label_of
from feedback.client.errors import Invalid, NotFound
from feedback.log.models import Entry

_LAST_PAGE = 1_000_000
_LAST_PAGE_OF_A_SEARCH = 200


class AuditList(ChangeList):
    """A change list that takes only its admin's own filters, and counts nothing."""

    @property
    def admin(self) -> ScopedAdmin:
        return cast(ScopedAdmin, self.model_admin)

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        self._projects = in_scope(request)
        others = {*IGNORED_PARAMS, PAGE_VAR, "project"}
        self.given = {n: v for n, v in self.params.items() if v and n not in others}
        last = _LAST_PAGE_OF_A_SEARCH if self.query.strip() else _LAST_PAGE
        if not 1 <= self.page_num <= last:
            raise Invalid.fields([(PAGE_VAR, f"must be a page from 1 to {last}")])
        if not self.query.strip():
            return self.admin.narrowed(in_scope(request), self.given)
        most = self.page_num * self.list_per_page + 1
        return first_matches(self.admin, self.query, self.given, request, most=most)

    def get_results(self, request: HttpRequest) -> None:
        start = (self.page_num - 1) * self.list_per_page
        found = list(self.queryset[start : start + self.list_per_page + 1])
        self.result_list = found[: self.list_per_page]
        self.result_count, self.has_next = len(self.result_list), len(found) > self.list_per_page
        self.table = AuditTable.of(
            self.admin, self.result_list, by_project=len(in_scope(request)) > 1
        )

    @property
    def menus(self) -> list[tuple[str, list[str], str]]:
        """For each filter that has choices: its name, the choices, and the current choice."""
        chosen = {name: self.given.get(name, "") for name in self.admin.filters}
        return [
            (name, sorted({*by.offered(self._projects), chosen[name]} - {""}), chosen[name])
            for name, by in self.admin.filters.items()
            if by.choices
        ]

    @property
    def chips(self) -> list[dict[str, Any]]:
        """The filters in the URL that have no menu, each with a link that removes it."""
        names = [n for n, by in self.admin.filters.items() if not by.choices and n in self.given]
        return [
            {
                "name": name,
                "label": name.removesuffix("_id").replace("_", " ").capitalize(),
                "value": self.given[name],
                "without": self.get_query_string({name: None}),
            }
            for name in names
        ]


class AuditAdmin(ScopedAdmin):
    """A model's two pages in the audit: its list, and the page of one row."""

    #: The path to the id that the row's entries in the log are about.
    about: str | None = "id"
    #: The fields on a row's page.
    details: Sequence[str]
    #: The tables of other rows on a row's page.
    related: Sequence[Related] = ()
    #: A template for the top of a row's page, which gets `context_for(row)`.
    lead_template: str | None = None

    actions = None
    list_per_page = 50
    change_list_template = "admin/audit/list.html"

    @classmethod
    def add_related(cls, *tables: Related, last: bool = False) -> None:
        """Let a higher part show its own rows on this model's pages."""
        cls.related = (*cls.related, *tables) if last else (*tables, *cls.related)

    def console_url(self, row: Any) -> str | None:
        return None

    def evidence(self, row: Any) -> dict[str, object] | None:
        """The query parameters with which the export gives this row's evidence."""
        return None

    def context_for(self, row: Any) -> dict[str, Any]:
        return {}

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[AuditList]:
        return AuditList

    def change_view(self, request: HttpRequest, object_id: str, *_: Any, **__: Any) -> HttpResponse:
        row = self._find(request, object_id)
        (cells,) = cells_of(self, [row], self.details)
        export = self.evidence(row)
        context = {
            "admin": self,
            "row": row,
            "name": self.name_of(row),
            "project": self.project_of(row),
            "details": [(label_of(p), cell) for p, cell in zip(self.details, cells, strict=True)],
            "panels": [
                panel for each in self._related if (panel := each.panel(self, request, row))
            ],
            "console_url": self.console_url(row),
            "export_url": export
            and address(reverse("admin:evidence"), project=self.project_of(row), **export),
        }
        whole = self.admin_site.each_context(request) | context | self.context_for(row)
        return render(request, "admin/audit/row.html", whole)

    def history_view(
        self, request: HttpRequest, object_id: str, *_: Any, **__: Any
    ) -> HttpResponse:
        """A row's history is its entries in the desk's log. Django's own log stays empty."""
        row = self._find(request, object_id)
        if self.about is None:
            return redirect(self.url_of(row))
        entries = self.admin_for(Entry).list_url
        return redirect(address(entries, about=follow(row, self.about)))

    @property
    def _related(self) -> list[Related]:
        log = [Related("In the log", Entry, "about", self.about)] if self.about else []
        return [*self.related, *log]

    def _find(self, request: HttpRequest, object_id: str) -> Model:
        row: Model | None = self.get_object(request, unquote(object_id))
        if row is None:
            raise NotFound("There is no such thing in any project that you audit.")
        return row
