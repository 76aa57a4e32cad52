from typing import Any

from django.core.management import CommandParser

from feedback.log.management.base import DeskCommand
from feedback.signing import keys
from feedback.signing.models import SigningKey


class Command(DeskCommand):
    help = "List the keys that sign evidence files, or rotate or revoke one."

    def add_arguments(self, parser: CommandParser) -> None:
        change = parser.add_mutually_exclusive_group()
        change.add_argument(
            "--rotate", action="store_true", help="sign with a new key; earlier files still check"
        )
        change.add_argument(
            "--revoke", metavar="ID", help="for a key that has leaked; its files no longer check"
        )

    def handle(self, *, rotate: bool, revoke: str | None, **_: Any) -> None:
        if rotate:
            keys.rotate()
        if revoke is not None:
            keys.revoke(revoke)
            self.stdout.write(
                "Files that this key signed no longer check. Export them again, and have whoever "
                "keeps a copy of the desk's keys fetch a new one."
            )
        keys.current_key()
        for key in SigningKey.objects.order_by("-created_at"):
            self.stdout.write(f"{key.id}  {key.state}  made {key.created_at:%Y-%m-%d %H:%M} UTC")
