from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def mark_what_surely_went(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """These kinds were done only once they had gone. Of the others, that was not recorded."""
    jobs = apps.get_model("log", "Job").objects.using(schema_editor.connection.alias)
    never_skipped = models.Q(kind="webhooks.send") | models.Q(kind__endswith=".test")
    jobs.filter(never_skipped, state="done").update(has_sent=True)


class Migration(migrations.Migration):
    dependencies = [
        ("log", "0002_append_only"),
    ]

    operations = [
        migrations.AddField(
            model_name="job",
            name="has_sent",
            field=models.BooleanField(null=True),
        ),
        migrations.RunPython(mark_what_surely_went, migrations.RunPython.noop),
    ]
