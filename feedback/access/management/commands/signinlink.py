from typing import Any

from django.core.management import CommandError, CommandParser

from feedback.access.accounts.links import issue_link
from feedback.access.management.arguments import named_user
from feedback.access.models import OneTimeLink
from feedback.access.queries import memberships
from feedback.log.management.base import DeskCommand


class Command(DeskCommand):
    help = "Print a link that signs a person in, for when the identity provider cannot."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *, email: str, **_: Any) -> None:
        user = named_user(email)
        if not memberships(user).exists():
            raise CommandError(
                f"{user.email} is deactivated in every project. `adduser` brings them back."
            )
        link = issue_link(OneTimeLink.Purpose.SIGN_IN, user)
        self.stdout.write(f"This signs {user.email} in (works once, for a day):\n{link}")
