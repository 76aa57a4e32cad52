from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("provenance", "0002_run_owner"),)

    operations = (
        migrations.AddField("run", "is_partly_erased", models.BooleanField(default=False)),
    )
