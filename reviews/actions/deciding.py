"""Deciding a request."""

from uuid import UUID

from feedback.client.errors import StaleDigest
from feedback.client.wire.events import FeedbackStatus
from feedback.client.wire.requests import Ballot, RequestState
from feedback.domain.actors import Actor, Permission
from feedback.log.redaction import redact
from feedback.log.writing import Log, writing
from feedback.records.actions import advance
from reviews.actions.closing import already_closed, close, expire_request
from reviews.domain import tally
from reviews.models import Decision, Request, Revision
from reviews.models.requests import read_actions
from reviews.queries import check_rights, find_request


def decide(request_id: UUID, ballot: Ballot, *, actor: Actor) -> Request:
    """Record a vote on the revision that the ballot quotes, and close the request if that is due.

    Repeating one's own decision changes nothing.
    """
    actor.require(Permission.REVIEW, Permission.DECIDE)
    request = find_request(request_id, actor=actor)
    check_rights(request, actor)
    seen = request.revisions.filter(digest=ballot.digest).first()
    if seen is None:
        raise _stale_digest() if request.is_pending else already_closed(request)
    # A revision never changes, so the ballot can be checked against it without the lock.
    actions = tally.read_ballot(request.form, ballot, seen.proposed)
    note = redact(ballot.note) or None
    with writing(actor) as log:
        request = find_request(request_id, actor=actor)
        check_rights(request, actor)  # The queue may have changed while we waited.
        decisions = list(request.decisions.all())
        if _repeats(decisions, seen, actions, actor):
            return request
        if not request.is_pending:
            raise already_closed(request)
        if request.digest != ballot.digest:
            raise _stale_digest()
        if request.expires_at is None or log.now < request.expires_at:
            voters = {d.actor for d in decisions if d.revision == seen.number}
            _vote(log, request, seen, actions, voters, comment=ballot.comment or None, note=note)
            return request
    # The deadline passed before its job ran. It still wins, in the desk's name.
    raise already_closed(expire_request(request.event_id, project_id=actor.project_id))


def _stale_digest() -> StaleDigest:
    return StaleDigest("digest: this is not the request's current content. Read it again.")


def _repeats(
    decisions: list[Decision], seen: Revision, actions: tally.Actions, actor: Actor
) -> bool:
    return any(
        decision.actor == actor.id
        and (decision.digest == seen.digest or decision.revision == seen.number)
        and tally.agree(read_actions(decision.actions), actions)
        for decision in decisions
    )


def _vote(
    log: Log,
    request: Request,
    seen: Revision,
    actions: tally.Actions,
    earlier_voters: set[str],
    *,
    comment: str | None,
    note: str | None,
) -> None:
    result = tally.count(
        actions,
        voter=log.actor.id,
        proposal=seen.proposed,
        earlier_voters=earlier_voters,
        required=seen.rules.approvals_required,
        required_if_revised=request.queue.rules.approvals_required,
    )
    if result.revises:
        _revise(log, request, actions)
    decision = Decision.objects.create(
        request=request,
        revision=request.revision,
        digest=seen.digest,
        actor=log.actor.id,
        via=log.actor.via,
        verdict=tally.summary(actions).value,
        actions=[action.as_input() for action in actions],
        comment=comment,
        note=note,
        created_at=log.now,
    )
    facts = {
        "request_id": request.id,
        "decision_id": decision.id,
        "revision": decision.revision,
        "verdict": decision.verdict,
    }
    content = {name: getattr(decision, name) for name in ("digest", "actions", "comment", "note")}
    log.append("request.voted", about=request.event_id, facts=facts, content=content)
    advance(log, request.event, FeedbackStatus.ACKNOWLEDGED)
    if result.state is not RequestState.PENDING:
        close(log, request, result.state, actions=actions)


def _revise(log: Log, request: Request, actions: tally.Actions) -> None:
    proposal = [action.as_input() for action in actions]
    request.revision += 1
    request.digest = request.digest_for(request.revision, proposal)
    request.save(update_fields=("revision", "digest"))
    revision = Revision.objects.create(
        request=request,
        number=request.revision,
        digest=request.digest,
        proposal=proposal,
        policy=request.queue.policy,
        author=log.actor.id,
        created_at=log.now,
    )
    facts = {"request_id": request.id, "revision_id": revision.id, "number": revision.number}
    content = {"digest": revision.digest, "proposal": proposal, "policy": revision.policy}
    log.append("request.revised", about=request.event_id, facts=facts, content=content)
