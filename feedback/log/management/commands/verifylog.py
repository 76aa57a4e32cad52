from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.management import CommandError, CommandParser

from feedback.log.management.base import DeskCommand
from feedback.log.models import Entry
from feedback.log.verify import Tampered, check_no_project_is_missing, verify


@contextmanager
def _reporting(subject: str) -> Iterator[None]:
    try:
        yield
    except Tampered as error:
        raise CommandError(f"{subject}: {error}") from error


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
        projects = self.projects(project)
        if project is None:
            with _reporting("the log"):
                check_no_project_is_missing()
        for each in projects:
            with _reporting(each.slug):
                found = verify(each)
            self.stdout.write(f"{each.slug}: {found.position} entries verified, head {found.hash}")
        for earlier in head:
            if not Entry.objects.filter(project__in=projects, hash=earlier).exists():
                raise CommandError(f"No entry has the hash {earlier}: a log was cut or rewritten.")
