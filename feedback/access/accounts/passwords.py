from django.contrib.auth import SESSION_KEY
from django.contrib.auth.password_validation import validate_password
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError

from feedback.access.models import OneTimeLink, ProviderSession, User
from feedback.client.errors import Invalid
from feedback.db.transactions import atomic_write


def check_password_rules(password: str, email: str) -> None:
    try:
        validate_password(password, User(email=email))
    except ValidationError as error:
        raise Invalid.field("password", " ".join(error.messages)) from None


def set_password(user: User, password: str | None) -> None:
    """It ends their other sessions, which hold a digest of the old one, and their unused links."""
    user.set_password(password)
    with atomic_write():
        user.save(update_fields=("password",))
        OneTimeLink.objects.filter(user=user).delete()
        if password is not None:
            # Only an account that is no longer bound gets one, and nobody would renew its time.
            ProviderSession.objects.filter(user=user).delete()


def end_sessions(user: User) -> None:
    """Sessions have no column for their owner, so each is read."""
    sessions = Session.objects.iterator()
    theirs = [s.pk for s in sessions if s.get_decoded().get(SESSION_KEY) == str(user.pk)]
    with atomic_write():
        Session.objects.filter(pk__in=theirs).delete()
