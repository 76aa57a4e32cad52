"""A project's endpoints, and their sends."""

from collections import Counter
from uuid import UUID

from django.db.models import Count, QuerySet

from feedback.client.errors import NotFound
from feedback.domain.actors import Actor, Permission
from feedback.routing.handlers import job_kind, parse_handler
from feedback.work.models import Job
from notifications.queries import failing, sends_of
from notifications.webhooks.models import Endpoint, EndpointQuerySet

SEND_JOB = "webhooks.send"
TEST_JOB = "webhooks.test"
HANDLER = "webhook"
ROUTED_JOB = job_kind(HANDLER)


def endpoints_of(actor: Actor) -> EndpointQuerySet:
    actor.require(Permission.AUDIT)
    return Endpoint.objects.stored().filter(project=actor.project_id).order_by("name")


def find_endpoint(name: str, *, actor: Actor) -> Endpoint:
    endpoints = endpoints_of(actor)
    endpoint = endpoints.filter(name=name).first() if name.isprintable() else None
    if endpoint is None:
        raise NotFound("There is no such endpoint.")
    return endpoint


def history_of(endpoint: Endpoint) -> QuerySet[Job]:
    return Job.objects.filter(about=endpoint.id).order_by("-id")


def failing_routed_sends(actor: Actor) -> Counter[str | None]:
    """Counts by endpoint name. These sends are about events, so no endpoint's history has them."""
    sends = failing(sends_of(actor).filter(kind=ROUTED_JOB)).order_by()
    counts: Counter[str | None] = Counter()
    for payload, count in sends.values_list("payload").annotate(Count("pk")):
        counts[parse_handler(payload["handler"])[1]] += count
    return counts


def ordering_key_of(endpoint: Endpoint) -> str:
    """Sends go one at a time, so entries arrive in order and a hung endpoint holds one thread."""
    return f"webhooks:{endpoint.id}"


def webhook_id_of(send: Job) -> str:
    """The id comes from the entry, so that it is the same on every retry and resend."""
    return f"msg_{UUID(send.payload.get('entry', str(send.id))).hex}"
