"""Who has a request, and what a person may do about that."""

from dataclasses import dataclass

from feedback.access.queries import actor_names
from feedback.domain.actors import Actor, Permission
from reviews.console.drafts import drafted_among
from reviews.models import Request
from reviews.presentation.listing import PRIORITIES
from reviews.presentation.queries import may_review, needs_an_answer
from reviews.queries import deciders


@dataclass(frozen=True)
class Triage:
    claimant: str | None
    assignee: str | None
    candidates: list[str]
    may_claim: bool
    may_release: bool
    may_arrange: bool
    priorities = PRIORITIES


def triage_of(request: Request, *, actor: Actor) -> Triage:
    claimant, assignee = request.claimant, request.assigned_to
    names = actor_names(filter(None, (claimant, assignee)))
    candidates = [member.email for member in deciders(request)]
    may_decide, is_admin = actor.email in candidates, actor.can(Permission.MANAGE)
    return Triage(
        claimant=claimant and names[claimant],
        assignee=assignee and names[assignee],
        candidates=candidates,
        may_claim=may_decide and claimant is None,
        may_release=claimant is not None and (claimant == actor.id or is_admin),
        may_arrange=may_decide or is_admin,
    )


@dataclass(frozen=True)
class InboxRow:
    request: Request
    #: Whoever has claimed it, or else was assigned it.
    holder: str | None
    has_draft: bool
    may_pick: bool


def rows_of(requests: list[Request], *, actor: Actor) -> list[InboxRow]:
    holders = {each: each.claimant or each.assigned_to for each in requests if each.is_pending}
    emails = actor_names(filter(None, holders.values()))
    names = {held: email.partition("@")[0] for held, email in emails.items()} | {actor.id: "you"}
    drafted = drafted_among(requests, actor)
    return [
        InboxRow(
            each,
            names.get(holders.get(each) or ""),
            has_draft=each.id in drafted,
            may_pick=each.id not in drafted and _may_pick(each, actor),
        )
        for each in requests
    ]


def _may_pick(request: Request, actor: Actor) -> bool:
    """Needs no query. The page that follows says why, if one is left out after all."""
    is_plain = request.is_pending and request.revision == 1 and request.queue.rules.allow_bulk
    is_theirs = is_plain and may_review(request.queue, actor, escalated=request.is_escalated)
    return is_theirs and not needs_an_answer(request)
