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
            name="Generation",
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
                ("shown", models.PositiveIntegerField(default=0)),
                ("building", models.PositiveIntegerField(null=True)),
                ("position", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Checkpoint",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("name", models.TextField()),
                ("generation", models.PositiveIntegerField(default=0)),
                ("position", models.BigIntegerField(default=0)),
                ("shown", models.PositiveIntegerField(null=True)),
                ("error", models.TextField(null=True)),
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
            name="Definition",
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
                        choices=[
                            ("signal_rule", "signal rule"),
                            ("signal_action", "custom action"),
                            ("artifact_type", "artifact type"),
                            ("learning_settings", "learning settings"),
                        ],
                        max_length=32,
                    ),
                ),
                ("name", models.TextField()),
                ("version", models.PositiveIntegerField(default=0)),
                ("body", feedback.db.fields.DocumentField()),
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
            name="Pattern",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("position", models.BigIntegerField()),
                ("key", models.UUIDField(null=True)),
                ("rule_id", models.TextField()),
                ("rule_version", models.PositiveIntegerField()),
                ("rule", feedback.db.fields.DocumentField()),
                ("producer", models.TextField(null=True)),
                ("task_type", models.TextField(null=True)),
                ("partition_key", models.TextField(null=True)),
                ("evidence", feedback.db.fields.DocumentField()),
                ("crossed_at", models.DateTimeField()),
                ("detected_at", models.DateTimeField()),
                ("cooled_at", models.DateTimeField(null=True)),
                (
                    "cause",
                    models.CharField(
                        choices=[
                            ("window_emptied", "Window Emptied"),
                            ("rule_changed", "Rule Changed"),
                            ("erased", "Erased"),
                        ],
                        max_length=16,
                        null=True,
                    ),
                ),
                ("emptied_at", models.DateTimeField(null=True)),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="patterns",
                        to="records.event",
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
            ],
        ),
        migrations.CreateModel(
            name="Signal",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("request_id", models.UUIDField(null=True)),
                ("position", models.BigIntegerField()),
                ("action", models.TextField()),
                ("artifact_type", models.TextField()),
                ("artifact_id", models.TextField()),
                ("artifact_version", feedback.db.fields.DocumentField()),
                ("producer", models.TextField()),
                ("task_type", models.TextField()),
                ("kind_id", models.UUIDField()),
                ("payload", feedback.db.fields.DocumentField(default=dict)),
                ("partition_key", models.TextField()),
                ("reacted_by", models.TextField(null=True)),
                ("channel", models.TextField(null=True)),
                ("latency_ms", models.BigIntegerField(null=True)),
                ("correction_of", models.UUIDField(null=True)),
                ("correlates_with", models.TextField(null=True)),
                ("occurred_at", models.DateTimeField()),
                ("created_at", models.DateTimeField()),
                ("explicitness", models.CharField(max_length=16)),
                ("polarity", models.CharField(max_length=16)),
                ("inference", models.CharField(max_length=16)),
                ("rule_id", models.TextField(null=True)),
                ("rule_version", models.PositiveIntegerField(default=0)),
                ("is_automatic", models.BooleanField(default=False)),
                ("edit_labels", feedback.db.fields.DocumentField(default=list)),
                ("edit_figures", feedback.db.fields.DocumentField(default=dict)),
                ("removed_phrases", feedback.db.fields.DocumentField(default=list)),
                ("watched_phrases", feedback.db.fields.DocumentField(default=list)),
                ("retracted_by", models.UUIDField(null=True)),
                ("is_erased", models.BooleanField(default=False)),
                ("is_counted", models.BooleanField(default=True)),
                (
                    "event",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="signals",
                        to="records.event",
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
            ],
        ),
        migrations.CreateModel(
            name="Example",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("generation", models.PositiveIntegerField()),
                ("producer", models.TextField()),
                ("task_type", models.TextField()),
                ("occurred_at", models.DateTimeField()),
                ("position", models.BigIntegerField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="log.project",
                    ),
                ),
                (
                    "signal",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="learning.signal",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="State",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("generation", models.PositiveIntegerField()),
                ("key", models.TextField()),
                ("state", feedback.db.fields.DocumentField()),
                (
                    "checkpoint",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="learning.checkpoint",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("generation", models.PositiveIntegerField()),
                ("measure", models.CharField(max_length=16)),
                ("producer", models.TextField()),
                ("task_type", models.TextField()),
                ("day", models.DateField(null=True)),
                ("name", models.TextField()),
                ("detail", models.TextField()),
                ("count", models.BigIntegerField()),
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
                "verbose_name_plural": "tallies",
            },
        ),
        migrations.AddConstraint(
            model_name="checkpoint",
            constraint=models.UniqueConstraint(
                models.F("project"), models.F("name"), name="checkpoint_name"
            ),
        ),
        migrations.AddConstraint(
            model_name="definition",
            constraint=models.UniqueConstraint(
                models.F("project"), models.F("kind"), models.F("name"), name="definition_name"
            ),
        ),
        migrations.AddIndex(
            model_name="pattern",
            index=models.Index(fields=["key", "emptied_at"], name="pattern_key"),
        ),
        migrations.AddIndex(
            model_name="pattern",
            index=models.Index(fields=["project", "cooled_at"], name="pattern_cooled"),
        ),
        migrations.AddConstraint(
            model_name="pattern",
            constraint=models.UniqueConstraint(
                models.F("project"), models.F("position"), name="pattern_position"
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                fields=["project", "partition_key", "position"], name="signal_partition"
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                fields=["project", "artifact_id", "position"], name="signal_artifact"
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                fields=["project", "producer", "task_type", "position"], name="signal_task"
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                condition=models.Q(("is_counted", True)),
                fields=["kind_id", "occurred_at"],
                name="signal_kind",
            ),
        ),
        migrations.AddIndex(
            model_name="signal",
            index=models.Index(
                condition=models.Q(("is_counted", True)),
                fields=["kind_id", "partition_key", "occurred_at"],
                name="signal_kind_in_partition",
            ),
        ),
        migrations.AddConstraint(
            model_name="signal",
            constraint=models.UniqueConstraint(
                models.F("project"), models.F("position"), name="signal_position"
            ),
        ),
        migrations.AddIndex(
            model_name="example",
            index=models.Index(
                fields=["project", "generation", "producer", "task_type", "occurred_at"],
                name="example_task",
            ),
        ),
        migrations.AddIndex(
            model_name="example",
            index=models.Index(
                fields=["project", "generation", "occurred_at"], name="example_time"
            ),
        ),
        migrations.AddConstraint(
            model_name="state",
            constraint=models.UniqueConstraint(
                models.F("checkpoint"), models.F("generation"), models.F("key"), name="state_key"
            ),
        ),
        migrations.AddIndex(
            model_name="tally",
            index=models.Index(
                fields=["project", "generation", "measure", "producer", "task_type"],
                name="tally_task",
            ),
        ),
    ]
