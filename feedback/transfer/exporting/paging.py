from collections.abc import Iterator
from uuid import UUID

from django.db.models import Model, QuerySet

from feedback.log.models import Head

_PAGE = 200


def pages[M: Model](
    rows: QuerySet[M], project_id: UUID, *, newest_first: bool
) -> Iterator[list[M]]:
    """Rows that have a log position, as far as the log reached at the start."""
    end = Head.objects.get(pk=project_id).position
    rows = rows.order_by("-position" if newest_first else "position")
    low, high = 0, end + 1
    while page := list(rows.filter(position__gt=low, position__lt=high)[:_PAGE]):
        yield page
        last = page[-1].serializable_value("position")
        low, high = (low, last) if newest_first else (last, high)
