import django.db.models.deletion
from django.db import migrations, models

import feedback.db.fields


class Migration(migrations.Migration):
    dependencies = [
        ("reviews", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="is_lost_approval",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="delivery",
            name="overridden",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="delivery",
            name="override",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="request",
            name="warnings",
            field=feedback.db.fields.DocumentField(default=list),
        ),
        migrations.AddField(
            model_name="resumer",
            name="protocol",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.AddField(
            model_name="resumer",
            name="warned_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="thread",
            name="held_messages",
            field=feedback.db.fields.DocumentField(default=list),
        ),
        migrations.AddField(
            model_name="thread",
            name="protocol",
            field=models.PositiveSmallIntegerField(default=1),
        ),
        migrations.CreateModel(
            name="Ending",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=feedback.db.fields.new_id, primary_key=True, serialize=False
                    ),
                ),
                ("state", models.CharField(max_length=16)),
                ("cause", models.TextField(null=True)),
                ("lease_token", models.BigIntegerField(null=True)),
                (
                    "request",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="reviews.request"
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to="reviews.thread"
                    ),
                ),
            ],
        ),
    ]
