"""The categories and sources that a project has made up for itself."""

from uuid import UUID

from django.db import connection

from feedback.client.search_text import folded
from feedback.db.statements import ID
from feedback.records.models import BUILT_IN_NAMES

MOST_NAMES = 1000


def custom_names(project_id: UUID, column: str) -> list[str]:
    """Steps through the column's partial index from one name to the next, reading no event."""
    # A partial index is used only if the query repeats its condition, with no parameter.
    built_in = ", ".join(f"'{name}'" for name in BUILT_IN_NAMES[column])
    least = (
        f"SELECT MIN({column}) FROM records_event "  # noqa: S608
        f"WHERE project_id = %s AND NOT ({column} IN ({built_in}))"
    )
    project = ID.get_db_prep_value(project_id, connection)
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE names(name) AS (SELECT ({least}) UNION ALL "  # noqa: S608
            f"SELECT ({least} AND {column} > name) FROM names WHERE name IS NOT NULL) "
            "SELECT name FROM names WHERE name IS NOT NULL LIMIT %s",
            [project, project, MOST_NAMES],
        )
        return [name for (name,) in cursor.fetchall()]


def names_to_offer(project_id: UUID, column: str) -> list[str]:
    """For any member's menu. What a queue hides from one is a request, which has built-in names."""
    return [n for n in custom_names(project_id, column) if n != "erased" and n.isprintable()]


def spellings_of(name: str, project_id: UUID, column: str) -> set[str]:
    wanted = folded(name)
    return {name, wanted, *(n for n in custom_names(project_id, column) if folded(n) == wanted)}
