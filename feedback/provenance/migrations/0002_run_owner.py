from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("provenance", "0001_initial"),)

    operations = (migrations.AddField("run", "owner", models.CharField(max_length=64, default="")),)
