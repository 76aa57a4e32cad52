"""A worker's two kinds of work on a server: scanning it, and resuming its threads."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched
from typing import Any

from django.conf import settings
from django.db.models.functions import Now

from feedback.client.errors import DeskError, LeaseLost
from feedback.client.resuming.targets import BaseOptions, Turn
from feedback.client.wire.threads import Outcome, ThreadState
from feedback.db.fields import in_seconds
from feedback.db.transactions import atomic_write, borrowed_connection
from feedback.domain.actors import SYSTEM
from feedback.extensions.redaction import redact
from feedback.work.dispatcher import wake
from reviews.delivery.langgraph_server.delivery import DeliveryTry
from reviews.delivery.langgraph_server.models import Listing, Server
from reviews.delivery.langgraph_server.remote import connected
from reviews.delivery.langgraph_server.threads import read_thread_state
from reviews.delivery.langgraph_server.wakeups import (
    RESUMER_NAME,
    RESUMES,
    has_work,
    park_if_waiting_for_other_calls,
)
from reviews.delivery.worker import LocalDesk, LocalResumer
from reviews.models import Thread

logger = logging.getLogger(__name__)

_THREADS_A_TRANSACTION = 25


def scan(server_id: str) -> bool:
    """Find a server's changed threads. False if no scan is due, or another worker has it.

    A scan files and withdraws nothing. It marks threads for inspection, which happens under their
    own leases.
    """
    with borrowed_connection(), atomic_write():
        if not Server.objects.due().filter(pk=server_id).grant():
            return False
        server = Server.objects.get(pk=server_id)
    with suppress(LeaseLost):
        changes = _try_to_scan(server) | {"scan_at": in_seconds(settings.SERVER_SCAN_SECONDS)}
        with atomic_write():
            Server.objects.filter(pk=server_id).release(server.lease_token, **changes)
    return True


def _try_to_scan(server: Server) -> dict[str, Any]:
    try:
        _mark_changes(server, _waiting_threads(server))
    except LeaseLost:
        raise
    except DeskError as error:
        if (problem := redact(error.detail)) != server.problem:
            logger.warning("LangGraph Server %r could not be scanned: %s", server.name, problem)
        return {"problem": problem}
    return {"problem": None, "scanned_at": Now()}


def _waiting_threads(server: Server) -> dict[str, str]:
    found: dict[str, str] = {}
    with connected(server) as remote:
        for page in remote.waiting_threads():
            found |= {thread.thread_id: thread.updated_at for thread in page}
            with borrowed_connection(), atomic_write():
                _renew(server)
    return found


def _renew(server: Server) -> None:
    Server.objects.stored().filter(pk=server.pk).renew(server.lease_token)


def _mark_changes(server: Server, found: dict[str, str]) -> None:
    listings = Listing.objects.filter(project=server.project_id, graph=server.graph)
    known = dict(listings.values_list("thread_id", "updated_at"))
    changed = [name for name in known | found if known.get(name) != found.get(name)]
    for names in batched(changed, _THREADS_A_TRANSACTION):
        with atomic_write():
            _renew(server)
            for name in names:
                _mark(server, name, found.get(name))


def _mark(server: Server, name: str, updated_at: str | None) -> None:
    place: dict[str, Any] = {"project_id": server.project_id, "graph": server.graph}
    thread_id = Thread.id_for(server.project_id, server.graph, name)
    new = Thread(pk=thread_id, name=name, owner=SYSTEM, **place)
    Thread.objects.bulk_create([new], ignore_conflicts=True)
    # A leased thread is left to the next scan. Its holder may have missed this change, and would
    # clear the mark.
    free = Thread.objects.filter(pk=thread_id).unleased()
    if not free.update(inspect_at=Now(), failed_inspections=0):
        return
    if updated_at is None:
        Listing.objects.filter(thread_id=name, **place).delete()
    else:
        Listing.objects.update_or_create({"updated_at": updated_at}, thread_id=name, **place)


class _Options(BaseOptions):
    takes_batches = True


@dataclass(frozen=True)
class ResumableServer:
    """Lets a resumer treat a server as it treats a local graph."""

    server: Server

    @property
    def options(self) -> BaseOptions:
        return _Options(name=self.server.graph)

    def deliver(self, turn: Turn) -> Outcome:
        with connected(self.server) as remote:
            return DeliveryTry(remote, turn, self.server.graph).outcome()

    def inspect(self, thread_id: str) -> ThreadState:
        with connected(self.server) as remote:
            if (thread := remote.thread(thread_id)) is None:
                return ThreadState(pauses=[])
            return read_thread_state(remote, thread, remote.state(thread_id), self.server.graph)


def take_one(server_id: str) -> bool:
    # The server is read each time, since an admin may have changed or removed it.
    with borrowed_connection():
        server = Server.objects.answering().filter(pk=server_id).first()
    if server is None:
        return False
    resumer = LocalResumer(LocalDesk(server.project_id), ResumableServer(server), name=RESUMER_NAME)
    if (claim := resumer.claim()) is None:
        return False
    with borrowed_connection():
        if claim.delivery is not None and has_work(server):
            wake(RESUMES, server_id)
    resumer.work_on(claim)
    if claim.delivery is not None:
        with borrowed_connection():
            park_if_waiting_for_other_calls(claim.delivery.id)
    return True
