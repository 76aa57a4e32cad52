"""Removing erased terms from a text index that was made by a SQLite older than 3.42.

Such an index has no `secure-delete`. FTS5 then only marks a row as deleted, and keeps its terms
until it merges the segment that holds them. In a large index, that may never happen by itself.
"""

import time

from django.db import connection

from feedback.db.sqlite import empty_write_ahead_log
from feedback.db.transactions import atomic_write
from feedback.work.draining import stopping

#: About 400 kB, so that a step keeps other writers waiting for only a moment.
_PAGES_IN_A_STEP = 100
_PAUSE_SECONDS = 0.05


def purge_deleted_terms() -> None:
    """Merge the whole index into one segment, in short transactions."""
    if connection.vendor != "sqlite" or _deletes_securely():
        return
    # By default, two or three new segments would stall the merge before it is complete.
    _command("usermerge", 2)
    pages = -_PAGES_IN_A_STEP  # A negative number starts a full merge, and a positive continues it.
    while _command("merge", pages) and not stopping.is_set():
        pages = _PAGES_IN_A_STEP
        time.sleep(_PAUSE_SECONDS)
    empty_write_ahead_log()


def _deletes_securely() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1 FROM search_index_config WHERE k = 'secure-delete' AND v = 1")
        return cursor.fetchone() is not None


def _command(name: str, value: int) -> bool:
    """Run an FTS5 command. Returns whether it did any work: the command itself is one change."""
    with atomic_write(), connection.cursor() as cursor:
        before: int = connection.connection.total_changes
        cursor.execute(
            "INSERT INTO search_index (search_index, rank) VALUES (%s, %s)", [name, value]
        )
        return bool(connection.connection.total_changes - before > 1)
