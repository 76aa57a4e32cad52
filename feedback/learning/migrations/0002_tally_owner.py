from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("learning", "0001_initial"),)

    operations = (
        migrations.AddField(
            "tally", "owner", models.CharField(max_length=64, default=""), preserve_default=False
        ),
        migrations.AddField("tally", "graph_id", models.TextField(null=True)),
        migrations.AddField("tally", "queue_id", models.UUIDField(null=True)),
    )
