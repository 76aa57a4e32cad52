"""What a vote does: it may revise a request, move it to another queue, or close it."""

from dataclasses import dataclass

from feedback.client.dialects import outcome_of
from feedback.client.errors import Forbidden
from feedback.client.wire.events import FeedbackStatus
from feedback.client.wire.requests import RequestState
from feedback.domain.actors import Actor
from feedback.learning.drafts import Draft
from feedback.log.statements import insert_all
from feedback.log.writing import Log
from feedback.records.actions import advance
from reviews.actions import outcomes, placing
from reviews.actions.closing import close
from reviews.actions.queues import queue_named
from reviews.actions.recording import record
from reviews.domain import tally
from reviews.domain.auto_rules import Case, barring
from reviews.domain.calls import calls_asked, calls_sent
from reviews.models import Decision, Queue, Request, Revision
from reviews.queries import has_rights
from reviews.rules import auto_rules


@dataclass(frozen=True)
class Vote:
    seen: Revision
    actions: tally.Actions
    comment: str | None = None
    note: str | None = None
    #: What is to be recorded if this vote closes the request.
    signals: list[Draft] | None = None


def cast(log: Log, request: Request, vote: Vote, *, earlier_voters: set[str]) -> None:
    result = tally.count(
        vote.actions,
        voter=log.actor.id,
        proposal=vote.seen.proposed,
        earlier_voters=earlier_voters,
        required=vote.seen.rules.approvals_required,
        required_if_revised=request.queue.rules.approvals_required,
    )
    ahead = _queues_ahead(log, request, vote, result)
    if ahead and ahead[0] != request.queue:
        _hand_on(log, request, vote, ahead, revises=result.revises)
        return
    if result.revises:
        _revise(log, request, vote.actions, onward=ahead[1:])
    record_vote(log, request, vote)
    if ahead:
        _free_voter(log, request)
    else:
        close(log, request, outcome_of(vote.actions), actions=vote.actions)
        outcomes.note(log, request, vote.signals)


def _queues_ahead(log: Log, request: Request, vote: Vote, result: tally.Tally) -> list[Queue]:
    """The queues that will still lack approvals after this vote, the present one first.

    An edit needs the queue that it was made in as well as those that its new arguments call for.
    Otherwise one person could lower an amount, change the payee too, and approve alone.
    """
    if result.state is RequestState.REJECTED:
        return []
    here = request.queue
    if result.revises:
        needed = placing.itinerary([*_run_rules_again(log, request, vote.actions), here])
    else:
        needed = [here, *(queue_named(log, name) for name in vote.seen.onward)]
    stays = here in needed and result.state is RequestState.PENDING
    others = [q for q in needed if q != here and not _is_enough(log.actor, request, q)]
    return [here, *others] if stays else others


def _run_rules_again(log: Log, request: Request, actions: tally.Actions) -> list[Queue]:
    """The queues that a proposal belongs in, unless an auto rule would have rejected it."""
    form, graph = request.form, request.event.graph_id
    calls = calls_sent(form, graph, actions)
    touched = placing.queues_touched(log, calls, named=request.asked_queue or request.queue)
    asked = Case(calls_asked(form, graph), {request.queue.name: request.queue.rules})
    edited = Case(calls, {queue.name: queue.rules for queue in touched})
    if name := barring(auto_rules(request.project_id), asked=asked, edited=edited):
        raise Forbidden(f"The auto rule {name!r} rejects this, so an edit cannot approve it.")
    return touched


def _counts_in(actor: Actor, request: Request, queue: Queue) -> bool:
    return has_rights(request, actor, queue, queue.rules)


def _is_enough(actor: Actor, request: Request, queue: Queue) -> bool:
    return queue.rules.approvals_required == 1 and _counts_in(actor, request, queue)


def _hand_on(log: Log, request: Request, vote: Vote, ahead: list[Queue], *, revises: bool) -> None:
    """The vote goes along only if its voter may decide in the next queue."""
    goes_along = _counts_in(log.actor, request, ahead[0])
    if not goes_along:
        if revises:
            _revise(log, request, vote.actions, onward=ahead)
        record_vote(log, request, vote)
    placing.move(log, request, ahead[0])
    _revise(log, request, vote.actions if revises else vote.seen.proposed, onward=ahead[1:])
    if goes_along:
        record_vote(log, request, vote)


def _free_voter(log: Log, request: Request) -> None:
    """The next approver would pass over a request that still seemed to be someone else's."""
    if request.claimant == log.actor.id:
        record(log, "request.released", request, claimed_by=None, claimed_until=None)
    if request.assigned_to == log.actor.id:
        record(log, "request.assigned", request, assigned_to=None)


def record_vote(log: Log, request: Request, vote: Vote) -> None:
    decision = Decision(
        request=request,
        revision=request.revision,
        digest=vote.seen.digest,
        actor=log.actor.id,
        via=log.actor.via,
        verdict=tally.summary(vote.actions).value,
        actions=[action.as_input() for action in vote.actions],
        comment=vote.comment,
        note=vote.note,
        created_at=log.now,
    )
    insert_all([decision])
    facts = {
        "request_id": request.id,
        "decision_id": decision.id,
        "revision": decision.revision,
        "verdict": decision.verdict,
    }
    content = {name: getattr(decision, name) for name in ("digest", "actions", "comment", "note")}
    log.append("request.voted", about=request.event_id, facts=facts, content=content)
    advance(log, request.event, FeedbackStatus.ACKNOWLEDGED)


def _revise(
    log: Log, request: Request, actions: tally.Actions | None, *, onward: list[Queue]
) -> None:
    proposal = None if actions is None else [action.as_input() for action in actions]
    request.revision += 1
    request.digest = request.digest_for(request.revision, proposal)
    request.save(update_fields=("revision", "digest"))
    revision = Revision.objects.create(
        request=request,
        number=request.revision,
        digest=request.digest,
        proposal=proposal,
        policy=request.queue.policy,
        onward=[queue.name for queue in onward],
        author=log.actor.id,
        created_at=log.now,
    )
    facts = {"request_id": request.id, "revision_id": revision.id, "number": revision.number}
    content = {name: getattr(revision, name) for name in ("digest", "proposal", "policy", "onward")}
    log.append("request.revised", about=request.event_id, facts=facts, content=content)
