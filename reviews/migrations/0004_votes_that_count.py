from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.utils import timezone

import feedback.db.fields


def recount_open_requests(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """A worker does it, since a vote lapses through an entry in the log."""
    alias = schema_editor.connection.alias
    pending = apps.get_model("reviews", "Request").objects.using(alias).filter(state="pending")
    for project_id in set(pending.values_list("project", flat=True)):
        apps.get_model("log", "Job").objects.using(alias).create(
            project_id=project_id,
            kind="request.recount",
            about=project_id,
            position=0,
            due_at=timezone.now(),
        )


class Migration(migrations.Migration):
    dependencies = [
        ("log", "0002_append_only"),
        ("records", "0001_initial"),
        ("reviews", "0003_queue_names"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="decision",
            name="one_vote_each",
        ),
        migrations.AddField(
            model_name="decision",
            name="lapse",
            field=models.CharField(
                choices=[
                    ("lost_access", "they can no longer decide in this project"),
                    ("not_admitted", "the queue's policy no longer lets them decide this"),
                    ("fewer_needed", "it was given when more approvals were needed"),
                ],
                max_length=16,
                null=True,
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="was_escalated",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="request",
            name="held_links",
            field=feedback.db.fields.DocumentField(default=list),
        ),
        migrations.AddField(
            model_name="request",
            name="shortfall",
            field=models.TextField(null=True),
        ),
        migrations.AddField(
            model_name="revision",
            name="other_policies",
            field=feedback.db.fields.DocumentField(default=dict),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(
                condition=models.Q(("shortfall__isnull", False)),
                fields=["project"],
                name="request_shortfall",
            ),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(
                condition=models.Q(("lapse", None)),
                fields=("request", "revision", "actor", "verdict"),
                name="one_vote_each",
            ),
        ),
        migrations.RunPython(recount_open_requests, migrations.RunPython.noop),
    ]
