"""Starting a bound account's time anew, and keeping the token with which it is renewed."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from feedback.access.accounts.passwords import set_password
from feedback.access.models import ProviderSession, User
from feedback.access.queries import is_bound
from feedback.db.transactions import atomic_write
from feedback.outbound.sealing import seal

#: Half of the hour that the manual promises, which leaves room for retries.
CHECK_EVERY = timedelta(minutes=30)


def start(user: User, refresh_token: str | None) -> None:
    """After a sign-in through the provider."""
    session = ProviderSession(user=user, issuer=settings.OIDC_ISSUER, renewed_at=timezone.now())
    if refresh_token:
        session.sealed_token = seal(refresh_token, meant_for=meant_for(session))
        session.check_at = session.renewed_at + CHECK_EVERY
    with atomic_write():
        _end_earlier_ways_in(user)
        session.save()


def vouch_for(user: User) -> None:
    """After a sign-in by the operator's link, which counts as the provider's word would."""
    sessions = ProviderSession.objects.filter(user=user)
    with atomic_write():
        if is_bound(user) or sessions.exists():
            _end_earlier_ways_in(user)
            renewed = {"renewed_at": timezone.now(), "refused_at": None}
            sessions.update_or_create(user=user, defaults=renewed)


def _end_earlier_ways_in(user: User) -> None:
    """A provider also refuses an account that was broken into, so its old sessions stay ended."""
    stored = User.objects.select_for_update().get(pk=user.pk)
    was_refused = ProviderSession.objects.filter(user=user).exclude(refused_at=None).exists()
    user.password = stored.password
    if was_refused or user.has_usable_password():
        set_password(user, None)


def meant_for(session: ProviderSession) -> str:
    return f"provider-session {session.pk} {session.issuer}"
