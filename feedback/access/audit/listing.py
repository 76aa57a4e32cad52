from typing import TYPE_CHECKING, Any, cast

from django.contrib.admin.views.main import IGNORED_PARAMS, PAGE_VAR, ChangeList
from django.db.models import QuerySet
from django.http import HttpRequest

from feedback.access.audit.auditors import in_scope
from feedback.access.audit.search import first_matches
from feedback.access.audit.tables import Table
from feedback.client.errors import Invalid

if TYPE_CHECKING:
    from feedback.access.audit.base import AuditAdmin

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
