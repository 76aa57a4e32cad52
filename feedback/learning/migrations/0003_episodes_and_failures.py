import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields

_DO_NOTHING, _PROTECT = django.db.models.deletion.DO_NOTHING, django.db.models.deletion.PROTECT
_COUNTED = models.Q(is_counted=True)


class Migration(migrations.Migration):
    dependencies = (("learning", "0002_tally_owner"), ("records", "0002_event_owner"))

    operations = (
        migrations.CreateModel(
            "Episode",
            [
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("project", models.ForeignKey("log.project", _PROTECT, db_index=False)),
                (
                    "rule",
                    models.ForeignKey(
                        "learning.definition", _DO_NOTHING, related_name="+", db_constraint=False
                    ),
                ),
                ("key", models.UUIDField()),
                ("first_at", models.DateTimeField()),
                ("last_at", models.DateTimeField()),
                ("met_at", models.DateTimeField()),
                ("evidence", feedback.db.fields.DocumentField()),
                (
                    "pattern",
                    models.OneToOneField(
                        "learning.pattern", _DO_NOTHING, null=True, db_constraint=False
                    ),
                ),
            ],
            {"indexes": [models.Index(fields=["key", "last_at"], name="episode_key")]},
        ),
        migrations.CreateModel(
            "Failure",
            [
                (
                    "event",
                    models.OneToOneField(
                        "records.event",
                        _DO_NOTHING,
                        primary_key=True,
                        serialize=False,
                        related_name="+",
                        db_constraint=False,
                    ),
                ),
                ("project", models.ForeignKey("log.project", _PROTECT, db_index=False)),
                ("position", models.BigIntegerField()),
                ("producer", models.TextField()),
                ("task_type", models.TextField()),
                ("occurred_at", models.DateTimeField()),
            ],
            {
                "indexes": [
                    models.Index(fields=["project", "position"], name="failure_position"),
                    models.Index(
                        fields=["project", "occurred_at", "producer", "task_type"],
                        name="failure_time",
                    ),
                ]
            },
        ),
        migrations.AddField(
            "example",
            "artifact",
            models.UUIDField(default=feedback.db.fields.new_id),
            preserve_default=False,
        ),
        migrations.AddField(
            "example", "version", models.TextField(default=""), preserve_default=False
        ),
        migrations.AddField(
            "example",
            "verdict",
            models.CharField(max_length=8, default="good"),
            preserve_default=False,
        ),
        migrations.AddIndex(
            "example", models.Index(fields=["artifact", "generation"], name="example_artifact")
        ),
        migrations.AlterField(
            "pattern",
            "cause",
            models.CharField(
                choices=[
                    ("window_emptied", "Window Emptied"),
                    ("below_threshold", "Below Threshold"),
                    ("merged", "Merged"),
                    ("rule_changed", "Rule Changed"),
                    ("erased", "Erased"),
                ],
                max_length=16,
                null=True,
            ),
        ),
        migrations.RemoveIndex("pattern", "pattern_key"),
        migrations.RemoveIndex("signal", "signal_kind"),
        migrations.RemoveIndex("signal", "signal_kind_in_partition"),
        migrations.AddIndex(
            "signal",
            models.Index(
                fields=["kind_id", "polarity", "occurred_at"],
                condition=_COUNTED,
                name="signal_kind",
            ),
        ),
        migrations.AddIndex(
            "signal",
            models.Index(
                fields=["kind_id", "partition_key", "polarity", "occurred_at"],
                condition=_COUNTED,
                name="signal_kind_in_partition",
            ),
        ),
        migrations.AddIndex(
            "signal",
            models.Index(
                fields=["project", "correction_of", "position"],
                condition=models.Q(correction_of__isnull=False),
                name="signal_correction",
            ),
        ),
        migrations.AddIndex(
            "signal",
            models.Index(
                fields=["project", "retracted_by"],
                condition=models.Q(retracted_by__isnull=False),
                name="signal_retraction",
            ),
        ),
    )
