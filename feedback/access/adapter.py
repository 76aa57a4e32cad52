from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest

from feedback.access.models import User
from feedback.access.passwords import set_password


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "email_password_mismatch": "That email address and password do not match.",
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def set_password(self, user: User, password: str) -> None:
        set_password(user, password)
