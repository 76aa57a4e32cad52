"""The bases of the commands that run a desk, and of those that handle its storage."""

import io
import json
import sys
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError
from django.utils import timezone

from feedback.client.errors import DeskError
from feedback.log.management.base import DeskCommand
from feedback.site.process import shutdown


class RunningCommand(DeskCommand):
    """A command that runs until it is told to stop."""

    def execute(self, *args: Any, **options: Any) -> str | None:
        shutdown.listen_for_signals()
        if isinstance(sys.stdout, io.TextIOWrapper):
            # In a file or a pipe, what a graph prints would otherwise show hours later.
            sys.stdout.reconfigure(line_buffering=True)
        super().execute(*args, **options)
        shutdown.leave()

    def say(self, *lines: str) -> None:
        """A container's collector reads standard output too, and expects one format."""
        if settings.LOG_FORMAT == "json":
            now = timezone.now().isoformat(timespec="milliseconds")
            head = {"time": now, "level": "info", "logger": "feedback.site"}
            lines = tuple(json.dumps(head | {"message": line}) for line in lines if line)
        self.stdout.write("".join(f"{line}\n" for line in lines))
        self.stdout.flush()


class StorageCommand(BaseCommand):
    """A command that does not migrate the schema first, since a backup comes before an upgrade."""

    requires_system_checks = ()

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except DeskError as error:
            raise CommandError(error.detail) from error
        except DatabaseError as error:
            raise CommandError(f"The database cannot be used: {error}") from error
        except OSError as error:
            raise CommandError(f"{error.filename or 'A file'}: {error.strerror}.") from error

    def say(self, *lines: str) -> None:
        self.stdout.write("".join(f"{line}\n" for line in lines))
