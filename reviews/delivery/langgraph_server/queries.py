from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from uuid import UUID

from feedback.client.dialects import Dialect
from feedback.client.errors import NotFound
from feedback.domain.actors import Actor, Permission
from feedback.log.models import Entry
from reviews.delivery.langgraph_server.models import Server, ServerQuerySet
from reviews.delivery.leases import lease_on
from reviews.models import Request, Thread

_TRIED_AGAIN = ("delivery.retried", "delivery.overridden")


def servers_of(actor: Actor) -> ServerQuerySet:
    actor.require(Permission.AUDIT)
    return Server.objects.stored().filter(project=actor.project_id).order_by("name")


def find_server(name: str, *, actor: Actor) -> Server:
    server = servers_of(actor).filter(name=name).first() if name.isprintable() else None
    if server is None:
        raise NotFound("There is no such server.")
    return server


@dataclass(frozen=True)
class Records:
    """What the desk knows of one thread's requests, beyond what a claim says."""

    forms: dict[UUID, Dialect]
    #: By request, how often a person has had its delivery tried again.
    retries: dict[UUID, int]
    #: The thread's interrupts to which no answer is coming.
    abandoned: set[str]


def records_of(request_ids: Sequence[UUID]) -> Records:
    requests = list(Request.objects.select_related("event").filter(pk__in=request_ids))
    retried = Entry.objects.filter(about__in=[r.event_id for r in requests], type__in=_TRIED_AGAIN)
    counts = Counter(retried.values_list("about", flat=True))
    return Records(
        forms={request.id: request.form for request in requests},
        retries={request.id: counts[request.event_id] for request in requests},
        abandoned=set(lease_on(Thread.objects.get(request=request_ids[0])).abandoned),
    )
