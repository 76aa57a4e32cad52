"""Have the database itself refuse to change the log. Content may be deleted: that is erasure.

SQLite drops a table's triggers when a migration rebuilds it, so such a migration must make them
again.
"""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

REFUSED = [("log_entry", "UPDATE"), ("log_entry", "DELETE"), ("log_content", "UPDATE")]
MESSAGE = "the log is append-only"


def add_triggers(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    if editor.connection.vendor == "sqlite":
        for table, verb in REFUSED:
            editor.execute(
                f"CREATE TRIGGER {table}_no_{verb.lower()} BEFORE {verb} ON {table} "
                f"BEGIN SELECT RAISE(ABORT, '{MESSAGE}'); END"
            )
        return
    editor.execute(
        "CREATE FUNCTION log_refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"RAISE EXCEPTION '{MESSAGE}' USING ERRCODE = 'integrity_constraint_violation'; END $$"
    )
    for table, verb in [*REFUSED, ("log_entry", "TRUNCATE")]:
        editor.execute(
            f"CREATE TRIGGER {table}_no_{verb.lower()} BEFORE {verb} ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION log_refuse_change()"
        )


class Migration(migrations.Migration):
    dependencies = [("log", "0001_initial")]
    operations = [migrations.RunPython(add_triggers)]
