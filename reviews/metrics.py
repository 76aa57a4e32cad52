"""Measures that show work stuck with people, or on its way to a graph."""

from collections.abc import Iterator, Sequence

from feedback.client.wire.requests import RequestState
from feedback.log.models import Project
from feedback.work.metrics import Gauge, backlog
from reviews.models import Delivery, Request

_LABELS = ("project",)


def measure(projects: Sequence[Project]) -> Iterator[Gauge]:
    pending = Request.objects.filter(state=RequestState.PENDING)
    count, age = backlog(pending, projects, since="created_at")
    yield Gauge("pending_requests", "Requests that wait for a decision.", _LABELS, count)
    yield Gauge("oldest_pending_request_seconds", "How long the oldest has waited.", _LABELS, age)

    undelivered = Delivery.objects.unsettled().of_pauses()
    count, age = backlog(undelivered, projects, since="request__closed_at")
    yield Gauge("undelivered_answers", "Answers that have not reached their graph.", _LABELS, count)
    yield Gauge("oldest_undelivered_answer_seconds", "Since its request closed.", _LABELS, age)

    count, _ = backlog(Delivery.objects.flagged(), projects, since="finished_at")
    yield Gauge("flagged_deliveries", "Deliveries that need a person.", _LABELS, count)
