"""An account's password, its sessions, and its refresh token at the identity provider."""

from collections.abc import Callable
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.utils import timezone

from feedback.access.models import OneTimeLink, ProviderSession, User
from feedback.access.queries import is_bound, suspension_of
from feedback.client.errors import Invalid
from feedback.db.transactions import atomic_write
from feedback.outbound.sealing import seal

#: Half of the hour that the manual promises, which leaves time for retries.
CHECK_EVERY = timedelta(minutes=30)


_suspension_followers: list[Callable[[UUID], None]] = []


def add_suspension_follower(follower: Callable[[UUID], None]) -> None:
    """Call a function with a suspended account's id, at the latest before the suspension ends."""
    _suspension_followers.append(follower)


def report_if_suspended(user_id: UUID) -> None:
    """A suspension has no entry in any project's log, so no subscriber hears of it."""
    if suspension_of(user_id):
        for follower in _suspension_followers:
            follower(user_id)


def check_password_rules(password: str, email: str) -> None:
    try:
        validate_password(password, User(email=email))
    except ValidationError as error:
        raise Invalid.field("password", " ".join(error.messages)) from None


def set_password(user: User, password: str | None) -> None:
    """Set a password. This also ends the person's other sessions and their unused links."""
    user.set_password(password)
    if password is not None:
        report_if_suspended(user.pk)
    with atomic_write():
        user.save(update_fields=("password",))
        OneTimeLink.objects.filter(user=user).delete()
        if password is not None:
            # An account with a password is no longer bound to the provider, so nothing would renew
            # its provider session, and the account would be suspended.
            ProviderSession.objects.filter(user=user).delete()


def end_sessions(user: User) -> None:
    """Sessions have no column for their owner, so every session is decoded."""
    sessions = Session.objects.iterator()
    theirs = [s.pk for s in sessions if s.get_decoded().get(SESSION_KEY) == str(user.pk)]
    with atomic_write():
        Session.objects.filter(pk__in=theirs).delete()


def start_provider_session(user: User, refresh_token: str | None) -> None:
    """Record a sign-in through the provider, and keep its refresh token for later checks."""
    session = ProviderSession(user=user, issuer=settings.OIDC_ISSUER, renewed_at=timezone.now())
    if refresh_token:
        session.sealed_token = seal(refresh_token, meant_for=meant_for(session))
        session.check_at = session.renewed_at + CHECK_EVERY
    report_if_suspended(user.pk)
    with atomic_write():
        _end_earlier_ways_in(user)
        session.save()


def renew_provider_session(user: User) -> None:
    """Record a sign-in by the operator's link, which counts as one through the provider."""
    sessions = ProviderSession.objects.filter(user=user)
    report_if_suspended(user.pk)
    with atomic_write():
        if is_bound(user) or sessions.exists():
            _end_earlier_ways_in(user)
            renewed = {"renewed_at": timezone.now(), "refused_at": None}
            sessions.update_or_create(user=user, defaults=renewed)


def _end_earlier_ways_in(user: User) -> None:
    """End the password, and the sessions from before a refusal: they may be an intruder's."""
    stored = User.objects.select_for_update().get(pk=user.pk)
    was_refused = ProviderSession.objects.filter(user=user).exclude(refused_at=None).exists()
    user.password = stored.password
    if was_refused or user.has_usable_password():
        set_password(user, None)


def meant_for(session: ProviderSession) -> str:
    return f"provider-session {session.pk} {session.issuer}"
