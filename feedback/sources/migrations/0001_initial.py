import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("log", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("signal_id", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="Source",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.TextField()),
                ("defaults", feedback.db.fields.DocumentField(default=dict)),
                ("removed_at", models.DateTimeField(null=True)),
                ("sealed_secret", models.TextField(null=True)),
                ("sealed_old_secret", models.TextField(null=True)),
                ("overlap_ends_at", models.DateTimeField(null=True)),
                ("recorded_at", models.DateTimeField(null=True)),
                ("refused_at", models.DateTimeField(null=True)),
                ("refusal", models.TextField(null=True)),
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
                "constraints": [
                    models.UniqueConstraint(
                        models.F("project"),
                        models.F("name"),
                        condition=models.Q(("removed_at", None)),
                        name="source_name",
                    )
                ],
            },
        ),
    ]
