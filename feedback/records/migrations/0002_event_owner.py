from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("records", "0001_initial"),)

    operations = (
        migrations.AddField(
            "event", "owner", models.CharField(max_length=64, default=""), preserve_default=False
        ),
        migrations.AddField("event", "queue_id", models.UUIDField(null=True)),
        migrations.AddField("event", "cited_run_id", models.TextField(null=True)),
        migrations.AddIndex(
            "event",
            models.Index(
                fields=["project", "cited_run_id", "position"],
                condition=models.Q(cited_run_id__isnull=False),
                name="event_cited_run_id",
            ),
        ),
    )
