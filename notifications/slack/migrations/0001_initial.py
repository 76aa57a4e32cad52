import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
        ("log", "0001_initial"),
        ("reviews", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LinkAttempt",
            fields=[
                (
                    "member",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="access.member",
                    ),
                ),
                ("code_hash", models.CharField(max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                ("slack_id", models.CharField(default="", max_length=32)),
                ("slack_name", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="OwnApp",
            fields=[
                (
                    "project",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="log.project",
                    ),
                ),
                ("sealed_secrets", models.TextField()),
                ("channel", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Pace",
            fields=[
                ("place", models.TextField(primary_key=True, serialize=False)),
                ("spent_until", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Digest",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("place", models.TextField()),
                ("placed_at", models.DateTimeField()),
                ("channel", models.TextField(default="")),
                ("ts", models.TextField(default="")),
                ("shown", models.CharField(default="", max_length=64)),
                ("is_gone", models.BooleanField(default=False)),
                ("events", models.PositiveIntegerField(default=0)),
                ("is_due", models.BooleanField(default=False)),
                ("alerts", feedback.db.fields.DocumentField(default=list)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="log.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Card",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("place", models.TextField()),
                ("placed_at", models.DateTimeField()),
                ("channel", models.TextField(default="")),
                ("ts", models.TextField(default="")),
                ("shown", models.CharField(default="", max_length=64)),
                ("is_gone", models.BooleanField(default=False)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="log.project",
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="reviews.request",
                    ),
                ),
                (
                    "digest",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cards",
                        to="slack.digest",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Note",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("place", models.TextField()),
                ("placed_at", models.DateTimeField()),
                ("is_gathered", models.BooleanField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="log.project",
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="digest",
            index=models.Index(fields=["project", "place", "placed_at"], name="slack_digests"),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(fields=["project", "place", "placed_at"], name="slack_cards"),
        ),
        migrations.AddIndex(
            model_name="card",
            index=models.Index(fields=["ts"], name="slack_card_ts"),
        ),
        migrations.AddConstraint(
            model_name="card",
            constraint=models.UniqueConstraint(
                condition=models.Q(("place", ""), _negated=True),
                fields=("request", "place"),
                name="one_card_a_place",
            ),
        ),
        migrations.AddIndex(
            model_name="note",
            index=models.Index(fields=["project", "place", "placed_at"], name="slack_notes"),
        ),
    ]
