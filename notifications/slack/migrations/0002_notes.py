import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("slack", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="digest", name="events", field=models.PositiveIntegerField(default=0)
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
            options={
                "indexes": [
                    models.Index(fields=["project", "place", "placed_at"], name="slack_notes")
                ]
            },
        ),
    ]
