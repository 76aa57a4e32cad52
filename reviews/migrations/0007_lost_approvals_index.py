from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("reviews", "0006_owners_of_earlier_work"),)

    operations = (
        migrations.AddIndex(
            "delivery", models.Index(fields=["is_lost_approval", "project"], name="delivery_lost")
        ),
    )
