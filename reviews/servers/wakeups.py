"""Waking a worker for a server that is due a scan, or has threads to resume or read."""

from datetime import timedelta
from typing import Any

from django.db.models.functions import Now

from feedback.log.outbox.wakeups import wake
from feedback.log.transactions import atomic_write
from reviews.models import Delivery, Resumer
from reviews.resume.wakeups import threads_to_inspect
from reviews.servers.models import Server

SCAN_TASK = "desk.scan_server"
RESUME_TASK = "desk.resume_server"
RESUMER_NAME = "The desk's workers"


def sweep() -> None:
    if not (servers := list(Server.objects.stored())):
        return
    for server in servers:
        _show_as_attended(server)
    for server in Server.objects.due():
        wake(SCAN_TASK, str(server.id))
    for server in filter(has_work, Server.objects.answering()):
        wake(RESUME_TASK, str(server.id))


def has_work(server: Server) -> bool:
    deliveries = Delivery.objects.ready().on_free_threads().filter(project=server.project_id)
    threads = threads_to_inspect().filter(project=server.project_id, graph=server.graph)
    return deliveries.filter(thread__graph=server.graph).exists() or threads.exists()


def _show_as_attended(server: Server) -> None:
    """A sweep runs in a worker, and any worker resumes any server: there is nothing to start."""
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
