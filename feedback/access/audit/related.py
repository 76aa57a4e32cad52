from dataclasses import dataclass
from typing import TYPE_CHECKING

from django.db.models import Model
from django.http import HttpRequest

from feedback.access.audit.tables import PANEL_ROWS, Table, address, follow

if TYPE_CHECKING:
    from feedback.access.audit.base import AuditAdmin


@dataclass(frozen=True)
class Related:
    """A table on a row's page: another model's rows, whose `filter` has the value at `path`."""

    title: str
    model: str
    filter: str
    path: str = "id"
    #: Finding them can take a read of the whole log, so the page only links to their list.
    is_costly: bool = False

    def panel(self, admin: "AuditAdmin", request: HttpRequest, row: Model) -> Table | None:
        value, project = follow(row, self.path), admin.project_of(row)
        if value is None:
            return None
        theirs, given = admin.site.admin_for(self.model), {self.filter: str(value)}
        more = address(theirs.list_url, project=project, **given)
        if self.is_costly:
            return Table([], [], self.title, more)
        # Two projects may well use one thread id.
        rows = theirs.narrowed([project], given)
        found = list((rows.exclude(pk=row.pk) if theirs is admin else rows)[: PANEL_ROWS + 1])
        return Table.panel(self.title, theirs, request, found, more) if found else None
