from typing import Any

from django.core.management import CommandError, CommandParser

from feedback.log.management.base import DeskCommand
from feedback.log.models import Entry, Project
from feedback.log.verify import Tampered, verify


class Command(DeskCommand):
    help = "Check each project's hash chain, and its tables against its log."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--project", help="default: every project")
        parser.add_argument(
            "--head",
            action="append",
            default=[],
            metavar="HASH",
            help="a head printed by an earlier run, which must still be in the log",
        )

    def handle(self, *, project: str | None, head: list[str], **_: Any) -> None:
        projects = Project.objects.order_by("slug")
        if project is not None:
            projects = projects.filter(slug=project)
            if not projects:
                raise CommandError(f"There is no project named {project!r}.")
        for each in projects:
            try:
                found = verify(each)
            except Tampered as error:
                raise CommandError(f"{each.slug}: {error}") from error
            self.stdout.write(f"{each.slug}: {found.position} entries verified, head {found.hash}")
        for earlier in head:
            if not Entry.objects.filter(project__in=projects, hash=earlier).exists():
                raise CommandError(f"No entry has the hash {earlier}: a log was cut or rewritten.")
