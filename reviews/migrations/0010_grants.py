import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0006_try_count"),
        ("log", "0003_job_has_sent"),
        ("records", "0005_only_on_run"),
        ("reviews", "0009_attachments"),
    ]

    operations = [
        migrations.CreateModel(
            name="Grant",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("owner", models.CharField(max_length=64)),
                ("graph_id", models.TextField(null=True)),
                ("thread_id", models.TextField()),
                ("tool", models.TextField()),
                ("args", feedback.db.fields.DocumentField()),
                ("conditions", feedback.db.fields.DocumentField(default=list)),
                ("max_calls", models.PositiveIntegerField(null=True)),
                ("used_calls", models.PositiveIntegerField(default=0)),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField()),
                ("ended_at", models.DateTimeField(null=True)),
                ("ended_by", models.CharField(max_length=64, null=True)),
                (
                    "end",
                    models.CharField(
                        choices=[
                            ("expired", "its time was up"),
                            ("spent", "its calls were used up"),
                            ("revoked", "it was revoked"),
                            ("lost_access", "its giver could no longer decide in this project"),
                            ("not_admitted", "its giver was no longer a reviewer of the queue"),
                            ("not_allowed", "its queue no longer allowed such a grant"),
                            ("erased", "its request was erased"),
                            (
                                "restored",
                                "the desk was restored from a backup that lacked some of its uses",
                            ),
                        ],
                        max_length=16,
                        null=True,
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="records.event",
                    ),
                ),
                (
                    "giver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="access.member",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="log.project",
                    ),
                ),
                (
                    "queue",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="reviews.queue",
                    ),
                ),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, to="reviews.request"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("ended_at", None)),
                        fields=["queue", "thread_id", "expires_at"],
                        name="grant_thread",
                    ),
                    models.Index(
                        condition=models.Q(("ended_at", None)),
                        fields=["project", "expires_at"],
                        name="grant_live",
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("project"), models.F("position"), name="grant_position"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            ("max_calls", None),
                            ("used_calls__lte", models.F("max_calls")),
                            _connector="OR",
                        ),
                        name="grant_not_overspent",
                    ),
                ],
            },
        ),
    ]
