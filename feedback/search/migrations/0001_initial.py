"""The texts, and each database's own index of their terms.

SQLite drops a table's triggers when a migration rebuilds it, so such a migration must make them
again.
"""

from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

_ADD = "INSERT INTO search_index (rowid, terms) VALUES (new.id, new.terms);"
_REMOVE = (
    "INSERT INTO search_index (search_index, rowid, terms) VALUES ('delete', old.id, old.terms);"
)
_ON_SQLITE = (
    "CREATE VIRTUAL TABLE search_index USING fts5(terms, content=search_text, content_rowid=id, "
    "tokenize=ascii, detail=none, columnsize=0)",
    f"CREATE TRIGGER search_text_added AFTER INSERT ON search_text BEGIN {_ADD} END",
    f"CREATE TRIGGER search_text_changed AFTER UPDATE ON search_text BEGIN {_REMOVE} {_ADD} END",
    f"CREATE TRIGGER search_text_removed AFTER DELETE ON search_text BEGIN {_REMOVE} END",
)
# Without it, FTS5 only notes that a row is gone, and drops its terms at some later merge.
_SECURE_DELETE = "INSERT INTO search_index (search_index, rank) VALUES ('secure-delete', 1)"
# None of this needs an extension. The cost is there to keep the planner from reading the table.
_ON_POSTGRESQL = (
    "CREATE FUNCTION search_keys(id bigint, terms text) RETURNS bigint[] "
    "LANGUAGE plpgsql IMMUTABLE STRICT COST 200 AS $$ BEGIN "
    "RETURN string_to_array(terms, ' ')::bigint[] || ARRAY["
    "-((id >> 9) * 4), -((id >> 13) * 4 + 1), -((id >> 17) * 4 + 2), -((id >> 21) * 4 + 3)"
    "]; END $$",
    # Every search reads the whole list of pending rows, and the write that fills it merges it.
    "CREATE INDEX search_index ON search_text USING gin (search_keys(id, terms)) "
    "WITH (gin_pending_list_limit = 128)",
    # Statistics would keep samples of text that is later erased.
    "ALTER TABLE search_text ALTER text SET STATISTICS 0, ALTER terms SET STATISTICS 0",
    "ALTER INDEX search_index ALTER COLUMN 1 SET STATISTICS 0",
)


def add_index(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    is_sqlite = editor.connection.vendor == "sqlite"
    for statement in _ON_SQLITE if is_sqlite else _ON_POSTGRESQL:
        editor.execute(statement)
    if is_sqlite and editor.connection.get_database_version() >= (3, 42):
        editor.execute(_SECURE_DELETE)


class Migration(migrations.Migration):
    dependencies = (("log", "0002_append_only"),)

    operations = (
        migrations.CreateModel(
            "Section",
            [
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("project", models.ForeignKey("log.project", models.PROTECT, db_index=False)),
                ("corpus", models.CharField(max_length=16)),
            ],
            options={
                "constraints": [models.UniqueConstraint("project", "corpus", name="section_corpus")]
            },
        ),
        migrations.CreateModel(
            "Text",
            [
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("text", models.TextField()),
                ("terms", models.TextField()),
            ],
        ),
        migrations.RunPython(add_index),
    )
