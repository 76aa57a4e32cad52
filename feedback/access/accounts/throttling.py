"""Limits on how often a person may try something."""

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

from feedback.access.models import Tally, User
from feedback.access.secrets import new_secret
from feedback.client.errors import RateLimited
from feedback.db.transactions import atomic_write

_COOKIE = "desk_browser"
_KNOWN_FOR = timedelta(days=365)


@dataclass(frozen=True)
class Allowance:
    """So many tries, in a time that starts with the first."""

    name: str
    tries: int
    minutes: int

    def of(self, *whose: object) -> "Budget":
        """Under a keyed digest, so that the table holds nobody's address."""
        digest = salted_hmac(f"feedback.access.{self.name}", ascii(whose), algorithm="sha256")
        return Budget(self, digest.hexdigest())


@dataclass(frozen=True)
class Budget:
    allowance: Allowance
    digest: str


def charge(budgets: Sequence[Budget]) -> None:
    """Take a try from each, or from none. It is taken first, so tries made at once all count."""
    with atomic_write():
        Tally.objects.filter(ends_at__lte=timezone.now()).delete()
    with atomic_write():
        for budget in _in_locking_order(budgets):
            _take_one(budget)


def refund(budgets: Sequence[Budget]) -> None:
    """Give back one try and no more, or a guesser could wipe the count by signing in as well."""
    with atomic_write():
        for budget in _in_locking_order(budgets):
            Tally.objects.filter(pk=budget.digest, tries__gt=0).update(tries=F("tries") - 1)


def network_of(request: HttpRequest) -> str:
    """The caller's address or, as one subscriber has a whole /64 of IPv6, that."""
    given: str = request.META.get("REMOTE_ADDR", "")
    try:
        address = ip_address(given)
    except ValueError:
        return given
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((int(address) >> 64 << 64, 64)))
    return given


def _in_locking_order(budgets: Sequence[Budget]) -> list[Budget]:
    return sorted(budgets, key=lambda budget: budget.digest)


def _take_one(budget: Budget) -> None:
    now = timezone.now()
    new = {"ends_at": now + timedelta(minutes=budget.allowance.minutes)}
    tally, _ = Tally.objects.select_for_update().get_or_create(pk=budget.digest, defaults=new)
    if tally.tries >= budget.allowance.tries:
        seconds = max(1, math.ceil((tally.ends_at - now).total_seconds()))
        wait = f"{math.ceil(seconds / 60)} minutes" if seconds > 60 else "a minute"
        raise RateLimited(f"Try again in {wait}.", retry_after=seconds)
    tally.tries += 1
    tally.save(update_fields=("tries",))


AT_ONE_ACCOUNT_FROM_ONE_ADDRESS = Allowance("guess", tries=5, minutes=15)
FROM_ONE_ADDRESS = Allowance("guess-from", tries=50, minutes=15)
AT_ONE_ACCOUNT = Allowance("guess-at", tries=50, minutes=60)
FROM_A_KNOWN_BROWSER = Allowance("guess-in", tries=10, minutes=15)
WHILE_SIGNED_IN = Allowance("change", tries=10, minutes=15)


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
