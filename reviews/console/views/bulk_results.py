"""What came of a bulk decision. It has an address, so it can be reloaded and follow deliveries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from uuid import UUID

from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from feedback.access.visitors import Visit, members_only
from feedback.client.errors import DeskError, StaleDigest
from feedback.client.wire.requests import MAX_BULK_ITEMS, BulkBallot
from feedback.domain.actors import Permission
from reviews.models import Decision, Request
from reviews.presentation.listing import Listing
from reviews.presentation.status import delivery_of
from reviews.queries import requests_of

#: A refused vote is not part of the record, so its reason is kept in the session.
_REFUSALS = "bulk_refusals"
_MOST_REFUSALS_KEPT = 3 * MAX_BULK_ITEMS
_CHANGED = "It changed while you were reading it."
_OUT_OF_SIGHT = "There is no such request that you can see."
_NO_VOTE = "You have no vote on this request."


@dataclass(frozen=True)
class Result:
    request: Request | None
    refusal: str | None

    @property
    def needs_attention(self) -> bool:
        delivery = delivery_of(self.request) if self.request else None
        return delivery is not None and delivery.is_flagged


def redirect_to_results(
    visit: Visit, ballot: BulkBallot, outcomes: Sequence[Request | DeskError]
) -> HttpResponse:
    ids = [str(item.request_id) for item in ballot.items]
    refusals = {id_: why for id_, why in visit.session.get(_REFUSALS, {}).items() if id_ not in ids}
    for request_id, outcome in zip(ids, outcomes, strict=True):
        if isinstance(outcome, DeskError):
            refusals[request_id] = _CHANGED if isinstance(outcome, StaleDigest) else outcome.detail
    visit.session[_REFUSALS] = dict(list(refusals.items())[-_MOST_REFUSALS_KEPT:])
    query = Listing.named_in(visit.GET).query(project=visit.member.project.slug)
    return redirect(reverse("bulk_results") + query + "".join(f"&id={each}" for each in ids))


@require_safe
@members_only
def bulk_results(visit: Visit) -> HttpResponse:
    visit.actor.require(Permission.REVIEW)
    ids = []
    for text in visit.GET.getlist("id")[:MAX_BULK_ITEMS]:
        with suppress(ValueError):
            ids.append(UUID(text))
    if not ids:
        return redirect("inbox")
    results = _results(visit, list(dict.fromkeys(ids)))
    context = {
        "results": results,
        "recorded": sum(result.refusal is None for result in results),
        "flagged": sum(result.needs_attention for result in results),
        "listing": Listing.named_in(visit.GET),
    }
    return render(visit, "policy/bulk_results.html", context)


def _results(visit: Visit, ids: list[UUID]) -> list[Result]:
    found = requests_of(visit.actor).select_related("delivery__thread").in_bulk(ids)
    votes = Decision.objects.filter(request__in=found, actor=visit.actor.id)
    voted_on = set(votes.values_list("request", flat=True))
    refusals: dict[str, str] = visit.session.get(_REFUSALS, {})

    def refusal_of(request_id: UUID) -> str | None:
        if request_id not in found:
            return _OUT_OF_SIGHT
        return refusals.get(str(request_id)) or (None if request_id in voted_on else _NO_VOTE)

    return [Result(found.get(each), refusal_of(each)) for each in ids]
