"""The request page: reading a request, and deciding it."""

from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from feedback.access.queries import actor_names
from feedback.access.visitors import Visit, members_only
from feedback.client.errors import DeskError, Invalid, StaleDigest
from feedback.client.wire.requests import Ballot
from feedback.domain.actors import Permission
from feedback.provenance.queries import why_of
from reviews.actions import decide
from reviews.actions.closing import already_closed
from reviews.console import queries
from reviews.console.display import cards
from reviews.console.display.history import history_of
from reviews.console.display.outcome import missing_resumer, outcome_of
from reviews.console.display.triage import triage_of
from reviews.console.forms.ballots import BallotForm
from reviews.console.listing import Listing
from reviews.console.replacements import replaced_by
from reviews.console.rights import why_not_decide
from reviews.models import Queue, Request
from reviews.queries import requests_of
from reviews.quorum import quorum_of

_CHANGED = "This request changed while you were reading it, so nothing was sent. Read it again."


@require_http_methods(["GET", "HEAD", "POST"])
@members_only
def review(visit: Visit, request_id: UUID) -> HttpResponse:
    request = queries.open_request(visit, request_id)
    if visit.method != "POST":
        return show(visit, request, BallotForm(request, request.latest_revision()))
    try:
        return _submit(visit, request)
    except DeskError as error:
        request = queries.open_request(visit, request_id)
        form = BallotForm(request, request.latest_revision(), visit.POST)
        refusal = _CHANGED if isinstance(error, StaleDigest) else error.detail
        return show(visit, request, form, refusal=refusal, status=error.status)


def _submit(visit: Visit, request: Request) -> HttpResponse:
    """Any button but the two that decide only shows what an edit would change."""
    visit.actor.require(Permission.REVIEW)
    button, digest = visit.POST.get("decision"), visit.POST.get("digest")
    seen = next((each for each in request.revisions.all() if each.digest == digest), None)
    if seen is None:
        raise _out_of_date(request)
    form = BallotForm(request, seen, visit.POST)
    ballot = form.read(rejecting=button == "reject")
    if ballot and button in {"send", "reject"} and _decide(visit, request, form, ballot):
        return redirect(_where_next(visit, request))
    if not request.is_pending or seen.number != request.revision:
        raise _out_of_date(request)
    return show(visit, request, form, status=Invalid.status if form.has_errors else 200)


def _decide(visit: Visit, request: Request, form: BallotForm, ballot: Ballot) -> bool:
    try:
        decide(request.id, ballot, actor=visit.actor)
    except Invalid as error:
        form.add_errors(error)
        return False
    return True


def _out_of_date(request: Request) -> DeskError:
    return StaleDigest(_CHANGED) if request.is_pending else already_closed(request)


def _where_next(visit: Visit, request: Request) -> str:
    listing = Listing.named_in(visit.GET)
    if not requests_of(visit.actor).filter(pk=request.pk).exists():
        messages.success(visit, "Your decision is recorded. Another queue's reviewers have it now.")
    elif visit.POST.get("then") != "next":
        return request.get_absolute_url() + listing.query()
    following = listing.next_to_decide(request, visit.actor)
    path = following.get_absolute_url() if following else reverse("inbox")
    return path + listing.query(after=request.id)


def show(
    visit: Visit, request: Request, form: BallotForm, *, refusal: str = "", status: int = 200
) -> HttpResponse:
    actor, revision, listing = visit.actor, form.revision, Listing.named_in(visit.GET)
    previous, following = listing.neighbours(request, actor)
    objection, voters = why_not_decide(request, actor), queries.voters_on(request)
    replaced = replaced_by(request, actor=actor)
    precedents = queries.precedents_of(request, actor=actor)
    context = {
        "review": request,
        "revision": revision,
        "author": actor_names([revision.author])[revision.author],
        "form": form,
        "may_decide": request.is_pending and objection is None,
        "objection": objection,
        "refusal": refusal,
        "queue_names": Queue.objects.of(actor.project_id)
        .order_by("name")
        .values_list("name", flat=True),
        "cards": list(zip(cards.cards_of(request, revision), form.items, strict=True)),
        "answers": cards.answers_of(request),
        "message_hint": cards.message_hint(request),
        "raw": cards.raw_question(request),
        "identifiers": cards.identifiers_of(request),
        "voters": sorted(voters.values()),
        "lapsed": sorted(queries.lapsed_on(request).values()),
        "required": revision.policy_in_force.approvals_required,
        "onward": quorum_of(request).onward() if request.is_pending else [],
        "has_voted": actor.id in voters,
        "outcome": None if request.is_pending else outcome_of(request, actor=actor),
        "triage": triage_of(request, actor=actor) if request.is_pending else None,
        "start": missing_resumer(request),
        "replaced": replaced,
        "precedents": [each for each in precedents if each.request not in replaced],
        "why": why_of(request.event, actor=actor),
        "history": history_of(request),
        "listing": listing,
        "previous": previous,
        "following": following,
        "just_decided": queries.just_decided(visit),
    }
    return render(visit, "request/request.html", context, status=status)
