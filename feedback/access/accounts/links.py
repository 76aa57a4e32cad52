"""One-time links: to make the first admin, to choose a password, or to sign in to the demo."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from feedback.access.models import OneTimeLink, User
from feedback.access.queries import has_admin, may_have_password, memberships
from feedback.access.secrets import hash_secret, new_secret
from feedback.client.errors import Conflict, NotFound
from feedback.db.transactions import atomic_write

LIFETIMES = dict.fromkeys(OneTimeLink.Purpose, timedelta(hours=24)) | {
    OneTimeLink.Purpose.RESET_PASSWORD: timedelta(hours=1)
}

_SPENT = "This link has been used or has expired, or a newer one has replaced it."
SETS_A_PASSWORD = {OneTimeLink.Purpose.CHOOSE_PASSWORD, OneTimeLink.Purpose.RESET_PASSWORD}


def issue_link(purpose: OneTimeLink.Purpose, user: User | None = None) -> str:
    """A new link, which replaces any earlier one for the same purpose and person."""
    with atomic_write(), link_to_send(purpose, user) as link:
        return link


@contextmanager
def link_to_send(purpose: OneTimeLink.Purpose, user: User | None) -> Iterator[str]:
    """Yield a new link, which replaces the earlier links once the block has sent it.

    If the block raises, the new link is deleted and the earlier links keep working.
    """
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


def open_link(secret: str) -> OneTimeLink:
    """Find a link, or raise if it is spent or its purpose can no longer be carried out."""
    link = find_link(secret)
    if link is None or (link.user and not memberships(link.user).exists()):
        raise NotFound(_SPENT)
    if link.purpose == OneTimeLink.Purpose.FIRST_ADMIN and has_admin():
        raise Conflict("This desk has an admin already. Ask them to add you.")
    if link.purpose in SETS_A_PASSWORD and not settings.ALLOWS_PASSWORDS:
        raise Conflict(f"Passwords are off here. Sign in with {settings.OIDC_NAME}.")
    if link.purpose in SETS_A_PASSWORD and link.user and not may_have_password(link.user):
        raise Conflict(f"This account has no password. Sign in with {settings.OIDC_NAME}.")
    choosing = link.purpose == OneTimeLink.Purpose.CHOOSE_PASSWORD
    if choosing and link.user and link.user.has_usable_password():
        raise NotFound(_SPENT)
    return link


def spend_link(secret: str) -> None:
    """Of several callers at once, one succeeds and the others get `NotFound`."""
    with atomic_write():
        deleted, _ = _usable(secret).delete()
    if not deleted:
        raise NotFound(_SPENT)


def _usable(secret: str) -> QuerySet[OneTimeLink]:
    return OneTimeLink.objects.filter(pk=hash_secret(secret), expires_at__gt=timezone.now())
