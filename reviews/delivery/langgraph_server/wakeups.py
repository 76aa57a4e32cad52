"""Waking a worker for a server that is due a scan, or has threads to resume or read."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now

from feedback.client.dialects.middleware import (
    BatchedToolApproval,
    CamelCaseToolApproval,
    ToolApproval,
)
from feedback.client.wire.requests import RequestState
from feedback.db.fields import in_seconds
from feedback.db.transactions import atomic_write
from feedback.work.dispatcher import WorkKind, wake
from reviews.delivery.langgraph_server.models import Server
from reviews.models import Delivery, Request, Resumer
from reviews.models.deliveries import DeliveryQuerySet
from reviews.wakeups import threads_to_inspect

#: A delivery is recognised as parked by having this text as its `last_error`.
OTHER_CALLS_WAIT = (
    "Other tool calls on this thread still wait for a decision, or for their held answer. The "
    "server runs them all together, so this answer goes with the last of them."
)

#: The key of both kinds is a server's id.
SCANS = WorkKind(
    "server scans",
    "reviews.delivery.langgraph_server.worker.scan",
    threads_per_lane=1,
    delays_shutdown=False,
)
RESUMES = WorkKind(
    "server resumes",
    "reviews.delivery.langgraph_server.worker.take_one",
    threads_per_lane=settings.RESUME_THREADS,
)
RESUMER_NAME = "The desk's workers"

_PARKED_SECONDS = 600
_TOOL_DIALECTS = [each.name for each in (ToolApproval, BatchedToolApproval, CamelCaseToolApproval)]


def sweep() -> None:
    if not (servers := list(Server.objects.stored())):
        return
    for server in servers:
        _note_resumer(server)
    _unpark()
    for server in Server.objects.due():
        wake(SCANS, str(server.id))
    for server in filter(has_work, Server.objects.answering()):
        wake(RESUMES, str(server.id))


def has_work(server: Server) -> bool:
    deliveries = Delivery.objects.ready().on_free_threads().filter(project=server.project_id)
    threads = threads_to_inspect().filter(project=server.project_id, graph=server.graph)
    return deliveries.filter(thread__graph=server.graph).exists() or threads.exists()


def park_if_waiting_for_other_calls(delivery_id: UUID) -> None:
    """Put off an answer without using up its tries, since the other calls may take days."""
    if (waiting := _waiting_for_other_calls().filter(pk=delivery_id)).exists():
        with atomic_write():
            waiting.update(tries=0, retry_at=in_seconds(_PARKED_SECONDS))


def _unpark() -> None:
    same_thread = {"thread": OuterRef("thread")}
    undecided = Request.objects.filter(state=RequestState.PENDING.value, **same_thread)
    free = _waiting_for_other_calls().filter(
        ~Exists(undecided.filter(dialect__in=_TOOL_DIALECTS)),
        ~Exists(Delivery.objects.blocking().filter(**same_thread)),
        retry_at__gt=Now(),
        tries=0,
    )
    if ids := list(free.values_list("pk", flat=True)):
        with atomic_write():
            Delivery.objects.filter(pk__in=ids).update(retry_at=None)


def _waiting_for_other_calls() -> DeliveryQuerySet:
    return Delivery.objects.waiting().filter(last_error=OTHER_CALLS_WAIT)


def _note_resumer(server: Server) -> None:
    """Show the server as having a resumer. A sweep runs in a worker, and any worker will do."""
    identity: dict[str, Any] = {
        "project_id": server.project_id,
        "graph": server.graph,
        "name": RESUMER_NAME,
    }
    just_now = Now() - timedelta(seconds=Resumer.HEARTBEAT_SECONDS)
    if not Resumer.objects.filter(seen_at__gt=just_now, **identity).exists():
        with atomic_write():
            details = {"kind": Resumer.Kind.SERVER, "seen_at": Now()}
            Resumer.objects.update_or_create(defaults=details, **identity)
