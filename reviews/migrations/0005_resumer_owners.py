from django.db import migrations, models

from feedback.db.fields import DocumentField


class Migration(migrations.Migration):
    dependencies = (("reviews", "0004_votes_that_count"),)

    operations = (
        migrations.AddField("resumer", "owners", DocumentField(default=None)),
        migrations.AddIndex(
            "thread", models.Index(fields=["project", "graph", "owner"], name="thread_owner")
        ),
    )
