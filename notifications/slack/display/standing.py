"""Where a request stands, in the console's words."""

import html
from collections.abc import Iterator

from django.template.loader import render_to_string
from django.utils.html import strip_tags

from feedback.access.queries import actor_names
from feedback.client.wire.requests import Priority, RequestState
from feedback.domain.actors import Actor
from notifications.slack.display import blocks
from notifications.slack.display.blocks import Block
from reviews.models import Request, Revision
from reviews.policy import held_links
from reviews.policy.quorum import quorum_of
from reviews.presentation.cards import identifiers_of
from reviews.presentation.outcomes import Outcome, missing_resumer, outcome_of
from reviews.presentation.queries import lapsed_on, voters_on
from reviews.presentation.status import status_of
from reviews.presentation.text import json_text

_SHOWN_IDS = ("graph", "thread", "run", "request")
_MOST_HELD_LINKS = 2


def standing_lines(request: Request, revision: Revision) -> list[str]:
    """Short enough for one section, whatever the request."""
    lines = _while_open(request, revision) if request.is_pending else _once_closed(request)
    return [
        blocks.line(each, 400)
        for each in (*lines, *held_links.in_words(request)[:_MOST_HELD_LINKS])
    ]


def particulars(request: Request) -> Block:
    where = f"Queue {blocks.line(request.queue.name, 60)} in {request.project}"
    shown: list[str | Block] = [where]
    if request.priority != Priority.NORMAL:
        shown.append(blocks.marked_up(f"*{request.priority.capitalize()} priority*"))
    if request.is_pending and request.expires_at:
        shown.append(blocks.marked_up(f"Expires {blocks.moment(request.expires_at)}"))
    known = identifiers_of(request)
    ids = (f"{name} {blocks.line(known[name], 60)}" for name in _SHOWN_IDS if name in known)
    return blocks.context(*shown, " · ".join(ids))


def _while_open(request: Request, revision: Revision) -> Iterator[str]:
    holders = {"Assigned to": request.assigned_to, "Claimed by": request.claimant}
    names = actor_names(filter(None, (revision.author, *holders.values())))
    if request.why_unplaced:
        yield request.why_unplaced
    if revision.proposal:
        yield f"{names[revision.author]} proposes the above. Approving endorses it."
    voters = sorted(voters_on(request).values())
    required = revision.policy_in_force.approvals_required
    if voters or required > 1:
        yield f"{len(voters)} of {required} approvals" + (
            f": {', '.join(voters)}" if voters else ""
        )
    if lapsed := sorted(lapsed_on(request).values()):
        yield f"No longer counted: {', '.join(lapsed)}"
    if onward := quorum_of(request).onward():
        yield f"It then needs approval in {', '.join(onward)}."
    yield from (f"{role} {names[holder]}" for role, holder in holders.items() if holder)


def _once_closed(request: Request) -> Iterator[str]:
    outcome = outcome_of(request, actor=Actor.system(request.project_id))
    yield _who_decided(request, outcome)
    if outcome.delivery or not request.has_answer:
        yield _how_it_ended(request, outcome)
    if cause := outcome.delivery.shown_cause if outcome.delivery else outcome.cause:
        yield f"{'Cause' if outcome.delivery else 'Reason'}: {cause}"
    if outcome.delivery and outcome.delivery.result is not None:
        yield f"Result: {json_text(outcome.delivery.result, indent=None)}"


def _who_decided(request: Request, outcome: Outcome) -> str:
    if request.state == RequestState.EXPIRED:
        return "Expired: nobody decided before the deadline"
    agreed = request.state in {RequestState.APPROVED, RequestState.ANSWERED}
    people = sorted(voters_on(request).values()) if agreed else []
    return f"{status_of(request).decision.label} by {', '.join(people) or outcome.closed_by}"


def _how_it_ended(request: Request, outcome: Outcome) -> str:
    context = {
        "review": request,
        "mark": status_of(request),
        "outcome": outcome,
        "start": missing_resumer(request),
    }
    words = render_to_string("request/outcome_words.html", context).replace("</h2>", ". ")
    return " ".join(html.unescape(strip_tags(words)).split())
