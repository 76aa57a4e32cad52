"""Checks of the database, over a connection that cannot write."""

from collections.abc import Iterator
from importlib import import_module

from django.conf import settings
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from feedback.domain.findings import Finding, fault, ok, warning
from feedback.site.storage import files

_TRIGGERS = {
    "sqlite": "SELECT name FROM sqlite_schema WHERE type = 'trigger'",
    "postgresql": (
        "SELECT tgname FROM pg_trigger "
        "WHERE tgenabled IN ('O', 'A') AND pg_table_is_visible(tgrelid)"
    ),
}


def usable() -> Iterator[Finding]:
    file = connection.settings_dict.get("FILE")
    if file is not None and not files.has_data(file):
        cure = "A first start makes it. If there should be one, check FEEDBACK_DATA_DIR."
        yield warning(f"There is no database at {file} yet.", cure)
        return
    try:
        version = ".".join(map(str, connection.get_database_version()))
        executor = MigrationExecutor(connection)
    except Error as error:
        cure = "Start the server, or correct FEEDBACK_DATABASE_URL."
        yield fault(f"It cannot be used: {error}", "Restore a backup." if file else cure)
        return
    yield _schema(executor, f"{connection.display_name} {version}")


def _schema(executor: MigrationExecutor, name: str) -> Finding:
    if strange := set(executor.loader.applied_migrations) - files.known_migrations():
        return fault(
            f"It has the migration {'.'.join(min(strange))}, which this version does not know.",
            "Install the version that last ran on it, or restore a backup from before the upgrade.",
        )
    if plan := executor.migration_plan(executor.loader.graph.leaf_nodes()):
        said = f"The schema is out of date, by {len(plan)} of its migrations."
        if settings.BROKER_URL:
            return fault(said, "Make a backup, and run `feedback-desk migrate`.")
        return warning(said, "Make a backup. The next start brings it up to date.")
    return ok(f"{name}, with the schema up to date.")


def triggers() -> Iterator[Finding]:
    refused = [*import_module("feedback.log.migrations.0002_append_only").REFUSED]
    if connection.vendor == "postgresql":
        refused.append(("log_entry", "TRUNCATE"))
    with connection.cursor() as cursor:
        cursor.execute(_TRIGGERS[connection.vendor])
        present = {name for (name,) in cursor.fetchall()}
    if missing := sorted({f"{table}_no_{verb.lower()}" for table, verb in refused} - present):
        yield fault(
            f"The log can be altered, as these are missing or disabled: {', '.join(missing)}.",
            "Run `verifylog` with a head that you kept. Then make them again, as "
            "feedback/log/migrations/0002_append_only.py does.",
        )
    else:
        yield ok("The database refuses to change the log.")
