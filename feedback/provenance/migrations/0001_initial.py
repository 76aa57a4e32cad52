import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("log", "0001_initial"),
        ("records", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="records.event",
                    ),
                ),
                ("messages", feedback.db.fields.DocumentField()),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("run_id", models.TextField(null=True)),
                ("graph_id", models.TextField(null=True)),
                ("thread_id", models.TextField(null=True)),
                ("continuation_of", models.TextField(null=True)),
                ("status", models.TextField(default="running")),
                ("started_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("received_at", models.DateTimeField()),
                ("is_cut", models.BooleanField(default=False)),
                ("is_erased", models.BooleanField(default=False)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="log.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Record",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("kind", models.TextField()),
                ("record_id", models.TextField()),
                ("occurred_at", models.DateTimeField()),
                ("body", feedback.db.fields.DocumentField()),
                (
                    "run",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="records",
                        to="provenance.run",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "thread_id", "started_at"], name="run_thread"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "continuation_of"], name="run_continuation"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["project", "received_at"], name="run_received"),
        ),
        migrations.AddConstraint(
            model_name="record",
            constraint=models.UniqueConstraint(
                models.F("run"), models.F("record_id"), name="record_once"
            ),
        ),
    ]
