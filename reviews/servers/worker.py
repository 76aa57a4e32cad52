"""A worker's work on servers."""

import threading
from collections import defaultdict
from uuid import UUID

from django.conf import settings

from feedback.db.transactions import borrowed_connection
from feedback.log.outbox.wakeups import wake
from reviews.resume.local import LocalDesk, LocalResumer
from reviews.servers.delivery import ResumableServer
from reviews.servers.models import Server
from reviews.servers.wakeups import RESUME_TASK, RESUMER_NAME, has_work, park_if_early

_slots: defaultdict[UUID, threading.Semaphore] = defaultdict(
    lambda: threading.Semaphore(settings.RESUME_THREADS)
)


def resume_on(server_id: UUID) -> None:
    """Work through what a server has waiting, unless it has all of its threads already."""
    slots = _slots[server_id]
    if not slots.acquire(blocking=False):
        return
    try:
        while _take_one(server_id):
            pass
    finally:
        slots.release()


def _take_one(server_id: UUID) -> bool:
    # Read each time: an admin may have changed or removed it.
    with borrowed_connection():
        server = Server.objects.answering().filter(pk=server_id).first()
    if server is None:
        return False
    resumer = LocalResumer(LocalDesk(server.project_id), ResumableServer(server), name=RESUMER_NAME)
    if (claim := resumer.claim()) is None:
        return False
    with borrowed_connection():
        if claim.delivery is not None and has_work(server):
            wake(RESUME_TASK, str(server_id))
    resumer.work_on(claim)
    if claim.delivery is not None:
        with borrowed_connection():
            park_if_early(claim.delivery.id)
    return True
