import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("log", "0002_append_only"),
        ("reviews", "0008_draft_decisions"),
    ]

    operations = [
        migrations.AddField(
            model_name="request",
            name="attachments",
            field=feedback.db.fields.DocumentField(default=list),
        ),
        migrations.CreateModel(
            name="File",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("sha256", models.CharField(max_length=64)),
                ("content", models.BinaryField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="log.project"
                    ),
                ),
                ("requests", models.ManyToManyField(related_name="files", to="reviews.request")),
            ],
        ),
    ]
