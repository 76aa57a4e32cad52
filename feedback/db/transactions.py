"""Transactions that behave alike on SQLite and PostgreSQL."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import DatabaseError, close_old_connections, connection, transaction

from feedback.client.errors import Unavailable

logger = logging.getLogger(__name__)

_NO_ROOM = "The database cannot write: its disk may be full. Nothing was stored; try again."
_BROKEN_OFF = (
    "The database broke off this write: its disk may be full, or it has restarted. Nothing was "
    "stored; try again."
)
#: By SQLite's name for the error, or PostgreSQL's SQLSTATE.
_PASSING_REASONS = {
    "SQLITE_FULL": _NO_ROOM,
    "SQLITE_IOERR_WRITE": _NO_ROOM,
    "SQLITE_IOERR_SHMSIZE": _NO_ROOM,
    "53100": _NO_ROOM,
    "25006": "The database is read-only, as in a failover. Nothing was stored; try again.",
    "25P03": "The desk stood still for too long in this write. Nothing was stored; try again.",
}

# SQLite's busy handler sleeps and retries unfairly, so at a few dozen writers some starve.
_sqlite_writer = threading.RLock()


@contextmanager
def atomic_write() -> Iterator[None]:
    """A transaction that writes. It neither locks a project's log nor appends to it."""
    takes_turns = connection.vendor == "sqlite"
    if takes_turns and not _sqlite_writer.acquire(timeout=settings.LOCK_TIMEOUT_SECONDS):
        raise Unavailable("The database is busy. Nothing was stored; try again.")
    try:
        with transaction.atomic(), _unless_broken():
            yield
    except DatabaseError as error:
        if reason := _passing_reason(error.__cause__):
            logger.warning("A write failed: %s", error)
            raise Unavailable(reason) from error
        raise
    finally:
        if takes_turns:
            _sqlite_writer.release()


@contextmanager
def _unless_broken() -> Iterator[None]:
    """A full disk or a lost connection ends the whole transaction, savepoints and all.

    If that error is caught on the way, Django rolls back at the end without a word, and the caller
    would be told that its write was stored.
    """
    try:
        yield
    except transaction.TransactionManagementError:
        if not transaction.get_rollback():
            raise
    if transaction.get_rollback():
        logger.warning("A write was broken off by an error that was caught", stack_info=True)
        raise Unavailable(_BROKEN_OFF)


def _passing_reason(cause: BaseException | None) -> str | None:
    """Explain a failure that would otherwise look like a busy database or a fault in the desk."""
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    return _PASSING_REASONS.get(code or "")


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


def holding_no_connection[Block](blocks: Iterator[Block]) -> Iterator[Block]:
    """Give the connection back between blocks, so that a slow download does not hold it."""
    while True:
        with borrowed_connection():
            block = next(blocks, None)
        if block is None:
            return
        yield block
