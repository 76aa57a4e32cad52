"""Voting on a request, or on several at once, and keeping drafts of votes."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any
from uuid import UUID

from django.db import OperationalError

from feedback.access.models import Member, User
from feedback.client.dialects import outcome_of
from feedback.client.errors import DeskError, Forbidden, StaleDigest, Unavailable
from feedback.client.wire.requests import BulkVoteDraft, RequestState, VoteDraft
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Permission
from feedback.extensions.redaction import redact
from feedback.learning.actions.signals import SignalDraft
from feedback.log.writing import Log, writing
from reviews.actions import queues
from reviews.actions.changes import (
    CheckedVote,
    record_columns,
    record_release,
    record_revision,
    record_vote,
)
from reviews.actions.outcomes import already_closed, close, expire_request
from reviews.actions.queues import RequiredQueues
from reviews.actions.recounts import note_shortfall, recount
from reviews.actions.signals import draft_signals
from reviews.domain import votes
from reviews.models import Decision, DraftDecision, Request
from reviews.models.decisions import decisions_on
from reviews.models.requests import read_actions
from reviews.policy.held_links import held_links_among
from reviews.policy.quorum import Quorum, quorum_of
from reviews.queries import check_rights, counts_in, find_request, requests_of, why_not_in_bulk


def decide(request_id: UUID, ballot: VoteDraft, *, actor: Actor, in_bulk: bool = False) -> Request:
    """Record a vote on the revision that the ballot quotes, and close the request if that is due.

    Repeating one's own decision changes nothing.
    """
    actor.require(Permission.REVIEW, Permission.DECIDE)
    request = find_request(request_id, actor=actor)
    vote = _check_vote(request, ballot, actor)
    signals = draft_signals(request, vote.actions, by_a_person=True)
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
            quorum = recount(log, quorum_of(request, decisions))
            _apply_vote(log, quorum, replace(vote, was_escalated=request.is_escalated), signals)
            return request
    # The deadline passed before its job ran. It still wins, in the desk's name.
    raise already_closed(expire_request(request.event_id, project_id=actor.project_id))


def decide_many(bulk: BulkVoteDraft, *, actor: Actor) -> list[Request | DeskError]:
    """The request or an error for each item, in order. Each is decided in its own transaction."""
    actor.require(Permission.REVIEW, Permission.DECIDE)
    shared = bulk.model_dump(exclude={"items"}, exclude_none=True)
    outcomes: list[Request | DeskError] = []
    for item in bulk.items:
        ballot = VoteDraft.from_input({"digest": item.digest, **shared})
        try:
            outcomes.append(decide(item.request_id, ballot, actor=actor, in_bulk=True))
        except DeskError as error:
            outcomes.append(error)
        except OperationalError:
            outcomes.append(Unavailable("The database is busy. Send this item again."))
    return outcomes


def _check_vote(request: Request, ballot: VoteDraft, actor: Actor) -> CheckedVote:
    """A revision never changes, so the ballot can be checked against it without the lock."""
    # They may be repeating an edit that moved the request out of their reach.
    if (actor.id, ballot.digest) not in {(d.actor, d.digest) for d in decisions_on(request.id)}:
        check_rights(request, actor)
    seen = request.revision_with(ballot.digest)
    if seen is None:
        raise _stale_digest() if request.is_pending else already_closed(request)
    actions = request.form.read(ballot, seen.proposed)
    return CheckedVote(seen, actions, ballot.comment or None, redact(ballot.note) or None)


def _stale_digest() -> StaleDigest:
    return StaleDigest("digest: this is not the request's current content. Read it again.")


def _repeats(decisions: list[Decision], vote: CheckedVote, actor: Actor) -> bool:
    return any(
        decision.actor == actor.id
        and decision.lapse is None
        and (decision.digest == vote.seen.digest or decision.revision == vote.seen.number)
        and votes.actions_agree(read_actions(decision.actions), vote.actions)
        for decision in decisions
    )


def _apply_vote(
    log: Log, quorum: Quorum, vote: CheckedVote, signals: list[SignalDraft] | None
) -> None:
    """A vote may revise a request, hand it on to another queue, or close it."""
    request = quorum.request
    result = votes.count_votes(
        vote.actions,
        voter=log.actor.id,
        proposal=vote.seen.proposed,
        earlier_voters=quorum.voters,
        required=quorum.policy.approvals_required,
    )
    route = queues.queues_after_vote(log, quorum, vote, result)
    if route.ahead and route.ahead[0] != request.queue:
        _move_to_next_queue(log, request, vote, route, revises=result.revises)
    else:
        if result.revises:
            onward = route.ahead[1:]
            record_revision(log, request, vote.actions, onward=onward, policies=route.policies)
        record_vote(log, request, vote)
        if route.ahead:
            _free_voter(log, request)
    if result.state is not RequestState.REJECTED and not _is_single_vote(quorum, route):
        _note_held_links(log, quorum_of(request))
    if route.ahead:
        note_shortfall(quorum_of(request))
    else:
        close(log, request, outcome_of(vote.actions), actions=vote.actions, signals=signals)


def _is_single_vote(quorum: Quorum, route: RequiredQueues) -> bool:
    """Most requests take one vote from anyone, and are spared the queries."""
    return not quorum.votes and not any(p.exclude_requester for p in route.policies.values())


def _note_held_links(log: Log, quorum: Quorum) -> None:
    request = quorum.request
    if new := [link for link in held_links_among(quorum) if link not in request.held_links]:
        with log.acting_as(Actor.system(request.project_id)):
            record_columns(
                log, "request.link_held", request, held_links=[*request.held_links, *new]
            )


def _move_to_next_queue(
    log: Log, request: Request, vote: CheckedVote, route: RequiredQueues, *, revises: bool
) -> None:
    """The vote goes along only if its voter may decide in the next queue."""
    (queue, *onward), policies = route.ahead, route.policies
    goes_along = counts_in(queue, policies[queue.name], request, log.actor)
    if not goes_along:
        if revises:
            record_revision(log, request, vote.actions, onward=route.ahead, policies=policies)
        record_vote(log, request, vote)
    queues.move_to_queue(log, request, queue, asked=request.asked_queue_id or request.queue_id)
    proposal = vote.actions if revises else vote.seen.proposed
    record_revision(log, request, proposal, onward=onward, policies=policies)
    if goes_along:
        record_vote(log, request, vote)


def _free_voter(log: Log, request: Request) -> None:
    """The next approver would pass over a request that still seemed to be someone else's."""
    if request.claimant == log.actor.id:
        record_release(log, request)
    if request.assigned_to == log.actor.id:
        record_columns(log, "request.assigned", request, assigned_to=None)


def save_draft(
    page: str, request_ids: Collection[UUID], fields: dict[str, list[str]], *, actor: Actor
) -> None:
    """Under the project's lock, so that none outlasts a request that is closing."""
    actor.require(Permission.REVIEW)
    pending = requests_of(actor).filter(pk__in=request_ids, state=RequestState.PENDING)
    with writing(actor):
        if still_open := list(pending.select_related(None).only("pk")):
            draft, _ = DraftDecision.objects.update_or_create(
                actor=actor.id, page=page, defaults={"fields": fields}
            )
            draft.requests.add(*still_open)


def discard_draft(page: str, *, actor: Actor) -> None:
    with writing(actor):
        DraftDecision.objects.filter(actor=actor.id, page=page).delete()


def discard_on_signing_out(*, user: User | None, **_: Any) -> None:
    theirs = [member.actor_id for member in Member.objects.filter(user=user)] if user else []
    with atomic_write():
        DraftDecision.objects.filter(actor__in=theirs).delete()
