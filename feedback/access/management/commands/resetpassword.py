from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from feedback.access.accounts.links import issue_link
from feedback.access.actions.members import lock_account
from feedback.access.chats import chat_labels
from feedback.access.management.arguments import named_user
from feedback.access.models import OneTimeLink, User
from feedback.access.queries import may_have_password, memberships
from feedback.log.management.base import DeskCommand


class Command(DeskCommand):
    help = "Print a link at which a person chooses a new password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")
        parser.add_argument(
            "--lock",
            action="store_true",
            help=f"end their password, sessions, personal tokens and link to {chat_labels()} now",
        )

    def handle(self, *, email: str, lock: bool, **_: Any) -> None:
        user = named_user(email)
        if lock:
            lock_account(user)
            self.stdout.write(
                f"{user.email} is signed out, and has no token or link to {chat_labels()}."
            )
        if not (obstacle := _why_no_link(user)):
            link = issue_link(OneTimeLink.Purpose.RESET_PASSWORD, user)
            self.stdout.write(f"They choose a password here (works once, for an hour):\n{link}")
        elif lock:
            self.stdout.write(obstacle)
        else:
            raise CommandError(obstacle)


def _why_no_link(user: User) -> str | None:
    if not memberships(user).exists():
        return f"{user.email} is deactivated in every project. `adduser` brings them back."
    if not may_have_password(user):
        return (
            f"{user.email} signs in with {settings.OIDC_NAME}, and has no password. If that is "
            "down, `signinlink` lets them in."
        )
    return None
