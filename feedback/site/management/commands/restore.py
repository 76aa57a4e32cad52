from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from feedback.site.management.base import StorageCommand
from feedback.site.settings import environment
from feedback.site.storage.backups import restore
from feedback.site.storage.files import SECRET


class Command(StorageCommand):
    help = "Put a backup in the data folder. The desk must be stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path, metavar="PATH", help="a folder that `backup` made")
        parser.add_argument(
            "--replace", action="store_true", help="set aside a desk that is in the data folder"
        )

    def handle(self, *, path: Path, replace: bool, **_: Any) -> None:
        restored = restore(path.expanduser().resolve(), replace=replace)
        self.say(*restored.heads, f"Restored to {settings.DATA_DIR}.")
        if restored.replaced:
            self.say(f"What was there is in {restored.replaced}. Delete that when you are sure.")
        self.say("Erasures and revocations since the backup are undone. Repeat them.")
        if environment.text("SECRET_KEY") not in {"", restored.secret}:
            self.stderr.write(
                "FEEDBACK_SECRET_KEY is not the backup's, so stored secrets will not open. "
                f"Unset it, or set it to the content of {settings.DATA_DIR / SECRET}."
            )
