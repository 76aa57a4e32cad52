"""Adding, changing and removing servers."""

from django.db.models.functions import Now

from feedback.client.errors import Invalid
from feedback.domain.actors import Actor, Permission
from feedback.log.writing import Log, writing
from feedback.outbound.transport import check_reachable
from reviews.delivery.langgraph_server.entries import CONTENT
from reviews.delivery.langgraph_server.keys import seal
from reviews.delivery.langgraph_server.models import Server
from reviews.delivery.langgraph_server.queries import find_server, servers_of
from reviews.delivery.langgraph_server.wire import ServerDraft, ServerName
from reviews.models import Resumer


def save_server(name: str, draft: ServerDraft, *, actor: Actor) -> Server:
    """Store a server, or change the one of that name. Its next scan is due at once."""
    actor.require(Permission.MANAGE)
    ServerName.from_input({"name": name})
    check_reachable(draft.url, with_key=draft.key is not None)
    sets_key = "key" in draft.model_fields_set
    with writing(actor) as log:
        stored = servers_of(actor).select_for_update().filter(name=name).first()
        if stored and not sets_key:
            if stored.url == draft.url:
                return stored
            if stored.has_key:
                # Or an admin could learn the key by naming a server of their own.
                raise Invalid.field("key", "must be given again when the address changes")
        server = stored or Server(project_id=actor.project_id, name=name)
        server.url, server.has_key = draft.url, draft.key is not None
        server.sealed_key = draft.key and seal(draft.key, server)
        _start_afresh(server)
        _log(log, "server.changed" if stored else "server.added", server)
    return servers_of(actor).get(name=name)


def remove_server(name: str, *, actor: Actor) -> Server:
    """Forget its key and stop contacting it. Its requests stay, and answers to them wait."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        server = find_server(name, actor=actor)
        server.removed_at, server.sealed_key = log.now, None
        server.save(update_fields=("removed_at", "sealed_key"))
        Resumer.objects.filter(project=actor.project_id, graph=server.graph).delete()
        _log(log, "server.removed", server)
    return server


def _start_afresh(server: Server) -> None:
    """Takes the lease from a scan that is under way: it speaks of the old address and key."""
    server.lease_token, server.lease_ends_at = server.lease_token + 1, None
    server.scan_at, server.scanned_at, server.problem = Now(), None, None
    server.save()


def _log(log: Log, entry_type: str, server: Server) -> None:
    content = {name: getattr(server, name) for name in CONTENT}
    log.append(entry_type, about=server.id, facts={"id": server.id}, content=content)
