"""Transactions that behave alike on SQLite and PostgreSQL."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import close_old_connections, connection, transaction

from feedback.client.errors import Unavailable

# SQLite's busy handler sleeps and retries unfairly, so at a few dozen writers some starve.
_sqlite_writer = threading.RLock()


@contextmanager
def atomic_write() -> Iterator[None]:
    """A transaction that writes. It neither locks a project's log nor appends to it."""
    takes_turns = connection.vendor == "sqlite"
    if takes_turns and not _sqlite_writer.acquire(timeout=settings.LOCK_TIMEOUT_SECONDS):
        raise Unavailable("The database is busy. Nothing was stored; try again.")
    try:
        with transaction.atomic():
            yield
    finally:
        if takes_turns:
            _sqlite_writer.release()


@contextmanager
def snapshot() -> Iterator[None]:
    """A transaction that reads one moment of the database and holds up no writer."""
    if connection.in_atomic_block:
        yield
    elif connection.vendor == "sqlite":
        with _deferred_begin(connection), transaction.atomic():
            yield
    else:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield


@contextmanager
def _deferred_begin(sqlite: Any) -> Iterator[None]:
    sqlite.ensure_connection()
    usual, sqlite.transaction_mode = sqlite.transaction_mode, "DEFERRED"
    try:
        yield
    finally:
        sqlite.transaction_mode = usual


@contextmanager
def borrowed_connection() -> Iterator[None]:
    """For work outside a web request: afterwards the connection goes back to its pool."""
    try:
        yield
    finally:
        if not connection.in_atomic_block:
            close_old_connections()
