from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.utils.crypto import salted_hmac


def keep_the_digests_of_imported_rows(apps: Any, schema_editor: Any) -> None:
    """They were salted with this value, which was worked out from the secret key each time."""
    database = schema_editor.connection.alias
    for pk in apps.get_model("log", "Project").objects.using(database).values_list("pk", flat=True):
        value = salted_hmac("feedback.import", pk.bytes, algorithm="sha256").hexdigest()
        apps.get_model("records", "Salt").objects.using(database).create(project_id=pk, value=value)


class Migration(migrations.Migration):
    dependencies = (
        ("log", "0002_append_only"),
        ("records", "0002_event_owner"),
    )

    operations = (
        migrations.CreateModel(
            name="Salt",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        serialize=False,
                        to="log.project",
                    ),
                ),
                ("value", models.CharField(max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Tombstone",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("erased_at", models.DateTimeField()),
                ("event_id", models.UUIDField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="log.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SubjectLink",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("subject_id", models.TextField()),
                ("thread_id", models.TextField(null=True)),
                ("run_id", models.TextField(null=True)),
                ("seen_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="log.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "subject_id"], name="link_subject_id"),
                    models.Index(fields=["project", "thread_id"], name="link_thread_id"),
                    models.Index(fields=["project", "run_id"], name="link_run_id"),
                    models.Index(fields=["project", "seen_at"], name="link_seen_at"),
                ],
            },
        ),
        migrations.RunPython(keep_the_digests_of_imported_rows, migrations.RunPython.noop),
    )
