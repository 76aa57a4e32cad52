"""An insert that may update by an expression, which the ORM lacks. Both databases take it."""

from collections.abc import Sequence
from itertools import batched

from django.db import connections
from django.db.models import Model

_ROWS_PER_STATEMENT = 200


def upsert(rows: Sequence[Model], on_conflict: str) -> None:
    """`on_conflict` follows `DO UPDATE`, and calls the two rows `stored` and `excluded`."""
    database = connections["default"]
    for chunk in batched(rows, _ROWS_PER_STATEMENT):
        meta = chunk[0]._meta
        fields = meta.concrete_fields
        columns = ", ".join(database.ops.quote_name(str(field.column)) for field in fields)
        places = ", ".join([f"({', '.join(['%s'] * len(fields))})"] * len(chunk))
        values = [
            f.get_db_prep_save(getattr(r, f.attname), database) for r in chunk for f in fields
        ]
        with database.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO {meta.db_table} AS stored ({columns}) VALUES {places} "  # noqa: S608
                f"ON CONFLICT (id) DO UPDATE {on_conflict}",
                values,
            )
