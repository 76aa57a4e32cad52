from typing import Any

from django.core.management import CommandParser

from feedback.access.actions.keys import end_overlap, revoke_key
from feedback.access.management.arguments import named_key
from feedback.domain.actors import Actor
from feedback.log.management.base import DeskCommand


class Command(DeskCommand):
    help = "Revoke a key or a personal token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("key", help="its name, its prefix, or the key itself")
        self.add_project_argument(parser)
        parser.add_argument(
            "--old", action="store_true", help="only its secrets from before the last rotation"
        )

    def handle(self, *, key: str, project: str, old: bool, **_: Any) -> None:
        found = named_key(key, project)
        (end_overlap if old else revoke_key)(found.id, actor=Actor.operator(found.project_id))
        what = "the old secrets of " if old else ""
        self.stdout.write(f"Revoked {what}{found.name} ({found.prefix}…).")
