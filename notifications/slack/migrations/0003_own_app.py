import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("slack", "0002_notes"),
    ]

    operations = [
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
    ]
