import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
        ("log", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ErasedRow",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="Upload",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.TextField()),
                ("size", models.PositiveBigIntegerField()),
                ("options", feedback.db.fields.DocumentField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("checking", "Checking"),
                            ("asking", "Asking"),
                            ("checked", "Checked"),
                            ("importing", "Importing"),
                            ("imported", "Imported"),
                            ("failed", "Failed"),
                            ("discarded", "Discarded"),
                        ],
                        default="checking",
                        max_length=16,
                    ),
                ),
                ("job_id", models.UUIDField(null=True)),
                ("description", models.TextField(default="")),
                ("cause", models.TextField(default="")),
                ("asks_for", models.TextField(default="")),
                ("rows", models.PositiveIntegerField(null=True)),
                ("tally", feedback.db.fields.DocumentField(default=dict)),
                ("bad_rows", feedback.db.fields.DocumentField(default=list)),
                ("preview", feedback.db.fields.DocumentField(default=list)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("updated_at", models.DateTimeField()),
                (
                    "member",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="access.member",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="log.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Piece",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("sealed", models.TextField()),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="pieces",
                        to="transfer.upload",
                    ),
                ),
            ],
        ),
    ]
