"""One-time links: to make the first admin, to choose a password, or to sign in to the demo."""

from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from feedback.access.models import OneTimeLink, User
from feedback.access.secrets import hash_secret, new_secret
from feedback.log.transactions import atomic_write

LIFETIME = timedelta(hours=24)


def issue_link(purpose: OneTimeLink.Purpose, user: User | None = None) -> str:
    """A new link, which replaces any earlier one for the same purpose and person."""
    secret = new_secret()
    with atomic_write():
        OneTimeLink.objects.filter(purpose=purpose, user=user).delete()
        OneTimeLink.objects.create(
            secret_hash=hash_secret(secret),
            purpose=purpose,
            user=user,
            expires_at=timezone.now() + LIFETIME,
        )
    return f"{settings.PUBLIC_URL}/welcome/{secret}/"


def find_link(secret: str) -> OneTimeLink | None:
    return _usable(secret).select_related("user").first()


def use_link(secret: str) -> bool:
    """Spend a link. Of several callers at once, one gets True."""
    with atomic_write():
        deleted, _ = _usable(secret).delete()
    return bool(deleted)


def _usable(secret: str) -> QuerySet[OneTimeLink]:
    return OneTimeLink.objects.filter(pk=hash_secret(secret), expires_at__gt=timezone.now())
