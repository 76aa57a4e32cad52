"""Finding a tool call, and reading how far it has come."""

from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from feedback.access.queries import keys_of_agent
from feedback.client.call_rules import LAPSED, refusal_of
from feedback.client.documents import digest_of
from feedback.client.errors import Forbidden, NotFound
from feedback.client.wire.calls import CallRefusal, CallStatus
from feedback.client.wire.deliveries import DeliveryState
from feedback.client.wire.requests import RequestState
from feedback.db.statements import ID, TEXT, prepared
from feedback.domain.actors import Actor
from reviews.models import Delivery, Request, Thread
from reviews.queries import find_request, require_visible
from reviews.wire import once_erased


def agent_of(actor: Actor) -> str:
    return f"agent:{actor.name}" if actor.is_key else actor.id


def stored_holder(holder: str, actor: Actor) -> str:
    """A hash, so that no agent can name another's holder, and no erasure has to find it."""
    return digest_of([str(actor.project_id), agent_of(actor), holder])


def find_call(request_id: UUID, *, actor: Actor) -> Request:
    request = find_request(request_id, actor=actor)
    if not request.is_call:
        raise NotFound(f"The request {request_id} was not filed as a tool call.")
    require_caller(request, actor)
    return request


def require_caller(request: Request, actor: Actor) -> None:
    """A right to another agent's graph is not enough: only the caller has the real arguments."""
    if not _is_own(request, actor):
        raise Forbidden("Only the agent that filed this call can claim, withdraw or report it.")
    require_visible(request, actor)


def _is_own(request: Request, actor: Actor) -> bool:
    return request.owner == actor.id or (actor.is_key and request.owner in keys_of_agent(actor))


def delivery_for(request: Request) -> Delivery | None:
    for delivery in () if request.is_pending else _delivery_for(request.id):
        delivery.request = request
        return delivery
    return None


@prepared(ID)
def _delivery_for(request_id: UUID) -> QuerySet[Delivery]:
    return Delivery.objects.filter(request=request_id).select_related("thread")


@prepared(TEXT)
def held_by(holder: str) -> QuerySet[Thread, UUID]:
    """The id of the call that a stored holder has claimed. A call's thread has its request's id."""
    return Thread.objects.filter(holder=holder).values_list("id", flat=True)


def unknown_twin_of(request: Request, actor: Actor) -> Request | None:
    """An agent's earlier call with the same tool and arguments, which may or may not have run."""
    found = _flagged_calls(request.project_id, request.fingerprint, request.event.graph_id)
    return next((each.request for each in found if _is_own(each.request, actor)), None)


@prepared(ID, TEXT, TEXT)
def _flagged_calls(project_id: UUID, fingerprint: str, guard: str) -> QuerySet[Delivery]:
    unknown = Delivery.objects.of_calls().filter(
        project=project_id, state=DeliveryState.NEEDS_OPERATOR.value, dismissed=False
    )
    same = unknown.filter(request__fingerprint=fingerprint, thread__graph=guard)
    return same.select_related("request").order_by("-position")


def is_overdue(delivery: Delivery) -> bool:
    """Whether a waiting answer was not collected in time."""
    due = delivery.collect_by
    return not delivery.attempted and due is not None and due <= timezone.now()


def status_of_call(request: Request, delivery: Delivery | None) -> CallStatus:
    """This reads the clock, so it is right even if the sweep has yet to record a lapse."""
    if request.is_pending:
        return CallStatus.PENDING
    if delivery is None or request.event.erased_at is not None:
        return CallStatus.REFUSED
    state = delivery.shown_state
    if state == DeliveryState.WAITING and not is_overdue(delivery):
        return CallStatus.READY
    if request.state != RequestState.APPROVED:
        return CallStatus.REFUSED
    return {
        DeliveryState.RUNNING: CallStatus.RUNNING,
        DeliveryState.DELIVERED: CallStatus.FINISHED,
        DeliveryState.NEEDS_OPERATOR: CallStatus.UNKNOWN,
    }.get(state, CallStatus.REFUSED)


def refusal_of_call(request: Request, delivery: Delivery | None) -> CallRefusal:
    state = request.state if request.event.erased_at is None else once_erased(request.state)
    said = request.answer["comment"] if request.has_answer else request.reason
    return refusal_of(state, said, (delivery and delivery.cause) or LAPSED.cause)
