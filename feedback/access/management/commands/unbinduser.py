from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.core.management import CommandError, CommandParser

from feedback.access.accounts.credentials import end_sessions
from feedback.access.management.arguments import named_user
from feedback.access.models import ProviderSession
from feedback.db.transactions import atomic_write
from feedback.log.management.base import DeskCommand


class Command(DeskCommand):
    help = "Let a person sign in from a new account at the identity provider."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *, email: str, **_: Any) -> None:
        user = named_user(email)
        with atomic_write():
            unbound, _by_model = SocialAccount.objects.filter(user=user).delete()
            ProviderSession.objects.filter(user=user).drop_tokens()
        if not unbound:
            raise CommandError(f"{user.email} has never signed in through a provider.")
        end_sessions(user)
        self.stdout.write(f"{user.email} is signed out, and is bound anew at the next sign-in.")
