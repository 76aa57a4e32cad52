"""Handing a resumer its next piece of work."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now

from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import Claim, ClaimRequest, Lease, Outcome
from feedback.domain.actors import SYSTEM, Actor, Permission
from feedback.log.models import LeaseQuerySet
from feedback.log.transactions import atomic_write
from feedback.log.writing import writing
from reviews.live import announce_request
from reviews.models import Delivery, Resumer, Thread
from reviews.models.deliveries import DeliveryQuerySet
from reviews.resume.outcomes import record_outcome
from reviews.resume.wakeups import threads_to_inspect, wake_resumers

MOST_TRIES = 10
_CANDIDATES = 8


def note_resumer(who: ClaimRequest, *, actor: Actor) -> None:
    """Record that a resumer is there. Wake-ups go only to graphs that have one."""
    _require_resumer(who, actor)
    identity: dict[str, Any] = {
        "project_id": actor.project_id,
        "graph": who.graph,
        "name": who.resumer,
    }
    just_now = Now() - timedelta(seconds=Resumer.HEARTBEAT_SECONDS / 2)
    if Resumer.objects.filter(seen_at__gt=just_now, **identity).exists():
        return
    details = {
        "kind": Resumer.Kind.WORKER if actor.id == SYSTEM else Resumer.Kind.RUNNER,
        "version": who.version,
        "accepts_versions": who.accepts_versions,
        "seen_at": Now(),
    }
    with atomic_write():
        Resumer.objects.update_or_create(defaults=details, **identity)
        Resumer.objects.long_gone().delete()


def forget_resumer(who: ClaimRequest, *, actor: Actor) -> None:
    with atomic_write():
        Resumer.objects.filter(project=actor.project_id, graph=who.graph, name=who.resumer).delete()


def claim_work(who: ClaimRequest, *, actor: Actor) -> Claim | None:
    """Lease a thread that has an answer to deliver or, failing that, one that needs a look."""
    _require_resumer(who, actor)
    candidates = list(_deliverable(who, actor).values_list("id", "thread")[:_CANDIDATES])
    for delivery_id, thread_id in candidates:
        claim = _claim_delivery(
            Delivery.objects.filter(pk=delivery_id), Thread.objects.filter(pk=thread_id), who, actor
        )
        if claim is not None:
            if delivery_id != candidates[-1][0]:
                wake_resumers(actor.project_id, who.graph)
            return claim
    return _claim_inspection(who, actor)


def _require_resumer(who: ClaimRequest, actor: Actor) -> None:
    actor.require(Permission.RESUME)
    actor.require_graph(who.graph)


def _deliverable(who: ClaimRequest, actor: Actor) -> DeliveryQuerySet:
    """During a rolling deploy, an answer is left for a live resumer of its own version."""
    ready = Delivery.objects.ready().on_free_threads()
    ready = ready.filter(project=actor.project_id, thread__graph=who.graph).order_by("position")
    others = Resumer.objects.alive().filter(project=actor.project_id, graph=who.graph)
    theirs = {version for other in others for version in other.versions}
    for version in theirs - {who.version, *who.accepts_versions}:
        ready = ready.exclude(request__graph_version=version)
    return ready


def _claim_delivery(
    row: DeliveryQuerySet, thread: LeaseQuerySet[Thread], who: ClaimRequest, actor: Actor
) -> Claim | None:
    with atomic_write():
        if not thread.unleased().grant(holder=who.resumer, inspect_at=Now()):
            return None
        # Read again under the lease: another resumer may have finished it meanwhile.
        delivery = row.ready().select_related("thread", "request__event").first()
        if delivery is None:
            transaction.set_rollback(True)
            return None
        token = delivery.thread.lease_token
        row.update(lease_token=token, started_at=Now(), tries=F("tries") + 1)
        announce_request(actor.project_id, delivery.request_id)
    if delivery.tries >= MOST_TRIES:
        _give_up(delivery, thread, token)
        return None
    return Claim(
        thread_id=delivery.thread.name,
        lease=Lease(token=token, seconds=settings.LEASE_SECONDS),
        carried=delivery.request.carried,
        delivery=_assignment(delivery),
    )


def _give_up(delivery: Delivery, thread: LeaseQuerySet[Thread], token: int) -> None:
    """An answer that kills its resumer every time must not do so for ever."""
    cause = f"Its resumer stopped without a word on each of {MOST_TRIES} tries."
    with writing(Actor.system(delivery.project_id)) as log:
        thread.release(token)
        record_outcome(log, delivery, Outcome(state="needs_operator", cause=cause))


def _assignment(delivery: Delivery) -> Assignment:
    request = delivery.request
    as_stored = ("interrupt_id", "fingerprint", "dialect", "answer", "refills", "actions")
    return Assignment.from_reply(
        {name: getattr(request, name) for name in as_stored}
        | {
            "id": delivery.id,
            "request_id": request.id,
            "checkpoint_id": request.event.checkpoint_id,
            "version": request.graph_version,
            "attempted": delivery.attempted,
        }
    )


def _claim_inspection(who: ClaimRequest, actor: Actor) -> Claim | None:
    due = threads_to_inspect().filter(project=actor.project_id, graph=who.graph)
    for thread_id in due.order_by("inspect_at").values_list("id", flat=True)[:_CANDIDATES]:
        with atomic_write():
            if due.filter(pk=thread_id).grant(holder=who.resumer):
                thread = Thread.objects.get(pk=thread_id)
                lease = Lease(token=thread.lease_token, seconds=settings.LEASE_SECONDS)
                return Claim(thread_id=thread.name, lease=lease, carried=thread.carried)
    return None
