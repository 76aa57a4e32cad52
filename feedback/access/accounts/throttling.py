"""Limits on people's tries. They are counted in the database, so every process holds to them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import IPv6Address, ip_address, ip_network

from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from feedback.access.models import Tally
from feedback.client.errors import RateLimited
from feedback.db.transactions import atomic_write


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
