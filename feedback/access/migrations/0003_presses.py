from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_provider_sessions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Press",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("sealed_secret", models.TextField(null=True)),
                ("made_at", models.DateTimeField(db_index=True)),
            ],
        ),
    ]
