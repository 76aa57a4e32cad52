"""Keeps examples and patterns readable, and has a worker count everything again.

It changes rows alone, since PostgreSQL cannot alter a table that has pending constraint checks.
"""

from typing import Any

from django.db import migrations
from django.db.models import F, Q
from django.utils import timezone


def count_again(apps: Any, editor: Any) -> None:
    def rows(label: str) -> Any:
        return apps.get_model(label).objects.using(editor.connection.alias)

    rows("learning.Example").update(artifact=F("id"))
    for rule in rows("learning.Definition").filter(kind="signal_rule", is_removed=False):
        _start_episodes(rows, rule)
    for project in rows("log.Project"):
        if rows("records.Event").filter(project=project).exists():
            generation, _ = rows("learning.Generation").get_or_create(project=project)
            generation.building = (generation.building or generation.shown) + 1
            generation.position = 0
            generation.save()
            job = {"kind": "learning.upgrade", "about": project.id, "position": 0}
            rows("log.Job").create(project=project, due_at=timezone.now(), **job)


def _start_episodes(rows: Any, rule: Any) -> None:
    """Each holds only its pattern's crossing, until the worker has followed it to its end."""
    patterns = rows("learning.Pattern").filter(
        Q(cause=None) | Q(cause="window_emptied"),
        project=rule.project_id,
        rule_id=rule.name,
        rule_version=rule.version,
        key__isnull=False,
    )
    episodes = rows("learning.Episode")
    episodes.bulk_create(
        episodes.model(
            project_id=rule.project_id,
            rule=rule,
            key=pattern.key,
            pattern=pattern,
            evidence=pattern.evidence,
            **dict.fromkeys(("first_at", "met_at", "last_at"), pattern.crossed_at),
        )
        for pattern in patterns
    )


class Migration(migrations.Migration):
    dependencies = (("learning", "0003_episodes_and_failures"), ("log", "0002_append_only"))

    operations = (migrations.RunPython(count_again),)
