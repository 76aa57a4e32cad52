from django.db import migrations, models

_BUILT_IN = {
    "category": [
        *("approval", "rejection", "correction", "rating", "comment", "interruption"),
        *("cancellation", "failure", "timeout", "validation", "quality", "uncertainty"),
        *("request_for_human", "partial_result", "completion"),
    ],
    "source": [
        *("human", "agent", "generation", "tool"),
        *("evaluator", "application", "system", "external"),
    ],
}


class Migration(migrations.Migration):
    dependencies = (("records", "0003_tombstones"),)

    operations = tuple(
        migrations.AddIndex(
            "event",
            models.Index(
                fields=["project", column],
                condition=~models.Q((f"{column}__in", names)),
                name=f"event_custom_{column}",
            ),
        )
        for column, names in _BUILT_IN.items()
    )
