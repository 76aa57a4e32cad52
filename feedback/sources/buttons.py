"""The thumbs button: minting its token, and voting with the token.

A token is sealed, so its holder can neither read nor alter it, and the desk stores none.
A vote is a chain of signals, each of which retracts the one before it.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.utils import timezone
from django.utils.crypto import salted_hmac

from feedback.access.models import Key
from feedback.access.queries import suspension_of
from feedback.access.secrets import KEY_PREFIX, TOKEN_PREFIX
from feedback.client.documents import canonical
from feedback.client.errors import Conflict, Forbidden, Invalid, Unauthorized
from feedback.client.wire.base import Wire
from feedback.client.wire.buttons import Button, ButtonFields, ButtonToken, ButtonVote, CastVote
from feedback.client.wire.signals import SignalSubmission
from feedback.domain.actors import Actor, Permission, Via
from feedback.extensions.redaction import redact
from feedback.learning.actions.capture import capture_signal
from feedback.learning.models import Signal
from feedback.learning.policy import Vocabulary
from feedback.learning.queries.signals import require_own_signal
from feedback.outbound.sealing import Unreadable, seal, unseal
from feedback.sources import receipts

_PREFIX = "fdb_"
#: A token travels in a header, and proxies commonly limit a header to 8 kB.
_LONGEST_TOKEN = 6000

_MEANT_FOR = "button"
_TO_URL_SAFE, _FROM_URL_SAFE = str.maketrans("+/", "-_", "="), str.maketrans("-_", "+/")

MOST_CHANGES = 10

_ACTIONS = {"up": "approve", "down": "reject"}
_THUMBS = {action: thumb for thumb, action in _ACTIONS.items()}
_ONE_VOTE_FOR = (
    *("actor", "producer", "task_type"),
    *("artifact_type", "artifact_id", "artifact_version"),
)


class BadToken(Unauthorized):
    title = "The button's token is missing, wrong or revoked"


class TokenExpired(Unauthorized):
    code, title = "token-expired", "The button's token has expired"


class VoteClosed(Conflict):
    code, title = "vote-closed", "The vote can no longer be changed"


class ButtonTerms(Wire):
    """What a token holds."""

    key_id: UUID
    #: Tokens that have the same `vote_id` share one vote.
    vote_id: UUID
    expires_at: datetime
    fields: ButtonFields


@dataclass(frozen=True)
class ButtonVoter:
    terms: ButtonTerms
    actor: Actor


def mint_token(button: Button, *, actor: Actor) -> ButtonToken:
    """Whatever would make the vote fail is refused now, where a developer sees the error."""
    actor.require(Permission.WRITE)
    if actor.is_person:
        raise Forbidden("A button's token is minted with an app's key, not a personal token.")
    actor.require_graph(button.producer)
    Vocabulary.of(actor.project_id).check_artifact_type(button.artifact_type)
    terms = ButtonTerms(
        key_id=UUID(actor.id.removeprefix("key:")),
        vote_id=_vote_id(button, actor.project_id),
        expires_at=timezone.now() + timedelta(seconds=button.expires_in),
        fields=ButtonFields(**button.model_dump(exclude={"expires_in"})),
    )
    chain = _chain_of(terms, actor) if button.actor else []
    if chain and not _is_erased(chain):
        require_own_signal(chain[-1], actor)
    vote = _THUMBS[chain[-1].action] if chain and not _is_erased(chain) else None
    return ButtonToken(token=_token_for(terms), expires_at=terms.expires_at, vote=vote)


def voter_with(token: str) -> ButtonVoter:
    """A token's holder acts in the name of the key that minted it, until that key is revoked."""
    terms = _opened(token)
    key = Key.objects.filter(pk=terms.key_id, revoked_at=None).first()
    if key is None:
        raise BadToken("The key that minted this token has been revoked.")
    if key.member and suspension_of(key.member.user_id):
        raise BadToken("The account that minted this token is suspended.")
    if terms.expires_at <= timezone.now():
        raise TokenExpired("This token has expired. The app's backend can mint another.")
    minter = key.as_actor()
    permissions = minter.permissions & {Permission.WRITE}
    return ButtonVoter(terms, replace(minter, via=Via.BUTTON, permissions=permissions))


def cast_vote(terms: ButtonTerms, vote: ButtonVote, *, actor: Actor) -> CastVote:
    """Each place in the chain has its own idempotency key, so a racing vote fails and retries."""
    for _ in range(MOST_CHANGES + 2):
        chain = _chain_of(terms, actor)
        if _is_erased(chain):
            raise VoteClosed("This vote has been erased, and cannot be cast again.")
        if chain and _is_repeat(vote, chain[-1]):
            return CastVote(vote=vote.vote, changes_left=MOST_CHANGES + 1 - len(chain))
        if len(chain) > MOST_CHANGES:
            raise VoteClosed(f"A vote can be changed at most {MOST_CHANGES} times.")
        with suppress(Conflict):
            capture_signal(_next_signal(terms, vote, chain), actor=actor)
            return CastVote(vote=vote.vote, changes_left=MOST_CHANGES - len(chain))
    raise VoteClosed("Other feedback has taken this vote's place.")


def _token_for(terms: ButtonTerms) -> str:
    sealed = seal(terms.model_dump_json(exclude_none=True), meant_for=_MEANT_FOR)
    token = _PREFIX + sealed.translate(_TO_URL_SAFE)
    if len(token) > _LONGEST_TOKEN:
        raise Invalid.field("body", f"would make a token of over {_LONGEST_TOKEN} characters")
    return token


def _opened(token: str) -> ButtonTerms:
    if token.startswith((KEY_PREFIX, TOKEN_PREFIX)):
        raise BadToken(
            "This route takes a button's token, from `POST /button-tokens`, and never a key. "
            "If this key has been in a web page, revoke it."
        )
    if not token.startswith(_PREFIX):
        raise BadToken("Send a button's token, in the header `Authorization: Bearer TOKEN`.")
    sealed = token.removeprefix(_PREFIX).translate(_FROM_URL_SAFE)
    try:
        text = unseal(sealed + "=" * (-len(sealed) % 4), meant_for=_MEANT_FOR)
    except Unreadable:
        raise BadToken("This token was not minted by this desk, or has been altered.") from None
    return ButtonTerms.from_reply(json.loads(text))


def _vote_id(button: Button, project_id: UUID) -> UUID:
    """A known end user always gets the same id, so reloading a page gives them no second vote.

    The id outlives an erasure, so it is a keyed hash that cannot be traced back to the user.
    """
    if button.actor is None:
        return uuid4()
    named = canonical([str(project_id), *(str(getattr(button, n)) for n in _ONE_VOTE_FOR)])
    return UUID(bytes=salted_hmac("button vote", named, algorithm="sha256").digest()[:16])


def _chain_of(terms: ButtonTerms, actor: Actor) -> list[Signal]:
    keys = (_key(terms, place) for place in range(MOST_CHANGES + 1))
    return receipts.signals_under(actor.project_id, keys)


def _is_erased(chain: Sequence[Signal]) -> bool:
    return any(signal.is_erased for signal in chain)


def _key(terms: ButtonTerms, place: int) -> str:
    return f"button:{terms.vote_id}:{place}"


def _payload(vote: ButtonVote) -> dict[str, str]:
    reason = (vote.reason or "").strip()
    return {"reason": reason} if reason else {}


def _is_repeat(vote: ButtonVote, last: Signal) -> bool:
    """The same thumb without a reason leaves an earlier reason standing."""
    reason = redact(_payload(vote)).get("reason")
    return last.action == _ACTIONS[vote.vote] and reason in (None, last.payload.get("reason"))


def _next_signal(terms: ButtonTerms, vote: ButtonVote, chain: Sequence[Signal]) -> SignalSubmission:
    fields = terms.fields.model_dump(exclude_none=True)
    thread_id = fields.pop("thread_id", None)
    return SignalSubmission.from_input(
        {
            **fields,
            "action": _ACTIONS[vote.vote],
            "payload": _payload(vote),
            "channel": "button",
            "correction_of": chain[-1].id if chain else None,
            "idempotency_key": _key(terms, len(chain)),
            "execution_context": {"thread_id": thread_id} if thread_id else None,
        }
    )
