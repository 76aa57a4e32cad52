from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("records", "0004_custom_names"),)

    operations = (
        migrations.AddIndex(
            "event",
            models.Index(
                fields=["project", "target_id"],
                condition=models.Q(target_type="run", thread_id=None),
                name="event_only_on_run",
            ),
        ),
    )
