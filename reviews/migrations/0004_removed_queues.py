from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reviews", "0003_thread_name")]

    operations = [
        migrations.RemoveConstraint(model_name="queue", name="queue_name"),
        migrations.AddField(
            model_name="queue", name="is_removed", field=models.BooleanField(default=False)
        ),
        migrations.AddConstraint(
            model_name="queue",
            constraint=models.UniqueConstraint(
                models.F("project"),
                models.F("name"),
                condition=models.Q(("is_removed", False)),
                name="queue_name",
            ),
        ),
    ]
