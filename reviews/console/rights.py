"""Which buttons a person gets. The actions check again, by the same rule."""

from feedback.client.errors import Forbidden
from feedback.client.wire.requests import Verdict
from feedback.domain.actors import Actor
from reviews.domain.policy import check_may_decide
from reviews.models import Queue, Request
from reviews.queries import check_rights


def why_not_decide(request: Request, actor: Actor) -> str | None:
    try:
        check_rights(request, actor)
    except Forbidden as error:
        return error.detail
    return None


def may_review(queue: Queue, actor: Actor, *, escalated: bool = False) -> bool:
    try:
        check_may_decide(actor, queue.rules, escalated=escalated)
    except Forbidden:
        return False
    return True


def may_recover(request: Request, actor: Actor) -> bool:
    return may_review(request.queue, actor, escalated=request.is_escalated)


def needs_an_answer(request: Request) -> bool:
    """Whether a bare approval would be refused, as by a choice or a form."""
    return any(Verdict.APPROVE not in item.allowed for item in request.form.items)
