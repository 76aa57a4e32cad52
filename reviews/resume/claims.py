"""Handing a resumer its next piece of work."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import F, QuerySet
from django.db.models.functions import Now

from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import Claim, ClaimRequest, Lease, Outcome
from feedback.domain.actors import SYSTEM, Actor, Permission
from feedback.log.statements import ID, TEXT, prepared
from feedback.log.transactions import atomic_write
from feedback.log.writing import writing
from reviews.live import announce_request
from reviews.models import Delivery, Request, Resumer, Thread
from reviews.resume.outcomes import record_outcome
from reviews.resume.wakeups import threads_to_inspect, wake_resumers

MOST_TRIES = 10
_CANDIDATES = 4
# Read as plain values, since building the rows would take longer than the rest of a claim.
_OWN = ("id", "project_id", "thread_id", "request_id", "tries")
_FROM_RELATED = {
    **{
        name: F(f"request__{name}")
        for name in ("interrupt_id", "fingerprint", "dialect", "answer", "refills", "actions")
    },
    "carried": F("request__carried"),
    "version": F("request__graph_version"),
    "checkpoint_id": F("request__event__checkpoint_id"),
    "thread_name": F("thread__name"),
}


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
    candidates = _candidates(who, actor)
    for candidate in candidates:
        if claim := _claim_delivery(candidate, who):
            if candidate is not candidates[-1]:
                wake_resumers(actor.project_id, who.graph)
            return claim
    return _claim_inspection(who, actor)


def _require_resumer(who: ClaimRequest, actor: Actor) -> None:
    actor.require(Permission.RESUME)
    actor.require_graph(who.graph)


def _candidates(who: ClaimRequest, actor: Actor) -> list[dict[str, Any]]:
    """During a rolling deploy, an answer is left for a live resumer of its own version."""
    ours = {who.version, *who.accepts_versions}
    found = _first_ready(actor.project_id, who.graph)
    if all(row["version"] in ours for row in found):
        return found
    rows = _ready(actor.project_id, who.graph)
    others = Resumer.objects.alive().filter(project=actor.project_id, graph=who.graph)
    for version in {version for other in others for version in other.versions} - ours:
        rows = rows.exclude(request__graph_version=version)
    return list(rows[:_CANDIDATES])


class _Overtaken(Exception):
    """Another resumer got there first. Raised, so that any lease taken is rolled back."""


def _lease_for(candidate: dict[str, Any], who: ClaimRequest) -> tuple[int, bool]:
    """The lease's token, and whether the delivery was attempted."""
    thread = Thread.objects.filter(pk=candidate["thread_id"])
    # As it was when we chose it: another resumer may have had a whole try at it since.
    unchanged = Delivery.objects.waiting().filter(pk=candidate["id"], tries=candidate["tries"])
    with atomic_write():
        if not thread.unleased().grant(holder=who.resumer, inspect_at=Now()):
            raise _Overtaken
        found = unchanged.values_list("thread__lease_token", "attempted").first()
        if found is None:
            raise _Overtaken
        unchanged.update(lease_token=found[0], started_at=Now(), tries=candidate["tries"] + 1)
        announce_request(candidate["project_id"], candidate["request_id"])
    return found


def _ready(project_id: UUID, graph: str) -> QuerySet[Delivery, Any]:
    ready = Delivery.objects.ready().on_free_threads()
    ready = ready.filter(project=project_id, thread__graph=graph).order_by("position")
    rows: QuerySet[Delivery, Any] = ready.values(*_OWN, **_FROM_RELATED)
    return rows


@prepared(ID, TEXT)
def _first_ready(project_id: UUID, graph: str) -> QuerySet[Delivery, Any]:
    return _ready(project_id, graph)[:_CANDIDATES]


def _claim_delivery(candidate: dict[str, Any], who: ClaimRequest) -> Claim | None:
    try:
        token, attempted = _lease_for(candidate, who)
    except _Overtaken:
        return None
    if candidate["tries"] >= MOST_TRIES:
        _give_up(Delivery.objects.get(pk=candidate["id"]), token)
        return None
    return Claim(
        thread_id=candidate["thread_name"],
        lease=Lease(token=token, seconds=settings.LEASE_SECONDS),
        carried=candidate["carried"],
        delivery=Assignment.from_reply(candidate | {"attempted": attempted}),
    )


def _give_up(delivery: Delivery, token: int) -> None:
    """An answer that kills its resumer every time must not do so for ever."""
    cause = f"Its resumer stopped without a word on each of {MOST_TRIES} tries."
    with writing(Actor.system(delivery.project_id)) as log:
        Thread.objects.filter(pk=delivery.thread_id).release(token)
        record_outcome(log, delivery, Outcome(state="needs_operator", cause=cause))


def _claim_inspection(who: ClaimRequest, actor: Actor) -> Claim | None:
    due = threads_to_inspect().filter(project=actor.project_id, graph=who.graph)
    for thread_id in due.order_by("inspect_at").values_list("id", flat=True)[:_CANDIDATES]:
        with atomic_write():
            if due.filter(pk=thread_id).grant(holder=who.resumer):
                return _inspection_of(Thread.objects.get(pk=thread_id))
    return None


def _inspection_of(thread: Thread) -> Claim:
    requests = Request.objects.filter(thread=thread).order_by("-position")
    return Claim(
        thread_id=thread.name,
        lease=Lease(token=thread.lease_token, seconds=settings.LEASE_SECONDS),
        carried=thread.carried,
        checkpoint_id=requests.values_list("event__checkpoint_id", flat=True).first(),
    )
