from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("transfer", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="ErasedRow",
            fields=[("id", models.UUIDField(primary_key=True, serialize=False))],
        ),
    ]
