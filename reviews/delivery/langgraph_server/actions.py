"""Finding, adding, changing and removing servers, and the entries that record it."""

import re
from typing import Annotated

from django.db.models.functions import Now
from pydantic import AfterValidator, Field

from feedback.client.errors import Invalid, NotFound
from feedback.client.wire.base import Text, Wire
from feedback.domain.actors import Actor, Permission
from feedback.log import registry
from feedback.log.replay import Change, Ledger
from feedback.log.writing import Log, writing
from feedback.outbound.addresses import check_name
from feedback.outbound.transport import check_reachable, parse_url
from feedback.records.erasure.hooks import ErasureStep
from reviews.delivery.langgraph_server.models import Listing, Server, ServerQuerySet, seal_key
from reviews.models import Resumer

_CONTENT = ("name", "url", "has_key")


def _check_url(text: str) -> str:
    url = parse_url(text)
    if url.userinfo or "?" in text or "#" in text:
        raise ValueError("must hold no user, password, query or fragment")
    return str(url).rstrip("/")


def _check_key(key: str) -> str:
    if not re.fullmatch(r"[!-~]{1,4096}", key.strip()):
        raise ValueError("must be up to 4096 ASCII characters, without spaces")
    return key.strip()


class ServerName(Wire):
    name: Annotated[str, AfterValidator(check_name)]


class ServerDraft(Wire):
    url: Annotated[Text, Field(max_length=2000), AfterValidator(_check_url)]
    key: Annotated[str, AfterValidator(_check_key)] | None = Field(
        default=None,
        repr=False,
        description="Never shown again. Left out, the stored key stays; `null` removes it.",
    )


def servers_of(actor: Actor) -> ServerQuerySet:
    actor.require(Permission.AUDIT)
    return Server.objects.stored().filter(project=actor.project_id).order_by("name")


def find_server(name: str, *, actor: Actor) -> Server:
    server = servers_of(actor).filter(name=name).first() if name.isprintable() else None
    if server is None:
        raise NotFound("There is no such server.")
    return server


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
                # Otherwise an admin could learn the key by pointing the address at their own
                # server.
                raise Invalid.field("key", "must be given again when the address changes")
        server = stored or Server(project_id=actor.project_id, name=name)
        server.url, server.has_key = draft.url, draft.key is not None
        server.sealed_key = draft.key and seal_key(draft.key, server)
        _reset_scan(server)
        log_server(log, "server.changed" if stored else "server.added", server)
    return servers_of(actor).get(name=name)


def remove_server(name: str, *, actor: Actor) -> Server:
    """Forget its key and stop contacting it. Its requests stay, and answers to them wait."""
    actor.require(Permission.MANAGE)
    with writing(actor) as log:
        server = find_server(name, actor=actor)
        server.removed_at, server.sealed_key = log.now, None
        server.save(update_fields=("removed_at", "sealed_key"))
        Resumer.objects.filter(project=actor.project_id, graph=server.graph).delete()
        log_server(log, "server.removed", server)
    return server


def _reset_scan(server: Server) -> None:
    """Take the lease from any scan under way, since that scan uses the old address and key."""
    server.lease_token, server.lease_ends_at = server.lease_token + 1, None
    server.scan_at, server.scanned_at, server.problem = Now(), None, None
    server.save()


def log_server(log: Log, entry_type: str, server: Server) -> None:
    content = {name: getattr(server, name) for name in _CONTENT}
    log.append(entry_type, about=server.id, facts={"id": server.id}, content=content)


def forget_listing(log: Log, step: ErasureStep) -> None:
    if step.thread_id is not None:
        Listing.objects.filter(project=log.actor.project_id, thread_id=step.thread_id).delete()


def register_entries() -> None:
    """No entry holds a server's key."""
    registry.add_entry_type("server.added", _saved)
    registry.add_entry_type("server.changed", _saved)
    registry.add_entry_type("server.removed", _removed)
    scanning = {"lease_token", "lease_ends_at", "scan_at", "scanned_at", "problem"}
    registry.add_table(Server, unlogged={"sealed_key", *scanning})


def _saved(ledger: Ledger, change: Change) -> None:
    columns = {name: change.data[name] for name in _CONTENT}
    ledger.add(Server, id=change.about, project_id=change.project_id, **columns)


def _removed(ledger: Ledger, change: Change) -> None:
    ledger.update(Server, change.about, removed_at=change.occurred_at)
