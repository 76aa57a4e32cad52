"""The base of every admin: a model's list page, and the page of one row."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.admin.views.main import IGNORED_PARAMS, PAGE_VAR, ChangeList
from django.db.models import Model, Q, QuerySet, UUIDField
from django.db.models.functions import Coalesce
from django.db.models.lookups import In
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from feedback.access.audit.filters import SINCE, UNTIL, By, day_in, on_days
from feedback.access.audit.scope import in_scope
from feedback.access.audit.search import first_matches
from feedback.access.audit.site import AuditSite
from feedback.access.audit.tables import Related, Table, address, cells_of, follow, label_of
from feedback.client.errors import Invalid, NotFound
from feedback.log.models import Project
from feedback.search.index import Corpus

_LAST_PAGE = 1_000_000
_LAST_PAGE_OF_A_SEARCH = 200


class AuditList(ChangeList):
    """A change list that takes only its admin's own filters, and counts nothing."""

    @property
    def admin(self) -> "AuditAdmin":
        return cast("AuditAdmin", self.model_admin)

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
        self.table = Table.of(self.admin, self.result_list, by_project=len(in_scope(request)) > 1)

    @property
    def menus(self) -> list[tuple[str, list[str], str]]:
        """Each filter that has choices: its name, those, and the one that is made."""
        chosen = {name: self.given.get(name, "") for name in self.admin.filters}
        return [
            (name, sorted({*by.offered(self._projects), chosen[name]} - {""}), chosen[name])
            for name, by in self.admin.filters.items()
            if by.choices
        ]

    @property
    def chips(self) -> list[dict[str, Any]]:
        """The filters that a link brought along."""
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


if TYPE_CHECKING:
    _ModelAdmin = admin.ModelAdmin[Any]
else:
    _ModelAdmin = admin.ModelAdmin


class AuditAdmin(_ModelAdmin):
    """Nothing is shown, filtered or searched unless it is listed, so a new secret stays hidden."""

    #: What its list is called, a line on what that holds, and its place among the others.
    title: str
    blurb: str
    rank = 50
    #: The path from a row to its project.
    owner = "project"
    #: The path to the id that its entries in the log are about.
    about: str | None = "id"
    #: Rows that stand for nothing.
    hidden = Q(pk__in=[])
    columns: Sequence[str]
    details: Sequence[str]
    #: The related rows that its columns read.
    joins: Sequence[str] = ()
    order: Sequence[str] = ("-id",)
    filters: Mapping[str, By] = {}
    #: The filters that a search tries its term on. `search_fields` are names, searched for a part.
    identifiers: Sequence[str] = ("id",)
    #: The text that a search looks in, and the path to the row that has it.
    corpus: Corpus | None = None
    corpus_path = ""
    #: Where several rows share one text in the index, the paths to what is each row's own.
    own_text: Sequence[str] = ()
    #: The path to the time that `since` and `until` go by.
    dated: str | None = None
    related: Sequence[Related] = ()
    #: A template for the top of a row's page, which gets `context_for(row)`.
    lead_template: str | None = None

    actions = None
    list_per_page = 50
    change_list_template = "admin/audit/list.html"

    @property
    def site(self) -> AuditSite:
        return cast(AuditSite, self.admin_site)

    @property
    def list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def url_of(self, row: Model) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", args=[row.pk])

    def name_of(self, row: Any) -> str:
        return str(row)

    def project_of(self, row: Model) -> Project:
        return cast(Project, follow(row, self.owner))

    def console_url(self, row: Any) -> str | None:
        return None

    def evidence(self, row: Any) -> dict[str, object] | None:
        """What the export is asked for, to get a row's evidence."""
        return None

    def context_for(self, row: Any) -> dict[str, Any]:
        return {}

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return obj is None or self.project_of(obj) in in_scope(request)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return True

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[AuditList]:
        return AuditList

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return self.narrowed(in_scope(request), {})

    def narrowed(self, projects: Sequence[Project], given: Mapping[str, str]) -> QuerySet[Any]:
        """Every row that the audit shows comes from here."""
        conditions = [self.condition(name, text, projects) for name, text in given.items()]
        rows = self._within(projects, [self.filters[n] for n in given if n in self.filters])
        related = rows.select_related(self.owner, *self.joins)
        return related.filter(*conditions).exclude(self.hidden).order_by(*self.order_for(projects))

    def order_for(self, projects: Sequence[Project]) -> list[str]:
        """Positions have an index, but they order only one project. Ids go by time as well."""
        return ["-id" if o == "-position" and len(projects) > 1 else o for o in self.order]

    def _within(self, projects: Sequence[Project], filters: list[By]) -> QuerySet[Any]:
        rows: QuerySet[Any] = self.model._default_manager.all()
        if not any(by.is_indexed for by in filters):
            return rows.filter(**{f"{self.owner}__in": projects})
        # SQLite has no statistics, and would sooner read the whole project than use the filter's
        # index. Inside a function, the project is still checked but is no way in.
        unindexed = Coalesce(self.owner, self.owner, output_field=UUIDField())
        others = {f"{by.index_owner}__in": projects for by in filters if by.index_owner}
        return rows.filter(In(unindexed, [project.pk for project in projects]), **others)

    def condition(self, name: str, text: str, projects: Sequence[Project]) -> Q:
        if self.dated and name in {SINCE, UNTIL}:
            return on_days(self.dated, **{name: day_in(name, text)})
        by = By("id") if name == "id" else self.filters.get(name)
        if by is None:
            raise Invalid.fields([(name, "is not a filter of this list")])
        if by.rule is None:
            return by.condition(self.model, name, text)
        return Q(Q(pk__in=[]), *(by.rule(each.id, text) for each in projects), _connector=Q.OR)

    def with_other_id(self, project: Project, identifier: str) -> Q | None:
        """A filter for an id that is none of `identifiers`."""
        return None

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
        whole = self.site.each_context(request) | context | self.context_for(row)
        return render(request, "admin/audit/row.html", whole)

    def history_view(
        self, request: HttpRequest, object_id: str, *_: Any, **__: Any
    ) -> HttpResponse:
        """A row's history is its entries in the desk's log. Django's own log stays empty."""
        row = self._find(request, object_id)
        if self.about is None:
            return redirect(self.url_of(row))
        entries = self.site.admin_for("log.Entry").list_url
        return redirect(address(entries, about=follow(row, self.about)))

    @property
    def _related(self) -> list[Related]:
        log = [Related("In the log", "log.Entry", "about", self.about)] if self.about else []
        return [*self.related, *log]

    def _find(self, request: HttpRequest, object_id: str) -> Model:
        row: Model | None = self.get_object(request, unquote(object_id))
        if row is None:
            raise NotFound("There is no such thing in any project that you audit.")
        return row
