"""Index what was stored before there was an index."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from feedback.search import index


def index_everything(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for project_id in apps.get_model("log.Project").objects.values_list("pk", flat=True):
        for corpus in index.corpora:
            rows = apps.get_model(corpus.model).objects.filter(project=project_id)
            for after, last in index.stretches(rows):
                index.store(corpus, project_id, corpus.read(index.within(rows, after, last)))


class Migration(migrations.Migration):
    dependencies = (
        ("search", "0001_initial"),
        ("records", "0002_event_owner"),
        ("reviews", "0009_attachments"),
    )

    operations = (migrations.RunPython(index_everything),)
