from typing import TYPE_CHECKING, Any, cast

from django.contrib.admin.views.main import IGNORED_PARAMS, PAGE_VAR, ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

from feedback.access.audit.auditors import in_scope
from feedback.access.audit.tables import Table
from feedback.client.errors import Invalid

if TYPE_CHECKING:
    from feedback.access.audit.base import AuditAdmin

_LAST_PAGE = 1_000_000


class AuditList(ChangeList):
    """A change list that takes only its admin's own filters, and counts nothing."""

    @property
    def admin(self) -> "AuditAdmin":
        return cast("AuditAdmin", self.model_admin)

    def get_queryset(self, request: HttpRequest, exclude_parameters: Any = None) -> QuerySet[Any]:
        others = {*IGNORED_PARAMS, PAGE_VAR, "project"}
        self.given = {n: v for n, v in self.params.items() if v and n not in others}
        rows = self.admin.narrowed(in_scope(request), self.given)
        return self.admin.get_search_results(request, rows, self.query)[0]

    def get_results(self, request: HttpRequest) -> None:
        if not 1 <= self.page_num <= _LAST_PAGE:
            raise Invalid.fields([(PAGE_VAR, f"must be a page from 1 to {_LAST_PAGE}")])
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
            (name, sorted({*by.choices, chosen[name]} - {""}), chosen[name])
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
