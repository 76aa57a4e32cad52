"""Move each member's Slack id to a table that has room for any chat. No entry changes."""

from typing import Any
from uuid import uuid5

import django.db.models.deletion
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def copy_slack_ids(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    alias = schema_editor.connection.alias
    members: Any = apps.get_model("access", "Member").objects.using(alias)
    account = apps.get_model("access", "ChatAccount")
    account.objects.using(alias).bulk_create(
        account(
            id=uuid5(member.id, "slack"),
            project_id=member.project_id,
            member_id=member.id,
            chat="slack",
            account_id=member.slack_id,
        )
        for member in members.exclude(slack_id=None)
    )


def copy_slack_ids_back(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    alias = schema_editor.connection.alias
    members: Any = apps.get_model("access", "Member").objects.using(alias)
    for account in (
        apps.get_model("access", "ChatAccount").objects.using(alias).filter(chat="slack")
    ):
        members.filter(pk=account.member_id).update(slack_id=account.account_id)


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0004_granted_graphs"),
        ("log", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="ChatAccount",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("chat", models.CharField(max_length=16)),
                ("account_id", models.CharField(max_length=255)),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="chat_accounts",
                        to="access.member",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="log.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("chat"),
                        models.F("account_id"),
                        models.F("project"),
                        name="chat_account_id",
                    )
                ],
            },
        ),
        migrations.RunPython(copy_slack_ids, copy_slack_ids_back),
        migrations.RemoveConstraint(model_name="member", name="member_slack_id"),
        migrations.RemoveField(model_name="member", name="slack_id"),
    ]
