import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("log", "0002_append_only"),
        ("reviews", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Alerted",
            fields=[
                (
                    "delivery",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="reviews.delivery",
                    ),
                ),
                ("alert_id", models.UUIDField(db_index=True)),
                ("alerted_at", models.DateTimeField(db_index=True)),
                ("times", models.PositiveIntegerField()),
                ("quiet_until", models.DateTimeField()),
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
    ]
