"""Whose account a provider's word opens. It never makes one."""

from typing import Any

from allauth.socialaccount.models import SocialAccount
from django.conf import settings

from feedback.access.models import OneTimeLink, User
from feedback.access.queries import memberships
from feedback.access.secrets import hash_secret
from feedback.access.sso import vendors
from feedback.access.sso.refusals import Refusal, Refused
from feedback.db.transactions import atomic_write

type Claims = dict[str, Any]


def uid_of(claims: Claims) -> str:
    """A digest, because a subject may be longer than allauth's column."""
    return hash_secret(claims["sub"])


def recognise(claims: Claims) -> User:
    """By address the first time, and by subject ever after: addresses change hands."""
    bindings = SocialAccount.objects.filter(provider=settings.OIDC_ISSUER)
    if binding := bindings.filter(uid=uid_of(claims)).first():
        return _as_member(binding.user, binding.user.email)
    email = _verified_email(claims)
    with atomic_write():
        user = _as_member(User.objects.select_for_update().filter(email=email).first(), email)
        new = {"provider": settings.OIDC_ISSUER, "uid": uid_of(claims)}
        if bindings.get_or_create(user=user, defaults=new)[0].uid != new["uid"]:
            raise Refused(Refusal.BOUND_TO_ANOTHER, email=email)
        # An admin may have seen the invitation, and the account is in use from now on.
        OneTimeLink.objects.filter(user=user, purpose=OneTimeLink.Purpose.CHOOSE_PASSWORD).delete()
    return user


def _as_member(user: User | None, email: str) -> User:
    if user is None or not memberships(user).exists():
        raise Refused(Refusal.NOT_A_MEMBER, email=email)
    return user


def _verified_email(claims: Claims) -> str:
    given = claims.get("email")
    if not isinstance(given, str) or "@" not in given or not given.isprintable():
        raise Refused(Refusal.NO_EMAIL)
    # Only ASCII is folded: the lower case of the kelvin sign is someone else's `k`.
    email = "".join(each.lower() if each.isascii() else each for each in given)
    if not vendors.vouches_for(email, claims):
        refusal = Refusal.NOT_GOOGLES if vendors.is_google() else Refusal.UNVERIFIED
        raise Refused(refusal, email=email)
    return email
