from typing import Any

from django.core.management import CommandError, CommandParser
from django.db.models import Q

from feedback.access.actions import revoke_key
from feedback.access.models import Key
from feedback.access.secrets import hash_secret
from feedback.domain.actors import Actor
from feedback.log.management.base import DeskCommand


class Command(DeskCommand):
    help = "Revoke a key or a personal token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("key", help="its name, its prefix, or the key itself")
        self.add_project_argument(parser)

    def handle(self, *, key: str, project: str, **_: Any) -> None:
        named = Q(name=key) | Q(prefix=key) | Q(secret_hash=hash_secret(key))
        found = list(Key.objects.filter(named, project__slug=project, revoked_at=None))
        if not found:
            raise CommandError(f"The project {project!r} has no such key in use.")
        if len(found) > 1:
            prefixes = ", ".join(each.prefix for each in found)
            raise CommandError(f"Several keys have that name. Give one's prefix: {prefixes}")
        revoked = revoke_key(found[0].id, actor=Actor.operator(found[0].project_id))
        self.stdout.write(f"Revoked {revoked.name} ({revoked.prefix}…).")
