"""The base of every admin: read-only, and scoped to the projects that the visitor audits."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.db.models import Model, Q, QuerySet, UUIDField
from django.db.models.functions import Coalesce
from django.db.models.lookups import In
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from feedback.access.audit.auditors import in_scope
from feedback.access.audit.filters import SINCE, UNTIL, By, day_in, on_days
from feedback.access.audit.listing import AuditList
from feedback.access.audit.related import Related
from feedback.access.audit.site import AuditSite
from feedback.access.audit.tables import address, cells_of, follow, label_of
from feedback.client.errors import Invalid, NotFound
from feedback.log.models import Project
from feedback.search.index import Corpus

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
