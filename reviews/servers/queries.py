from uuid import UUID

from feedback.client.errors import NotFound
from feedback.domain.actors import Actor, Permission
from feedback.log.models import Entry
from reviews.models import Request
from reviews.servers.models import Server, ServerQuerySet


def servers_of(actor: Actor) -> ServerQuerySet:
    actor.require(Permission.AUDIT)
    return Server.objects.stored().filter(project=actor.project_id).order_by("name")


def find_server(name: str, *, actor: Actor) -> Server:
    server = servers_of(actor).filter(name=name).first() if name.isprintable() else None
    if server is None:
        raise NotFound("There is no such server.")
    return server


def request_and_retries(request_id: UUID) -> tuple[Request, int]:
    """A request, and how often a person has had its delivery tried again."""
    request = Request.objects.select_related("event").get(pk=request_id)
    return request, Entry.objects.filter(about=request.event_id, type="delivery.retried").count()
