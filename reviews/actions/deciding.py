"""Deciding a request, or several at once."""

from uuid import UUID

from django.db import OperationalError

from feedback.client.errors import DeskError, Forbidden, StaleDigest, Unavailable
from feedback.client.wire.requests import Ballot, BulkBallot
from feedback.domain.actors import Actor, Permission
from feedback.log.redaction import redact
from feedback.log.writing import writing
from reviews.actions.closing import already_closed, expire_request
from reviews.actions.outcomes import foresee
from reviews.actions.voting import Vote, cast
from reviews.domain import tally
from reviews.models import Decision, Request
from reviews.models.requests import decisions_on, read_actions
from reviews.queries import check_rights, find_request, why_not_in_bulk


def decide(request_id: UUID, ballot: Ballot, *, actor: Actor, in_bulk: bool = False) -> Request:
    """Record a vote on the revision that the ballot quotes, and close the request if that is due.

    Repeating one's own decision changes nothing.
    """
    actor.require(Permission.REVIEW, Permission.DECIDE)
    vote = _read(find_request(request_id, actor=actor), ballot, actor)
    with writing(actor) as log:
        request = find_request(request_id, actor=actor)
        decisions = decisions_on(request.id)
        if _repeats(decisions, vote, actor):
            return request
        check_rights(request, actor)
        if not request.is_pending:
            raise already_closed(request)
        if request.digest != ballot.digest:
            raise _stale_digest()
        if in_bulk and (objection := why_not_in_bulk(request, vote.seen)):
            raise Forbidden(objection)
        if not request.is_overdue(log.now):
            voters = {d.actor for d in decisions if d.revision == vote.seen.number}
            cast(log, request, vote, earlier_voters=voters)
            return request
    # The deadline passed before its job ran. It still wins, in the desk's name.
    raise already_closed(expire_request(request.event_id, project_id=actor.project_id))


def decide_many(bulk: BulkBallot, *, actor: Actor) -> list[Request | DeskError]:
    """The request or an error for each item, in order. Each is decided in its own transaction."""
    actor.require(Permission.REVIEW, Permission.DECIDE)
    shared = bulk.model_dump(exclude={"items"}, exclude_none=True)
    outcomes: list[Request | DeskError] = []
    for item in bulk.items:
        ballot = Ballot.from_input({"digest": item.digest, **shared})
        try:
            outcomes.append(decide(item.request_id, ballot, actor=actor, in_bulk=True))
        except DeskError as error:
            outcomes.append(error)
        except OperationalError:
            outcomes.append(Unavailable("The database is busy. Send this item again."))
    return outcomes


def _read(request: Request, ballot: Ballot, actor: Actor) -> Vote:
    """A revision never changes, so the ballot can be checked against it without the lock."""
    # They may be repeating an edit that moved the request out of their reach.
    if (actor.id, ballot.digest) not in {(d.actor, d.digest) for d in decisions_on(request.id)}:
        check_rights(request, actor)
    seen = request.revision_with(ballot.digest)
    if seen is None:
        raise _stale_digest() if request.is_pending else already_closed(request)
    actions = tally.read_ballot(request.form, ballot, seen.proposed)
    signals = foresee(request, actions, by_a_person=True)
    return Vote(seen, actions, ballot.comment or None, redact(ballot.note) or None, signals)


def _stale_digest() -> StaleDigest:
    return StaleDigest("digest: this is not the request's current content. Read it again.")


def _repeats(decisions: list[Decision], vote: Vote, actor: Actor) -> bool:
    return any(
        decision.actor == actor.id
        and (decision.digest == vote.seen.digest or decision.revision == vote.seen.number)
        and tally.agree(read_actions(decision.actions), vote.actions)
        for decision in decisions
    )
