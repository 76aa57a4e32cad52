"""What a guess at a password costs.

A limit on an account alone would let anyone lock its owner out. So the tight one is on an account
from one address, and a browser that has signed in before has tries that nobody else can spend.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from feedback.access.accounts.throttling import Allowance, Budget, network_of
from feedback.access.models import User
from feedback.access.secrets import new_secret

AT_ONE_ACCOUNT_FROM_ONE_ADDRESS = Allowance("guess", tries=5, minutes=15)
FROM_ONE_ADDRESS = Allowance("guess-from", tries=50, minutes=15)
AT_ONE_ACCOUNT = Allowance("guess-at", tries=50, minutes=60)
FROM_A_KNOWN_BROWSER = Allowance("guess-in", tries=10, minutes=15)
WHILE_SIGNED_IN = Allowance("change", tries=10, minutes=15)

_COOKIE = "desk_browser"
_KNOWN_FOR = timedelta(days=365)


def budgets_for(request: HttpRequest, email: str) -> list[Budget]:
    """An address with no account costs the same, so a refusal says nothing of who has one."""
    email, network = email.lower(), network_of(request)
    user = User.objects.filter(email=email).first()
    if user and (browser := _known_browser(request, user)):
        return [FROM_A_KNOWN_BROWSER.of(browser)]
    return [
        AT_ONE_ACCOUNT_FROM_ONE_ADDRESS.of(email, network),
        FROM_ONE_ADDRESS.of(network),
        AT_ONE_ACCOUNT.of(email),
    ]


def remembering_browser(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """For a view at which someone proves or chooses their password."""

    @wraps(view)
    def remembering(request: HttpRequest, **arguments: Any) -> HttpResponse:
        before = _proof(request)
        response = view(request, **arguments)
        if (after := _proof(request)) and after != before:
            response.set_signed_cookie(
                _COOKIE,
                new_secret(),
                salt=after,
                max_age=_KNOWN_FOR,
                path=settings.SESSION_COOKIE_PATH,
                secure=settings.SESSION_COOKIE_SECURE,
                httponly=True,
                samesite="Lax",
            )
        return response

    return remembering


def _proof(request: HttpRequest) -> str | None:
    return _salt(request.user) if request.user.is_authenticated else None


def _known_browser(request: HttpRequest, user: User) -> str | None:
    return request.get_signed_cookie(_COOKIE, None, salt=_salt(user), max_age=_KNOWN_FOR)


def _salt(user: User) -> str:
    """With the password's hash, so that whoever knew an earlier password is a stranger again."""
    return f"{user.pk} {user.password}"
