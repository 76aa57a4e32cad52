"""Give models and fields the names that all chats share. The database does not change."""

from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.db.migrations.operations.base import Operation


def renamed(model: str, old: str, new: str, field: Any) -> list[Operation]:
    return [migrations.RenameField(model, old, new), migrations.AlterField(model, new, field)]


class Migration(migrations.Migration):
    dependencies = [("slack", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.RenameModel("Digest", "Summary"),
                migrations.AlterModelTable("summary", "slack_digest"),
                migrations.RenameModel("Note", "RoutedEvent"),
                migrations.AlterModelTable("routedevent", "slack_note"),
                migrations.RemoveIndex("card", "slack_card_ts"),
                *renamed(
                    "summary", "ts", "message_id", models.TextField(default="", db_column="ts")
                ),
                *renamed("card", "ts", "message_id", models.TextField(default="", db_column="ts")),
                migrations.AddIndex(
                    "card", models.Index(fields=["message_id"], name="slack_card_ts")
                ),
                *renamed(
                    "card",
                    "digest",
                    "summary",
                    models.ForeignKey(
                        db_column="digest_id",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="slack.summary",
                    ),
                ),
                *renamed(
                    "linkattempt",
                    "slack_id",
                    "account_id",
                    models.CharField(default="", max_length=32, db_column="slack_id"),
                ),
                *renamed(
                    "linkattempt",
                    "slack_name",
                    "account_name",
                    models.TextField(default="", db_column="slack_name"),
                ),
            ]
        )
    ]
