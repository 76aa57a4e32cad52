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
            name="Queue",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.TextField()),
                ("policy", feedback.db.fields.DocumentField()),
                ("is_removed", models.BooleanField(default=False)),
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
            name="Request",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("owner", models.CharField(max_length=64)),
                ("title", models.TextField()),
                ("dialect", models.CharField(max_length=32)),
                ("response_schema", feedback.db.fields.DocumentField(default=None)),
                ("options", feedback.db.fields.DocumentField(default=None)),
                ("answers", feedback.db.fields.DocumentField(default=None)),
                ("links", feedback.db.fields.DocumentField(default=list)),
                ("masked", feedback.db.fields.DocumentField(default=list)),
                ("fingerprint", models.TextField()),
                ("priority", models.CharField(max_length=16)),
                ("requested_by", models.TextField(null=True)),
                ("created_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(null=True)),
                ("claimed_by", models.CharField(max_length=64, null=True)),
                ("claimed_until", models.DateTimeField(null=True)),
                ("assigned_to", models.CharField(max_length=64, null=True)),
                ("remind_at", models.DateTimeField(null=True)),
                ("escalate_at", models.DateTimeField(null=True)),
                ("is_escalated", models.BooleanField(default=False)),
                ("interrupt_id", models.TextField(null=True)),
                ("graph_version", models.TextField(null=True)),
                ("carried", feedback.db.fields.DocumentField(default=dict)),
                ("revision", models.PositiveIntegerField(default=1)),
                ("digest", models.CharField(max_length=64)),
                ("state", models.CharField(default="pending", max_length=16)),
                ("closed_at", models.DateTimeField(null=True)),
                ("closed_by", models.CharField(max_length=64, null=True)),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("cancelled", "Cancelled"),
                            ("superseded", "Superseded"),
                            ("withdrawn", "Withdrawn"),
                            ("answered_outside", "Answered Outside"),
                        ],
                        max_length=16,
                        null=True,
                    ),
                ),
                ("reason", models.TextField(null=True)),
                ("actions", feedback.db.fields.DocumentField(default=list)),
                ("has_answer", models.BooleanField(default=False)),
                ("answer", feedback.db.fields.DocumentField(default=None)),
                ("refills", feedback.db.fields.DocumentField(default=list)),
                (
                    "asked_queue",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="reviews.queue",
                    ),
                ),
                (
                    "event",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, to="records.event"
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
                        on_delete=django.db.models.deletion.PROTECT, to="reviews.queue"
                    ),
                ),
                (
                    "supersedes",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="successors",
                        to="reviews.request",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=64)),
                ("actor", models.CharField(max_length=64)),
                ("via", models.CharField(max_length=16)),
                ("verdict", models.CharField(max_length=16)),
                ("actions", feedback.db.fields.DocumentField()),
                ("comment", models.TextField(null=True)),
                ("note", models.TextField(null=True)),
                ("created_at", models.DateTimeField()),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="reviews.request",
                    ),
                ),
            ],
            options={
                "ordering": ("created_at", "id"),
            },
        ),
        migrations.CreateModel(
            name="Resumer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.TextField()),
                ("seen_at", models.DateTimeField()),
                ("graph", models.TextField()),
                (
                    "kind",
                    models.CharField(
                        choices=[("worker", "Worker"), ("runner", "Runner"), ("server", "Server")],
                        max_length=16,
                    ),
                ),
                ("version", models.TextField(null=True)),
                ("accepts_versions", feedback.db.fields.DocumentField(default=list)),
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
            name="Revision",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=64)),
                ("proposal", feedback.db.fields.DocumentField(default=None)),
                ("policy", feedback.db.fields.DocumentField()),
                ("onward", feedback.db.fields.DocumentField(default=list)),
                ("author", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="revisions",
                        to="reviews.request",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Rule",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("queue", "queue rule"), ("auto", "auto rule")], max_length=8
                    ),
                ),
                ("name", models.TextField()),
                ("definition", feedback.db.fields.DocumentField()),
                ("is_removed", models.BooleanField(default=False)),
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
            name="Match",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("basis", models.CharField(max_length=64)),
                ("number", models.PositiveIntegerField()),
                ("verdict", models.CharField(max_length=16)),
                ("effect", models.CharField(max_length=16)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="matches",
                        to="reviews.request",
                    ),
                ),
                (
                    "rule",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="matches",
                        to="reviews.rule",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                ("lease_token", models.BigIntegerField(default=0)),
                ("lease_ends_at", models.DateTimeField(null=True)),
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("graph", models.TextField()),
                ("name", models.TextField()),
                ("holder", models.TextField(null=True)),
                ("owner", models.CharField(max_length=64)),
                ("carried", feedback.db.fields.DocumentField(default=dict)),
                ("paused_at", feedback.db.fields.DocumentField(default=list)),
                ("inspect_at", models.DateTimeField(null=True)),
                ("failed_inspections", models.PositiveIntegerField(default=0)),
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
        ),
        migrations.AddField(
            model_name="request",
            name="thread",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                to="reviews.thread",
            ),
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("state", models.CharField(default="waiting", max_length=16)),
                ("cause", models.TextField(null=True)),
                ("run", models.CharField(max_length=16, null=True)),
                ("tools", feedback.db.fields.DocumentField(default=list)),
                ("result", feedback.db.fields.DocumentField(default=None)),
                ("next_requests", feedback.db.fields.DocumentField(default=list)),
                ("dismissed", models.BooleanField(default=False)),
                ("finished_at", models.DateTimeField(null=True)),
                ("attempted", models.BooleanField(default=False)),
                ("lease_token", models.BigIntegerField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("tries", models.PositiveIntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
                ("last_error", models.TextField(null=True)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="log.project",
                    ),
                ),
                (
                    "request",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, to="reviews.request"
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="reviews.thread",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
            },
        ),
        migrations.AddConstraint(
            model_name="queue",
            constraint=models.UniqueConstraint(
                models.F("project"),
                models.F("name"),
                condition=models.Q(("is_removed", False)),
                name="queue_name",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                models.F("request"),
                models.F("revision"),
                models.F("actor"),
                models.F("verdict"),
                name="one_vote_each",
            ),
        ),
        migrations.AddConstraint(
            model_name="resumer",
            constraint=models.UniqueConstraint(
                models.F("project"), models.F("graph"), models.F("name"), name="resumer_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="revision",
            constraint=models.UniqueConstraint(
                models.F("request"), models.F("number"), name="revision_number"
            ),
        ),
        migrations.AddConstraint(
            model_name="rule",
            constraint=models.UniqueConstraint(
                models.F("project"),
                models.F("kind"),
                models.F("name"),
                condition=models.Q(("is_removed", False)),
                name="rule_name",
            ),
        ),
        migrations.AddConstraint(
            model_name="match",
            constraint=models.UniqueConstraint(
                models.F("rule"), models.F("number"), name="match_number"
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["project", "name"], name="thread_name"),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(
                condition=models.Q(("inspect_at__isnull", False)),
                fields=["project", "graph", "inspect_at"],
                name="thread_to_inspect",
            ),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["project", "state", "position"], name="request_state"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["project", "closed_at"], name="request_closed"),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["thread", "interrupt_id", "position"], name="request_pause"),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.UniqueConstraint(
                models.F("project"), models.F("position"), name="request_position"
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state", "pending")),
                fields=("thread", "interrupt_id"),
                name="one_pending_per_pause",
            ),
        ),
        migrations.AddConstraint(
            model_name="request",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("state", "pending"), ("closed_at", None), ("has_answer", False)),
                    models.Q(
                        models.Q(("state", "pending"), _negated=True), ("closed_at__isnull", False)
                    ),
                    _connector="OR",
                ),
                name="closed_unless_pending",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["state", "project", "position"], name="delivery_state"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["thread", "position"], name="delivery_order"),
        ),
    ]
