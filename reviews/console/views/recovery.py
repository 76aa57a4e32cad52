"""A request's other buttons: Cancel, Retry, Deliver anyway, Dismiss and Ask again."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial

from feedback.access.visitors import Visit
from feedback.client.errors import Conflict, Forbidden, NotFound
from feedback.client.wire.requests import Cancellation
from reviews.actions import cancel_request
from reviews.console.views.buttons import button
from reviews.delivery import recovery
from reviews.models import Delivery, Request
from reviews.presentation.status import delivery_of


@button
def cancel(visit: Visit, request: Request) -> Request:
    _check_unchanged(visit, request)
    reason = Cancellation.from_input({"reason": visit.POST.get("reason")}).reason
    return cancel_request(request.id, reason=reason, actor=visit.actor)


@button
def retry(visit: Visit, request: Request) -> None:
    _recover(visit, request, recovery.retry_delivery)


@button
def deliver_anyway(visit: Visit, request: Request) -> None:
    shown = visit.POST.get("override", "")
    _recover(visit, request, partial(recovery.deliver_anyway, override=shown))


@button
def dismiss(visit: Visit, request: Request) -> None:
    _recover(visit, request, recovery.dismiss_delivery)


@button
def ask_again(visit: Visit, request: Request) -> Request:
    _check_unchanged(visit, request)
    return recovery.ask_again(request.id, actor=visit.actor)


def _check_unchanged(visit: Visit, request: Request) -> None:
    if visit.POST.get("digest") != request.digest:
        raise Conflict("This request changed while you were reading it. Read it again.")


def _recover(visit: Visit, request: Request, act: Callable[..., Delivery]) -> None:
    _check_unchanged(visit, request)
    if (delivery := delivery_of(request)) is None:
        raise NotFound("This request has no delivery.")
    takes_others = "alike" in visit.POST and delivery.is_flagged
    others = Delivery.objects.flagged_like(delivery) if takes_others else ()
    # The earliest holds the rest back until last, so that they reach the graph in one resume.
    for each in sorted([delivery, *others], key=lambda each: -each.position):
        with nullcontext() if each is delivery else suppress(Conflict, Forbidden):
            act(each.id, actor=visit.actor)
