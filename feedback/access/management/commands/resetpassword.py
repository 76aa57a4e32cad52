from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from feedback.access.accounts.links import issue_link
from feedback.access.accounts.passwords import set_password
from feedback.access.management.naming import named_user
from feedback.access.models import OneTimeLink
from feedback.log.management.base import DeskCommand


class Command(DeskCommand):
    help = "Print a link at which a person chooses a new password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")
        parser.add_argument(
            "--lock", action="store_true", help="end their password and their sessions now"
        )

    def handle(self, *, email: str, lock: bool, **_: Any) -> None:
        if not settings.ALLOWS_PASSWORDS:
            raise CommandError("Passwords are off, by FEEDBACK_OIDC_ONLY.")
        user = named_user(email)
        if lock:
            set_password(user, None)
        link = issue_link(OneTimeLink.Purpose.RESET_PASSWORD, user)
        self.stdout.write(f"{user.email} chooses one here (works once, for an hour):\n{link}")
