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
            name="Retention",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("expire_after", models.FloatField(null=True)),
                ("erase_after", models.FloatField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="log.project"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("status", models.CharField(default="received", max_length=16)),
                ("resolution", feedback.db.fields.DocumentField(default=None)),
                ("is_request", models.BooleanField(default=False)),
                ("source", models.TextField()),
                ("category", models.TextField()),
                ("target_type", models.TextField()),
                ("target_id", models.TextField()),
                ("target_metadata", feedback.db.fields.DocumentField(default=dict)),
                ("payload", feedback.db.fields.DocumentField(default=dict)),
                ("metadata", feedback.db.fields.DocumentField(default=dict)),
                ("feedback_type", models.TextField(null=True)),
                ("subject_id", models.TextField(null=True)),
                ("correlation_id", models.TextField()),
                ("provenance", feedback.db.fields.DocumentField(default=None)),
                ("idempotency_key", models.TextField(null=True)),
                ("body_digest", models.CharField(max_length=64, null=True)),
                ("application_id", models.TextField(null=True)),
                ("tenant_id", models.TextField(null=True)),
                ("graph_id", models.TextField(null=True)),
                ("thread_id", models.TextField(null=True)),
                ("run_id", models.TextField(null=True)),
                ("checkpoint_id", models.TextField(null=True)),
                ("node_id", models.TextField(null=True)),
                ("task_id", models.TextField(null=True)),
                ("message_id", models.TextField(null=True)),
                ("tool_call_id", models.TextField(null=True)),
                ("generation_id", models.TextField(null=True)),
                ("interrupt_id", models.TextField(null=True)),
                ("context_metadata", feedback.db.fields.DocumentField(default=None)),
                ("occurred_at", models.DateTimeField()),
                ("created_at", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("erased_at", models.DateTimeField(null=True)),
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
                    models.Index(fields=["project", "status", "position"], name="event_status"),
                    models.Index(fields=["project", "target_id", "position"], name="event_target"),
                    models.Index(
                        fields=["project", "correlation_id", "position"], name="event_correlation"
                    ),
                    models.Index(
                        condition=models.Q(("erased_at", None)),
                        fields=["project", "status", "updated_at"],
                        name="event_retained",
                    ),
                    models.Index(
                        condition=models.Q(("thread_id__isnull", False)),
                        fields=["project", "thread_id", "position"],
                        name="event_thread_id",
                    ),
                    models.Index(
                        condition=models.Q(("run_id__isnull", False)),
                        fields=["project", "run_id", "position"],
                        name="event_run_id",
                    ),
                    models.Index(
                        condition=models.Q(("subject_id__isnull", False)),
                        fields=["project", "subject_id", "position"],
                        name="event_subject_id",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("project"), models.F("position"), name="event_position"
                    ),
                    models.UniqueConstraint(
                        condition=models.Q(("idempotency_key__isnull", False)),
                        fields=("project", "idempotency_key"),
                        name="event_idempotency_key",
                    ),
                ],
            },
        ),
    ]
