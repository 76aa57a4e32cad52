from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from feedback.site.management.base import StorageCommand
from feedback.site.storage.files import DATABASE, SECRET, has_data
from feedback.site.storage.postgresql import move


class Command(StorageCommand):
    help = (
        "Copy a stopped desk from SQLite to PostgreSQL. "
        "FEEDBACK_DATABASE_URL names the target, which must be empty."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--from",
            dest="file",
            type=Path,
            metavar="FILE",
            help=f"default: {DATABASE} in the data folder",
        )

    def handle(self, *, file: Path | None, **_: Any) -> None:
        file = (file or settings.DATA_DIR / DATABASE).expanduser().resolve()
        moved = move(file)
        secret = file.with_name(SECRET)
        its_key = f"the content of {secret}" if has_data(secret) else "the one that it ran with"
        self.say(
            *moved.heads,
            f"Copied {sum(moved.rows.values()):,} rows. Each log verifies.",
            "",
            "The secret key must come along, or stored secrets will not open and people will be "
            f"signed out. Unless it is set already, set FEEDBACK_SECRET_KEY for every process to "
            f"{its_key}.",
            f"{file} is as it was. Start no desk on it, or answers and mail will go out twice.",
        )
