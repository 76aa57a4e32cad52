"""Limits on how often a person may try something, such as a password.

Tries are counted in the database, so every process holds to the same limit. (`rate_limit` counts
API calls, which cannot afford a query each.)

A limit on an account alone would let anyone lock its owner out. So the tight limit is on one
account from one address, and a browser that has signed in before has tries of its own.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import wraps
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from feedback.access.models import TryCount, User
from feedback.access.secrets import new_secret
from feedback.client.errors import RateLimited
from feedback.db.transactions import atomic_write

_COOKIE = "desk_browser"
_KNOWN_FOR = timedelta(days=365)


@dataclass(frozen=True)
class Allowance:
    """A number of tries, within a period that starts with the first try."""

    name: str
    tries: int
    minutes: int

    def of(self, *whose: object) -> "Budget":
        """One person's or address's budget. Its key is a digest, so no address is stored."""
        digest = salted_hmac(f"feedback.access.{self.name}", ascii(whose), algorithm="sha256")
        return Budget(self, digest.hexdigest())


@dataclass(frozen=True)
class Budget:
    allowance: Allowance
    digest: str


AT_ONE_ACCOUNT_FROM_ONE_ADDRESS = Allowance("guess", tries=5, minutes=15)
FROM_ONE_ADDRESS = Allowance("guess-from", tries=50, minutes=15)
AT_ONE_ACCOUNT = Allowance("guess-at", tries=50, minutes=60)
FROM_A_KNOWN_BROWSER = Allowance("guess-in", tries=10, minutes=15)
WHILE_SIGNED_IN = Allowance("change", tries=10, minutes=15)


def charge(budgets: Sequence[Budget]) -> None:
    """Take one try from every budget, or raise `RateLimited` and take none.

    Call it before the attempt, so that attempts made at the same moment all count.
    """
    with atomic_write():
        TryCount.objects.filter(ends_at__lte=timezone.now()).delete()
    with atomic_write():
        for budget in _in_locking_order(budgets):
            _take_one(budget)


def refund(budgets: Sequence[Budget]) -> None:
    """Give back only one try. A full reset would let a guesser clear the count by signing in."""
    with atomic_write():
        for budget in _in_locking_order(budgets):
            TryCount.objects.filter(pk=budget.digest, tries__gt=0).update(tries=F("tries") - 1)


def network_of(request: HttpRequest) -> str:
    """The caller's IP address. For IPv6 it is the /64, since one subscriber has all of that."""
    given: str = request.META.get("REMOTE_ADDR", "")
    try:
        address = ip_address(given)
    except ValueError:
        return given
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address) >> 64 << 64, 64)))
    return given


def budgets_for(request: HttpRequest, email: str) -> list[Budget]:
    """The budgets that a password guess spends.

    An email address with no account spends the same, so a refusal does not reveal who has one.
    """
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
    """Set the known-browser cookie when a view signs someone in or changes their password."""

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


def _in_locking_order(budgets: Sequence[Budget]) -> list[Budget]:
    return sorted(budgets, key=lambda budget: budget.digest)


def _take_one(budget: Budget) -> None:
    now = timezone.now()
    new = {"ends_at": now + timedelta(minutes=budget.allowance.minutes)}
    count, _ = TryCount.objects.select_for_update().get_or_create(pk=budget.digest, defaults=new)
    if count.tries >= budget.allowance.tries:
        seconds = max(1, math.ceil((count.ends_at - now).total_seconds()))
        wait = f"{math.ceil(seconds / 60)} minutes" if seconds > 60 else "a minute"
        raise RateLimited(f"Try again in {wait}.", retry_after=seconds)
    count.tries += 1
    count.save(update_fields=("tries",))


def _proof(request: HttpRequest) -> str | None:
    return _salt(request.user) if request.user.is_authenticated else None


def _known_browser(request: HttpRequest, user: User) -> str | None:
    return request.get_signed_cookie(_COOKIE, None, salt=_salt(user), max_age=_KNOWN_FOR)


def _salt(user: User) -> str:
    """Includes the password's hash, so changing the password invalidates every such cookie."""
    return f"{user.pk} {user.password}"
