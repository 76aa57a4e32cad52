"""Which buttons a person gets. The actions check again, by the same rule."""

from feedback.client.errors import Forbidden
from feedback.domain.actors import Actor
from reviews.domain.policy import Policy, check_may_decide
from reviews.models import Queue, Request, Revision


def why_not_decide(request: Request, revision: Revision, actor: Actor) -> str | None:
    return _objection(actor, revision.rules, request.queue.rules, request.requested_by)


def may_review(queue: Queue, actor: Actor) -> bool:
    return _objection(actor, queue.rules, queue.rules, None) is None


def may_recover(request: Request, actor: Actor) -> bool:
    return may_review(request.queue, actor)


def _objection(
    actor: Actor, made_under: Policy, current: Policy, requested_by: str | None
) -> str | None:
    try:
        check_may_decide(actor, made_under=made_under, current=current, requested_by=requested_by)
    except Forbidden as error:
        return error.detail
    return None
