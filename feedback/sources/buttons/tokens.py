"""A button's token. It is sealed, so its holder can neither read nor alter it. None is stored."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from django.utils import timezone

from feedback.access.models import Key
from feedback.access.queries import suspension_of
from feedback.access.secrets import KEY_PREFIX, TOKEN_PREFIX
from feedback.client.errors import Invalid, Unauthorized
from feedback.client.wire.base import Wire
from feedback.client.wire.buttons import ButtonFields
from feedback.domain.actors import Actor, Permission, Via
from feedback.outbound.sealing import Unreadable, seal, unseal

PREFIX = "fdb_"
#: It travels in a header, and proxies commonly allow one 8 kB.
LONGEST_TOKEN = 6000

_MEANT_FOR = "button"
_TO_URL_SAFE, _FROM_URL_SAFE = str.maketrans("+/", "-_", "="), str.maketrans("-_", "+/")


class BadToken(Unauthorized):
    title = "The button's token is missing, wrong or revoked"


class TokenExpired(Unauthorized):
    code, title = "token-expired", "The button's token has expired"


class Grant(Wire):
    key_id: UUID
    #: Tokens that have the same one share a vote.
    vote_id: UUID
    expires_at: datetime
    fields: ButtonFields


@dataclass(frozen=True)
class Voter:
    grant: Grant
    actor: Actor


def token_for(grant: Grant) -> str:
    sealed = seal(grant.model_dump_json(exclude_none=True), meant_for=_MEANT_FOR)
    token = PREFIX + sealed.translate(_TO_URL_SAFE)
    if len(token) > LONGEST_TOKEN:
        raise Invalid.field("body", f"would make a token of over {LONGEST_TOKEN} characters")
    return token


def voter_with(token: str) -> Voter:
    """Its holder acts in the name of the key that minted it, for as long as that key lives."""
    grant = _opened(token)
    key = Key.objects.filter(pk=grant.key_id, revoked_at=None).first()
    if key is None:
        raise BadToken("The key that minted this token has been revoked.")
    if key.member and suspension_of(key.member.user_id):
        raise BadToken("The account that minted this token is suspended.")
    if grant.expires_at <= timezone.now():
        raise TokenExpired("This token has expired. The app's backend can mint another.")
    minter = key.as_actor()
    permissions = minter.permissions & {Permission.WRITE}
    return Voter(grant, replace(minter, via=Via.BUTTON, permissions=permissions))


def _opened(token: str) -> Grant:
    if token.startswith((KEY_PREFIX, TOKEN_PREFIX)):
        raise BadToken(
            "This route takes a button's token, from `POST /button-tokens`, and never a key. "
            "If this key has been in a web page, revoke it."
        )
    if not token.startswith(PREFIX):
        raise BadToken("Send a button's token, in the header `Authorization: Bearer TOKEN`.")
    sealed = token.removeprefix(PREFIX).translate(_FROM_URL_SAFE)
    try:
        text = unseal(sealed + "=" * (-len(sealed) % 4), meant_for=_MEANT_FOR)
    except Unreadable:
        raise BadToken("This token was not minted by this desk, or has been altered.") from None
    return Grant.from_reply(json.loads(text))
