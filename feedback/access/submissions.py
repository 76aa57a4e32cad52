"""Guards on a posted form: asking for confirmation, and carrying it out only once.

A `Press` records one submission of a form. Django masks the CSRF token afresh for each page, so a
reload or a double click repeats the token, and a new page does not. A secret that the form made is
sealed with that token, which the desk does not keep.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from feedback.access.models import Press
from feedback.access.secrets import new_secret
from feedback.access.visitors import Visit
from feedback.client.errors import Conflict
from feedback.db.transactions import atomic_write
from feedback.log.writing import locked
from feedback.outbound.sealing import Unreadable, seal, unseal

_ANSWER = "confirmed"
_NOT_TYPED = {_ANSWER, "csrfmiddlewaretoken"}

SHOWN_AGAIN_FOR = timedelta(minutes=10)

# Stored digests were made with these salts, so they must not change.
_PRESS_SALT = "feedback.access.presses"
_CONFIRMATION_SALT = "feedback.access.confirmations"
_REPEATED = "You had sent this form already, so it was not carried out again."


@dataclass
class Unconfirmed(Exception):
    """`ErrorPages` shows the question, with buttons that post the same form again."""

    question: str
    consequences: Sequence[str]
    verb: str
    typed: list[tuple[str, str]]
    digest: str
    has_changed: bool


@dataclass
class NotCarriedOut(Exception):
    """The form was not carried out. `ErrorPages` redirects to `url`, and shows the reason there."""

    reason: str
    url: str
    level: int = messages.ERROR


def typed_in(visit: HttpRequest) -> list[tuple[str, str]]:
    posted = (each for each in visit.POST.lists() if each[0] not in _NOT_TYPED)
    return [(name, value) for name, values in posted for value in values]


def confirm(
    visit: HttpRequest,
    question: str,
    consequences: Sequence[str],
    *,
    verb: str,
    bound_to: object = None,
) -> None:
    """Return only if the visitor has agreed to these consequences of this form, or there are none.

    Call it under the project's lock, just before the action. If the visitor goes back it raises
    `Conflict`, so that the view shows the form as it was typed. The answer holds for the words
    that were shown or, where they drift with time, for `bound_to`.
    """
    answer = visit.POST.get(_ANSWER)
    if answer == "no":
        raise Conflict("You did not confirm it, so everything is as it was.")
    typed = typed_in(visit)
    shown = [question, *consequences] if bound_to is None else bound_to
    asked = json.dumps([visit.get_full_path(), sorted(typed), shown], default=str)
    digest = salted_hmac(_CONFIRMATION_SALT, asked, algorithm="sha256").hexdigest()
    if consequences and answer != digest:
        raise Unconfirmed(question, consequences, verb, typed, digest, has_changed=bool(answer))


def once(
    visit: Visit, act: Callable[[], str | None], *, works: Callable[[str], object], back: str
) -> str | None:
    """Call `act` under the project's lock, and return the secret that it made, if any.

    After a double click the browser shows only the second reply. So a repeat gets the same secret,
    for a few minutes and while it `works`. Any other repeat goes `back`.
    """
    token, digest = _token_and_digest(visit)
    with locked(visit.actor):
        earlier = Press.objects.filter(pk=digest).first()
        if earlier is None:
            secret = act()
            sealed = secret and seal(secret, meant_for=digest, password=token)
            Press.objects.create(digest=digest, sealed_secret=sealed, made_at=timezone.now())
            return secret
    if earlier.sealed_secret is None:
        raise NotCarriedOut(_REPEATED, back, messages.SUCCESS)
    secret = _secret_of(earlier, token)
    if secret is None or not works(secret):
        raise NotCarriedOut(f"{_REPEATED} What it showed then cannot be shown any more.", back)
    messages.success(visit, _REPEATED)
    return secret


def unless_repeated(request: HttpRequest, act: Callable[[], None]) -> None:
    """Like `once`, for a visitor who is not signed in. It takes no lock, so a race acts twice."""
    _, digest = _token_and_digest(request)
    if not Press.objects.filter(pk=digest).exists():
        act()
        with atomic_write():
            Press.objects.get_or_create(digest=digest, defaults={"made_at": timezone.now()})


def _token_and_digest(request: HttpRequest) -> tuple[str, str]:
    token = request.POST.get("csrfmiddlewaretoken") or new_secret()
    pressed = json.dumps([str(request.user.pk), request.get_full_path(), typed_in(request)])
    return token, salted_hmac(_PRESS_SALT, pressed, secret=token, algorithm="sha256").hexdigest()


def _secret_of(press: Press, token: str) -> str | None:
    if timezone.now() - press.made_at > SHOWN_AGAIN_FOR:
        return None
    try:
        return unseal(press.sealed_secret or "", meant_for=press.digest, password=token)
    except Unreadable:
        return None


def forget_secrets() -> None:
    old = Press.objects.filter(made_at__lt=timezone.now() - SHOWN_AGAIN_FOR)
    with atomic_write():
        old.filter(sealed_secret__gt="").update(sealed_secret="")


def expired_presses() -> QuerySet[Press]:
    """Presses that cannot be repeated: their sessions, and so their CSRF tokens, have ended."""
    age = timedelta(seconds=settings.SESSION_COOKIE_AGE)
    return Press.objects.filter(made_at__lt=timezone.now() - age)
