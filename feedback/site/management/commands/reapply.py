from typing import Any

from django.core.management import CommandError, CommandParser

from feedback.log.management.base import DeskCommand
from feedback.site.storage.restores import UNREADABLE, ReplacedUnreadable, reapply


class Command(DeskCommand):
    help = (
        "Repeat the revocations and erasures of the database that this one replaces. "
        "It also cancels the requests that were closed there. Run it before you start the desk."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("old", metavar="OLD", help="its data folder, or its postgresql:// URL")

    def handle(self, *, old: str, **_: Any) -> None:
        try:
            for line in reapply(old):
                self.stdout.write(line)
        except ReplacedUnreadable as error:
            raise CommandError(str(error), returncode=UNREADABLE) from None
