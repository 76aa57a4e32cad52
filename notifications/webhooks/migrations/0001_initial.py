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
            name="Endpoint",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.TextField()),
                ("origin", models.TextField()),
                ("topics", feedback.db.fields.DocumentField()),
                ("is_enabled", models.BooleanField(default=True)),
                ("is_gone", models.BooleanField(default=False)),
                ("removed_at", models.DateTimeField(null=True)),
                ("sealed_url", models.TextField(null=True)),
                ("sealed_secret", models.TextField(null=True)),
                ("sealed_old_secret", models.TextField(null=True)),
                ("overlap_ends_at", models.DateTimeField(null=True)),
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
                        name="endpoint_name",
                    )
                ],
            },
        ),
    ]
