"""An agent's own run of a thread: taking the lease, and reporting afterwards."""

from typing import Any

from django.conf import settings
from django.db.models.functions import Greatest, Now

from feedback.access.queries import keys_of_agent
from feedback.client.errors import LeaseLost, ThreadBusy
from feedback.client.wire.threads import Lease, LeaseRequest, ThreadReport
from feedback.db.transactions import atomic_write
from feedback.domain.actors import Actor, Permission
from reviews.delivery.grants import lease_on
from reviews.delivery.sightings import SightingWriter, checked_carried
from reviews.delivery.steps import write_in_steps
from reviews.models import Request, Thread
from reviews.models.threads import thread_with
from reviews.ownership import require_thread


def lease_thread(wanted: LeaseRequest, *, actor: Actor) -> Lease:
    """Take a thread's lease for an agent's own run, or renew any lease on it."""
    actor.require_graph(wanted.graph)
    thread_id = Thread.id_for(actor.project_id, wanted.graph, wanted.thread_id)
    thread = Thread.objects.filter(pk=thread_id)
    if wanted.token is not None:
        actor.require(Permission.WRITE, Permission.RESUME)
        _find_thread(wanted.graph, wanted.thread_id, actor)
        with atomic_write():
            thread.renew(wanted.token)
        return Lease(token=wanted.token, seconds=settings.LEASE_SECONDS)
    actor.require(Permission.WRITE)
    changes: dict[str, Any] = {
        "holder": wanted.holder,
        "inspect_at": Now(),
        "protocol": Greatest("protocol", wanted.protocol),
    }
    if wanted.carried is not None:
        changes["carried"] = checked_carried(wanted.carried)
    place = {"project_id": actor.project_id, "graph": wanted.graph, "name": wanted.thread_id}
    new = Thread(pk=thread_id, owner=actor.id, **place)
    with atomic_write():
        Thread.objects.bulk_create([new], ignore_conflicts=True)
        found = _find_thread(wanted.graph, wanted.thread_id, actor)
        # The thread stays its agent's, whoever else runs it. Its new requests are this key's.
        if actor.is_key and found.owner != actor.id and found.owner in keys_of_agent(actor):
            changes["owner"] = actor.id
        # The same holder asks again when the first reply did not reach it.
        own = thread.filter(holder=wanted.holder, holder__isnull=False)
        if not (thread.unleased() | own).grant(**changes):
            raise ThreadBusy(f"Thread {wanted.thread_id!r} is being run by another process.")
        return lease_on(*thread_with(thread_id))


def _find_thread(graph: str, name: str, actor: Actor) -> Thread:
    for thread in thread_with(Thread.id_for(actor.project_id, graph, name)):
        require_thread(actor, thread)
        return thread
    raise LeaseLost("This thread was never leased.")


def report_thread(report: ThreadReport, *, actor: Actor) -> list[Request]:
    """File the thread's pauses, withdraw the requests that it no longer waits at, and let it go."""
    actor.require(Permission.WRITE, Permission.RESUME)
    actor.require_graph(report.graph)
    thread = _find_thread(report.graph, report.thread_id, actor)
    seen = SightingWriter(thread, report, actor=actor)
    write_in_steps(
        thread.id, report.token, seen.steps(), lambda _: seen.release(report.token), actor=actor
    )
    return seen.requests
