from typing import Any

from django.core.management import CommandError, CommandParser

from feedback.log.management.base import DeskCommand
from feedback.log.verify import Tampered, rebuild


class Command(DeskCommand):
    help = "Make each project's tables and projections what its log says."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", help="default: every project")

    def handle(self, *, project: str | None, **_: Any) -> None:
        for each in self.projects(project):
            try:
                mended = rebuild(each)
            except Tampered as error:
                raise CommandError(f"{each}: {error}, so nothing was rebuilt.") from error
            for difference in mended:
                self.stdout.write(f"{each}: mended: {difference}")
            self.stdout.write(f"{each}: rebuilt")
