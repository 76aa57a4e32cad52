"""An agent's own run of a thread: taking the lease, and reporting afterwards."""

from typing import Any

from django.conf import settings
from django.db.models.functions import Greatest, Now

from feedback.client.errors import LeaseLost, ThreadBusy
from feedback.client.wire.threads import Lease, LeaseRequest, ThreadReport
from feedback.domain.actors import Actor, Permission
from feedback.log.transactions import atomic_write
from reviews.models import Request, Thread
from reviews.resume.grants import lease_on
from reviews.resume.sightings import SightingWriter, checked_carried
from reviews.resume.steps import write_in_steps


def lease_thread(wanted: LeaseRequest, *, actor: Actor) -> Lease:
    """Take a thread's lease for an agent's own run, or renew any lease on it."""
    actor.require_graph(wanted.graph)
    thread_id = Thread.id_for(actor.project_id, wanted.graph, wanted.thread_id)
    thread = Thread.objects.filter(pk=thread_id)
    if wanted.token is not None:
        actor.require(Permission.WRITE, Permission.RESUME)
        with atomic_write():
            thread.renew(wanted.token)
        return Lease(token=wanted.token, seconds=settings.LEASE_SECONDS)
    actor.require(Permission.WRITE)
    changes: dict[str, Any] = {
        "holder": wanted.holder,
        "owner": actor.id,
        "inspect_at": Now(),
        "protocol": Greatest("protocol", wanted.protocol),
    }
    if wanted.carried is not None:
        changes["carried"] = checked_carried(wanted.carried)
    new = Thread(
        pk=thread_id, project_id=actor.project_id, graph=wanted.graph, name=wanted.thread_id
    )
    with atomic_write():
        Thread.objects.bulk_create([new], ignore_conflicts=True)
        # The same holder asks again when the first reply did not reach it.
        own = thread.filter(holder=wanted.holder, owner=actor.id, holder__isnull=False)
        if not (thread.unleased() | own).grant(**changes):
            raise ThreadBusy(f"Thread {wanted.thread_id!r} is being run by another process.")
        return lease_on(thread.get())


def report_thread(report: ThreadReport, *, actor: Actor) -> list[Request]:
    """File the thread's pauses, withdraw the requests that it no longer waits at, and let it go."""
    actor.require(Permission.WRITE, Permission.RESUME)
    actor.require_graph(report.graph)
    thread_id = Thread.id_for(actor.project_id, report.graph, report.thread_id)
    thread = Thread.objects.filter(pk=thread_id).first()
    if thread is None:
        raise LeaseLost("This thread was never leased.")
    seen = SightingWriter(thread, report, actor=actor)
    write_in_steps(
        thread_id, report.token, seen.steps(), lambda _: seen.release(report.token), actor=actor
    )
    return seen.requests
