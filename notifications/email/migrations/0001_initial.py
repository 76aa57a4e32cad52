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
            name="Preference",
            fields=[
                (
                    "member",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="access.member",
                    ),
                ),
                (
                    "frequency",
                    models.CharField(
                        choices=[
                            ("at_once", "At once"),
                            ("digest", "As a digest"),
                            ("never", "Never"),
                        ],
                        max_length=16,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("request.filed", "New"),
                            ("request.moved", "New in its queue"),
                            ("request.revised", "Changed since you voted"),
                            ("request.reminded", "Still waiting"),
                            ("request.assigned", "Assigned to you"),
                            ("request.escalated", "Escalated"),
                        ],
                        max_length=32,
                    ),
                ),
                ("position", models.BigIntegerField()),
                (
                    "mail",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="log.job"),
                ),
                (
                    "member",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="access.member",
                    ),
                ),
                (
                    "request",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="reviews.request",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("member"), models.F("position"), name="one_notice_each"
                    )
                ],
            },
        ),
    ]
