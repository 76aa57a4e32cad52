"""Copying a stopped desk's SQLite database into the PostgreSQL database of the settings."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import psycopg
from django.apps import apps
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DataError, IntegrityError, connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import DurationField, Model

from feedback.client.errors import Conflict, Misconfigured
from feedback.log.models import Project
from feedback.log.verify import Tampered, check_no_project_is_missing, verify
from feedback.site.storage import files

#: `migrate` fills these. They are replaced, because other rows refer to the source's ids.
_MADE_BY_MIGRATE = ("auth_permission", "django_content_type")


@dataclass(frozen=True)
class Moved:
    rows: dict[str, int]
    heads: list[str]


def move(file: Path) -> Moved:
    """Either every row arrives and every log verifies, or the target stays empty."""
    if connection.vendor != "postgresql":
        raise Misconfigured("Set FEEDBACK_DATABASE_URL to the PostgreSQL database to move to.")
    with _stopped_desk(file) as source:
        _check_up_to_date(source, file)
        _check_target_is_ours()
        _check_target_is_empty()
        call_command("migrate", verbosity=0, skip_checks=True)
        with transaction.atomic():
            _take_target()
            rows = {_table(model): _copy(model, source) for model in _models()}
            _settle()
            _verify_logs()
        return Moved(rows, files.heads_of(source))


@contextmanager
def _stopped_desk(file: Path) -> Iterator[sqlite3.Connection]:
    if not files.has_data(file):
        raise Misconfigured(f"There is no desk at {file}. Name its database with --from.")
    try:
        with files.no_desk_on(file.parent), files.alone_with(file) as source:
            yield source
    except sqlite3.Error as error:
        raise Misconfigured(f"{file} cannot be read: {error}.") from None


def _models() -> list[type[Model]]:
    models = apps.get_models(include_auto_created=True)
    return [model for model in models if model._meta.managed and not model._meta.proxy]


def _table(model: type[Model]) -> str:
    return model._meta.db_table


def _check_up_to_date(source: sqlite3.Connection, file: Path) -> None:
    applied, known = files.migrations_of(source, file), files.known_migrations()
    if applied - known:
        raise Misconfigured(f"{file} was made by a newer Feedback Desk. Upgrade first.")
    if known - applied:
        raise Misconfigured(
            f"The schema of {file} is out of date. "
            f"Run `FEEDBACK_DATABASE_URL=sqlite:///{file} feedback-desk migrate` first."
        )


def _check_target_is_ours() -> None:
    if (
        strange := set(MigrationRecorder(connection).applied_migrations())
        - files.known_migrations()
    ):
        raise Conflict(
            f"The target belongs to another program or version: it has the migration "
            f"{'.'.join(min(strange))}. Make a new database."
        )


def _check_target_is_empty() -> None:
    tables = set(connection.introspection.table_names()).difference(_MADE_BY_MIGRATE)
    for model in _models():
        if _table(model) in tables and model._base_manager.exists():
            raise Conflict(
                f"The target is not empty: {_table(model)} has rows. Make a new database, and "
                "start nothing on it before the move."
            )


def _take_target() -> None:
    _run("SET LOCAL idle_in_transaction_session_timeout = 0", "SET LOCAL statement_timeout = 0")
    _run(f"LOCK TABLE {_quoted([*map(_table, _models())])} IN EXCLUSIVE MODE")
    _check_target_is_empty()
    _run(*(f"DELETE FROM {table}" for table in _MADE_BY_MIGRATE))  # noqa: S608


def _copy(model: type[Model], source: sqlite3.Connection) -> int:
    """Values go as SQLite stored them, so no document is parsed and written again."""
    fields = [field for field in model._meta.local_concrete_fields if not field.generated]
    table, columns = _quoted([_table(model)]), _quoted([str(field.column) for field in fields])
    durations = [index for index, field in enumerate(fields) if isinstance(field, DurationField)]
    rows, count = source.execute(f"SELECT {columns} FROM {table}"), 0  # noqa: S608
    try:
        with (
            connection.cursor() as cursor,
            cursor.copy(f"COPY {table} ({columns}) FROM STDIN") as to,
        ):
            for row in rows:
                count += 1
                to.write_row(_with_durations(row, durations) if durations else row)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise _refusal(f"a row of {_table(model)}", error) from None
    return count


def _with_durations(row: Sequence[Any], places: Sequence[int]) -> list[Any]:
    """SQLite keeps a duration as microseconds, which PostgreSQL would read as seconds."""
    return [
        timedelta(microseconds=value) if index in places and value is not None else value
        for index, value in enumerate(row)
    ]


def _settle() -> None:
    try:
        connection.check_constraints()
    except (DataError, IntegrityError) as error:
        raise _refusal("a reference", error) from None
    _run(*connection.ops.sequence_reset_sql(no_style(), _models()))
    _run(f"ANALYZE {_quoted([*map(_table, _models())])}")


def _verify_logs() -> None:
    try:
        check_no_project_is_missing()
        for project in Project.objects.all():
            verify(project)
    except Tampered as error:
        raise Conflict(
            f"The copy does not verify: {error}. Nothing was moved. Run `verifylog` on the source."
        ) from None


def _refusal(what: str, error: Exception) -> Conflict:
    return Conflict(f"PostgreSQL refused {what}, so nothing was moved: {error}")


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(map(connection.ops.quote_name, names))


def _run(*statements: str) -> None:
    with connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
