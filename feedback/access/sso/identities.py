"""Which account a provider's claims open, and each reason to refuse a sign-in."""

from enum import Enum
from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings

from feedback.access.models import OneTimeLink, User
from feedback.access.queries import memberships
from feedback.access.secrets import hash_secret
from feedback.access.sso import vendors
from feedback.db.transactions import atomic_write

_SEE_THE_LOG = "Try again. If it lasts, the desk's operator will find the cause in its log."

type Claims = dict[str, Any]


class RefusalReason(Enum):
    CANCELLED = (
        403,
        "Sign-in was cancelled",
        "You cancelled it, or the provider does not let you use this desk.",
    )
    LAPSED = (
        400,
        "This sign-in has lapsed",
        "It was begun in another browser, was used already, or took over ten minutes.",
    )
    UNREACHABLE = (503, "The provider cannot be reached", _SEE_THE_LOG)
    UNSOUND = (502, "The provider's answer was not accepted", _SEE_THE_LOG)
    NO_EMAIL = (
        403,
        "The provider gave no email address",
        "The desk knows its members by their addresses. Ask whoever runs the provider to share it.",
    )
    UNVERIFIED = (
        403,
        "Your email address is not verified",
        "The provider does not vouch for {email}. Verify it there, and try again. If you cannot, "
        "the desk's operator can trust your domain with FEEDBACK_OIDC_TRUSTED_DOMAINS.",
    )
    NOT_GOOGLES = (
        403,
        "Your email address is not verified",
        "Google vouches only for Gmail and Google Workspace accounts, and {email} is neither. "
        "Choose your work account there, or ask an admin for another way in.",
    )
    NOT_A_MEMBER = (
        403,
        "You are not a member",
        "{email} has access to no project here. Ask an admin to add that address.",
    )
    BOUND_TO_ANOTHER = (
        403,
        "This account belongs to another sign-in",
        "{email} is bound to a different account at the provider. If yours was made anew, ask the "
        "desk's operator to run `feedback-desk unbinduser`.",
    )


class SignInRefused(Exception):
    def __init__(self, refusal: RefusalReason, *, email: str = "", cause: str = "") -> None:
        """`cause` is for the operator's log, never for the page."""
        super().__init__(cause)
        self.status, self.heading, detail = refusal.value
        self.detail, self.cause = detail.format(email=email), cause


def uid_of(claims: Claims) -> str:
    """A digest, because a subject may be longer than allauth's column."""
    return hash_secret(claims["sub"])


def recognise(claims: Claims) -> User:
    """Find the account: by email address the first time, and by subject from then on.

    An address can pass to another person. This never makes an account.
    """
    bindings = SocialAccount.objects.filter(provider=settings.OIDC_ISSUER)
    if binding := bindings.filter(uid=uid_of(claims)).first():
        return _as_member(binding.user, binding.user.email)
    email = _verified_email(claims)
    with atomic_write():
        user = _as_member(User.objects.select_for_update().filter(email=email).first(), email)
        new = {"provider": settings.OIDC_ISSUER, "uid": uid_of(claims)}
        if bindings.get_or_create(user=user, defaults=new)[0].uid != new["uid"]:
            raise SignInRefused(RefusalReason.BOUND_TO_ANOTHER, email=email)
        # An admin may have seen the invitation, and the account is in use from now on.
        OneTimeLink.objects.filter(user=user, purpose=OneTimeLink.Purpose.CHOOSE_PASSWORD).delete()
    return user


def _as_member(user: User | None, email: str) -> User:
    if user is None or not memberships(user).exists():
        raise SignInRefused(RefusalReason.NOT_A_MEMBER, email=email)
    return user


def _verified_email(claims: Claims) -> str:
    given = claims.get("email")
    if not isinstance(given, str) or "@" not in given or not given.isprintable():
        raise SignInRefused(RefusalReason.NO_EMAIL)
    # Only ASCII is folded: the lower case of the kelvin sign is someone else's `k`.
    email = "".join(each.lower() if each.isascii() else each for each in given)
    if not vendors.vouches_for(email, claims):
        refusal = RefusalReason.NOT_GOOGLES if vendors.is_google() else RefusalReason.UNVERIFIED
        raise SignInRefused(refusal, email=email)
    return email
