"""Requests and deliveries as the API shows them."""

from collections import defaultdict
from collections.abc import Sequence
from uuid import UUID

from feedback.access.queries import actor_names
from feedback.client.wire import deliveries, requests
from feedback.domain.actors import Actor
from feedback.log.models import Entry
from feedback.log.replay import Change
from reviews.models import Decision, Delivery, Request


def present(found: Sequence[Request], *, actor: Actor) -> list[requests.ReviewRequest]:
    closed = [request.id for request in found if not request.is_pending]
    sent = Delivery.objects.filter(request__in=closed).select_related("thread")
    delivery_of = {delivery.request_id: present_delivery(delivery) for delivery in sent}
    votes = list(Decision.objects.filter(request__in=[request.id for request in found]))
    names = actor_names(vote.actor for vote in votes)
    decisions_of: defaultdict[UUID, list[requests.Decision]] = defaultdict(list)
    for vote in votes:
        decisions_of[vote.request_id].append(_decision(vote, names[vote.actor], actor))
    return [_request(each, decisions_of[each.id], delivery_of.get(each.id)) for each in found]


def present_delivery(delivery: Delivery) -> deliveries.Delivery:
    return deliveries.Delivery.from_reply(
        {
            **{name: getattr(delivery, name) for name in deliveries.Delivery.model_fields},
            "state": delivery.shown_state,
            "cause": delivery.cause or delivery.last_error,
        }
    )


def present_comments(entries: Sequence[Entry]) -> list[requests.Comment]:
    names = actor_names(entry.actor for entry in entries)
    return [
        requests.Comment(
            actor=entry.actor,
            actor_name=names[entry.actor],
            via=entry.via,
            text=Change.of(entry).data["text"],
            created_at=entry.occurred_at,
        )
        for entry in entries
    ]


def _decision(vote: Decision, name: str, reader: Actor) -> requests.Decision:
    return requests.Decision(
        id=vote.id,
        actor=vote.actor,
        actor_name=name,
        via=vote.via,
        digest=vote.digest,
        revision=vote.revision,
        decision=requests.Verdict(vote.verdict),
        value=vote.actions[0].get("value") if len(vote.actions) == 1 else None,
        actions=vote.actions,
        comment=vote.comment,
        note=vote.note if reader.is_person else None,
        created_at=vote.created_at,
    )


def _request(
    request: Request, decisions: list[requests.Decision], delivery: deliveries.Delivery | None
) -> requests.ReviewRequest:
    event = request.event
    shown = {
        "feedback_id": event.id,
        "subject_id": event.subject_id,
        "execution_context": event.execution_context,
        "metadata": event.metadata,
        "provenance": event.provenance,
        "queue": request.queue.name,
        "reason": request.reason or request.cause,
        "decisions": decisions,
        "delivery": delivery,
    }
    as_stored = requests.ReviewRequest.model_fields.keys() - shown.keys()
    return requests.ReviewRequest.from_reply(shown | {n: getattr(request, n) for n in as_stored})
