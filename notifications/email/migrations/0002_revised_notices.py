from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("email", "0001_initial")]

    operations = [
        migrations.AlterField(
            model_name="notice",
            name="reason",
            field=models.CharField(
                choices=[
                    ("request.filed", "New"),
                    ("request.moved", "New in its queue"),
                    ("request.revised", "Changed since you voted"),
                    ("request.reminded", "Still waiting"),
                    ("request.assigned", "Assigned to you"),
                    ("request.escalated", "Escalated"),
                ],
                max_length=32,
            ),
        ),
    ]
