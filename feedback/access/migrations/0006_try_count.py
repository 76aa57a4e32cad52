"""Renames a model in Python only. Its table stays as it is."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("access", "0005_chat_accounts"),)

    operations = (
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("Tally", "access_tally"),
                migrations.RenameModel("Tally", "TryCount"),
            ]
        ),
    )
