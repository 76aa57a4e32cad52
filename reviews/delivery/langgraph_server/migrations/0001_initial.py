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
            name="Listing",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("graph", models.TextField()),
                ("thread_id", models.TextField()),
                ("updated_at", models.TextField()),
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
                        models.F("graph"),
                        models.F("thread_id"),
                        name="listing_thread",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Server",
            fields=[
                ("lease_token", models.BigIntegerField(default=0)),
                ("lease_ends_at", models.DateTimeField(null=True)),
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.TextField()),
                ("url", models.TextField()),
                ("has_key", models.BooleanField()),
                ("removed_at", models.DateTimeField(null=True)),
                ("sealed_key", models.TextField(null=True)),
                ("scan_at", models.DateTimeField(null=True)),
                ("scanned_at", models.DateTimeField(null=True)),
                ("problem", models.TextField(null=True)),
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
                        name="server_name",
                    )
                ],
            },
        ),
    ]
