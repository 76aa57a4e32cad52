"""What only SQLite needs: figures for its query planner, and help in deleting text for good."""

from functools import partial
from itertools import accumulate
from typing import Any

from django.conf import settings
from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Model
from django.db.models.signals import post_migrate

_ROWS, _ROWS_IN_A_PROJECT, _ROWS_WITH_ONE_VALUE = 1_000_000, 100_000, 10

_READERS_PATIENCE_MS = 100


def expect_many(model: type[Model]) -> None:
    """Tell the planner, after each migration, that this table grows without end.

    Left alone, it guesses that a project has ten rows, and reads them all through whichever index
    gives the order. The figures are fixed, since an open connection never sees a later ANALYZE.
    A migration that rebuilds the table drops them.
    """
    table, app = model._meta.db_table, model._meta.app_config
    post_migrate.connect(partial(_describe, table), sender=app, weak=False, dispatch_uid=table)


def _describe(table: str, *, using: str, **_: Any) -> None:
    connection = connections[using]
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE sqlite_schema")  # Makes sqlite_stat1, and later reads it again.
        cursor.execute("DELETE FROM sqlite_stat1 WHERE tbl = %s", [table])
        cursor.execute('SELECT name, "unique" FROM pragma_index_list(%s)', [table])
        for index, is_unique in cursor.fetchall():
            cursor.execute("SELECT name FROM pragma_index_info(%s) ORDER BY seqno", [index])
            figures = _figures([name for (name,) in cursor.fetchall()], is_unique)
            cursor.execute("INSERT INTO sqlite_stat1 VALUES (%s, %s, %s)", [table, index, figures])
        cursor.execute("ANALYZE sqlite_schema")


def _figures(columns: list[str], is_unique: bool) -> str:
    """The rows in all, and then those that match each further column."""
    rows = [_ROWS_IN_A_PROJECT if c == "project_id" else _ROWS_WITH_ONE_VALUE for c in columns]
    if is_unique:
        rows[-1] = 1
    return " ".join(map(str, [_ROWS, *accumulate(rows, min)]))


def overwrite_what_is_deleted(connection: BaseDatabaseWrapper, **_: object) -> None:
    """Always, because any update can leave a copy of a row in a free page."""
    if connection.vendor == "sqlite":
        connection.connection.execute("PRAGMA secure_delete=ON")


def empty_write_ahead_log() -> bool:
    if connection.vendor != "sqlite":
        return True
    # Writers wait for as long as this waits for readers.
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA busy_timeout={_READERS_PATIENCE_MS}")
        try:
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return not cursor.fetchone()[0]
        finally:
            cursor.execute(f"PRAGMA busy_timeout={round(settings.LOCK_TIMEOUT_SECONDS * 1000)}")
