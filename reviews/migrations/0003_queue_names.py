import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from feedback.domain.queue_names import queue_key


def fill_keys(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    queues = apps.get_model("reviews", "Queue").objects.using(schema_editor.connection.alias)
    for pk, name in list(queues.values_list("pk", "name")):
        queues.filter(pk=pk).update(key=queue_key(name))


class Migration(migrations.Migration):
    dependencies = [("reviews", "0002_held_answers")]

    operations = [
        migrations.AddField(
            model_name="queue",
            name="key",
            field=models.TextField(default=""),
            preserve_default=False,
        ),
        # Before the foreign keys: PostgreSQL alters no table that has checks of them pending.
        migrations.RunPython(fill_keys, migrations.RunPython.noop),
        migrations.AddField(
            model_name="queue",
            name="resembles",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="reviews.queue",
            ),
        ),
        migrations.AddField(
            model_name="queue",
            name="alias_of",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="aliases",
                to="reviews.queue",
            ),
        ),
        migrations.AddIndex(
            model_name="queue", index=models.Index(fields=["project", "key"], name="queue_key")
        ),
    ]
