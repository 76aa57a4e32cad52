from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import QuerySet
from filelock import FileLock

from feedback.client.errors import DeskError
from feedback.log.models import DEFAULT_PROJECT, Project
from feedback.log.replay import check_upcasters


class DeskCommand(BaseCommand):
    """A command that first sees to the schema, and reports the desk's errors without a trace."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            check_upcasters()
            _ensure_schema()
            return super().execute(*args, **options)
        except DeskError as error:
            raise CommandError(error.detail) from error
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error

    @staticmethod
    def add_project_argument(parser: CommandParser) -> None:
        parser.add_argument("--project", default=DEFAULT_PROJECT, help="default: %(default)s")

    @staticmethod
    def projects(slug: str | None) -> QuerySet[Project]:
        """The one of this name or, with none given, all."""
        projects = Project.objects.order_by("slug")
        if slug is not None and not (projects := projects.filter(slug=slug)):
            raise CommandError(
                f"There is no project named {slug!r}. `createkey` and `adduser` make one."
            )
        return projects


def _ensure_schema() -> None:
    with FileLock(settings.DATA_DIR / "migrate.lock"):
        executor = MigrationExecutor(connection)
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if settings.BROKER_URL:
            # Processes on other machines may be using this database, so upgrading is a choice.
            raise CommandError("The schema is out of date. Run `feedback-desk migrate` first.")
        call_command("migrate", verbosity=0, skip_checks=True)
