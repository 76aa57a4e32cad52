from typing import Any
from urllib.parse import urlsplit

from django.db import migrations, models

from feedback.outbound.sealing import seal


def seal_addresses(apps: Any, editor: Any) -> None:
    for endpoint in apps.get_model("webhooks", "Endpoint").objects.using(editor.connection.alias):
        if endpoint.removed_at is None:
            endpoint.sealed_url = seal(endpoint.origin, meant_for=f"webhook {endpoint.id}")
        parts = urlsplit(endpoint.origin)
        endpoint.origin = f"{parts.scheme}://{parts.netloc}"
        endpoint.save()


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0001_initial")]

    operations = [
        migrations.RenameField("endpoint", "url", "origin"),
        migrations.AddField("endpoint", "sealed_url", models.TextField(null=True)),
        migrations.RunPython(seal_addresses),
    ]
