from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from feedback.site.management.base import StorageCommand
from feedback.site.storage.backups import back_up


class Command(StorageCommand):
    help = "Copy the SQLite database and the secret into a new folder. The desk may be running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="PATH", help="a new or empty folder")

    def handle(self, *, path: Path, **_: Any) -> None:
        folder = path.expanduser().resolve()
        self.say(*back_up(folder), f"Backed up to {folder}. It holds the secret: keep it private.")
