"""One-time links: to make the first admin, to choose a password, or to sign in to the demo."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from feedback.access.models import OneTimeLink, User
from feedback.access.secrets import hash_secret, new_secret
from feedback.db.transactions import atomic_write

LIFETIMES = dict.fromkeys(OneTimeLink.Purpose, timedelta(hours=24)) | {
    OneTimeLink.Purpose.RESET_PASSWORD: timedelta(hours=1)
}


def issue_link(purpose: OneTimeLink.Purpose, user: User | None = None) -> str:
    """A new link, which replaces any earlier one for the same purpose and person."""
    with atomic_write(), link_to_send(purpose, user) as link:
        return link


@contextmanager
def link_to_send(purpose: OneTimeLink.Purpose, user: User | None) -> Iterator[str]:
    """It replaces the earlier ones once it is sent. If it cannot be, they stay and it goes."""
    secret, alike = new_secret(), OneTimeLink.objects.filter(purpose=purpose, user=user)
    expires_at = timezone.now() + LIFETIMES[purpose]
    with atomic_write():
        made = alike.create(
            secret_hash=hash_secret(secret), purpose=purpose, user=user, expires_at=expires_at
        )
    outdated = alike.filter(pk=made.pk)
    try:
        yield f"{settings.PUBLIC_URL}/welcome/{secret}/"
        outdated = alike.filter(expires_at__lt=expires_at)
    finally:
        with atomic_write():
            outdated.delete()


def find_link(secret: str) -> OneTimeLink | None:
    return _usable(secret).select_related("user").first()


def use_link(secret: str) -> bool:
    """Spend a link. Of several callers at once, one gets True."""
    with atomic_write():
        deleted, _ = _usable(secret).delete()
    return bool(deleted)


def _usable(secret: str) -> QuerySet[OneTimeLink]:
    return OneTimeLink.objects.filter(pk=hash_secret(secret), expires_at__gt=timezone.now())
