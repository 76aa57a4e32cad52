from django.db import migrations

from feedback.db.fields import DocumentField


class Migration(migrations.Migration):
    dependencies = (("access", "0003_presses"),)

    operations = (migrations.AddField("key", "granted_graphs", DocumentField(default=list)),)
