"""Minting a token, and voting with it. A vote is a chain of signals, each retracting the last."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from uuid import UUID, uuid4

from django.utils import timezone
from django.utils.crypto import salted_hmac

from feedback.client.documents import canonical
from feedback.client.errors import Conflict, Forbidden
from feedback.client.wire.buttons import Button, ButtonFields, ButtonToken, ButtonVote, CastVote
from feedback.client.wire.signals import SignalSubmission
from feedback.domain.actors import Actor, Permission
from feedback.extensions.redaction import redact
from feedback.learning.actions.capture import capture_signal
from feedback.learning.models import Signal
from feedback.learning.policy import Vocabulary
from feedback.learning.queries.signals import require_own_signal
from feedback.sources import receipts
from feedback.sources.buttons.tokens import Grant, token_for

MOST_CHANGES = 10

_ACTIONS = {"up": "approve", "down": "reject"}
_THUMBS = {action: thumb for thumb, action in _ACTIONS.items()}
_ONE_VOTE_FOR = (
    *("actor", "producer", "task_type"),
    *("artifact_type", "artifact_id", "artifact_version"),
)


class VoteClosed(Conflict):
    code, title = "vote-closed", "The vote can no longer be changed"


def mint_token(button: Button, *, actor: Actor) -> ButtonToken:
    """What would have a vote refused is refused now, where a developer sees it."""
    actor.require(Permission.WRITE)
    if actor.is_person:
        raise Forbidden("A button's token is minted with an app's key, not a personal token.")
    actor.require_graph(button.producer)
    Vocabulary.of(actor.project_id).check_artifact_type(button.artifact_type)
    grant = Grant(
        key_id=UUID(actor.id.removeprefix("key:")),
        vote_id=_vote_id(button, actor.project_id),
        expires_at=timezone.now() + timedelta(seconds=button.expires_in),
        fields=ButtonFields(**button.model_dump(exclude={"expires_in"})),
    )
    chain = _chain_of(grant, actor) if button.actor else []
    if chain and not _is_erased(chain):
        require_own_signal(chain[-1], actor)
    vote = _THUMBS[chain[-1].action] if chain and not _is_erased(chain) else None
    return ButtonToken(token=token_for(grant), expires_at=grant.expires_at, vote=vote)


def _vote_id(button: Button, project_id: UUID) -> UUID:
    """Reloading a page gives a known end user no second vote. Keyed, as it outlives erasure."""
    if button.actor is None:
        return uuid4()
    named = canonical([str(project_id), *(str(getattr(button, n)) for n in _ONE_VOTE_FOR)])
    return UUID(bytes=salted_hmac("button vote", named, algorithm="sha256").digest()[:16])


def cast_vote(grant: Grant, vote: ButtonVote, *, actor: Actor) -> CastVote:
    """Each place in the chain has its own idempotency key, so of two at once one looks again."""
    for _ in range(MOST_CHANGES + 2):
        chain = _chain_of(grant, actor)
        if _is_erased(chain):
            raise VoteClosed("This vote has been erased, and cannot be cast again.")
        if chain and _is_repeat(vote, chain[-1]):
            return CastVote(vote=vote.vote, changes_left=MOST_CHANGES + 1 - len(chain))
        if len(chain) > MOST_CHANGES:
            raise VoteClosed(f"A vote can be changed at most {MOST_CHANGES} times.")
        with suppress(Conflict):
            capture_signal(_next_signal(grant, vote, chain), actor=actor)
            return CastVote(vote=vote.vote, changes_left=MOST_CHANGES - len(chain))
    raise VoteClosed("Other feedback has taken this vote's place.")


def _chain_of(grant: Grant, actor: Actor) -> list[Signal]:
    keys = (_key(grant, place) for place in range(MOST_CHANGES + 1))
    return receipts.signals_under(actor.project_id, keys)


def _is_erased(chain: Sequence[Signal]) -> bool:
    return any(signal.is_erased for signal in chain)


def _key(grant: Grant, place: int) -> str:
    return f"button:{grant.vote_id}:{place}"


def _payload(vote: ButtonVote) -> dict[str, str]:
    reason = (vote.reason or "").strip()
    return {"reason": reason} if reason else {}


def _is_repeat(vote: ButtonVote, last: Signal) -> bool:
    """The same thumb without a reason leaves an earlier reason standing."""
    reason = redact(_payload(vote)).get("reason")
    return last.action == _ACTIONS[vote.vote] and reason in (None, last.payload.get("reason"))


def _next_signal(grant: Grant, vote: ButtonVote, chain: Sequence[Signal]) -> SignalSubmission:
    fields = grant.fields.model_dump(exclude_none=True)
    thread_id = fields.pop("thread_id", None)
    return SignalSubmission.from_input(
        {
            **fields,
            "action": _ACTIONS[vote.vote],
            "payload": _payload(vote),
            "channel": "button",
            "correction_of": chain[-1].id if chain else None,
            "idempotency_key": _key(grant, len(chain)),
            "execution_context": {"thread_id": thread_id} if thread_id else None,
        }
    )
