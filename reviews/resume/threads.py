"""Leasing a thread, and keeping its requests in step with its pauses."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models.functions import Now

from feedback.client.documents import same
from feedback.client.errors import Invalid, LeaseLost, ThreadBusy
from feedback.client.wire.events import ExecutionContext
from feedback.client.wire.requests import RequestState
from feedback.client.wire.threads import Lease, LeaseRequest, Outcome, Pause, Sighting, ThreadReport
from feedback.domain.actors import Actor, Permission
from feedback.domain.retries import back_off
from feedback.log.fields import in_seconds
from feedback.log.redaction import redact
from feedback.log.transactions import atomic_write
from feedback.log.writing import Log, writing
from feedback.records.actions import check_item_size
from reviews.actions.closing import cancel
from reviews.actions.filing import Filing, file, prepare
from reviews.models import Delivery, Request, Thread
from reviews.queries import latest_for_pause
from reviews.resume.outcomes import record_outcome
from reviews.resume.wakeups import wake_resumers

_MOST_INSPECTIONS = 12
_OVERTAKEN = Outcome(state="stale", cause="The agent's own code answered this question first.")
_ANSWERED_TWICE = Outcome(
    state="needs_operator",
    cause="The agent's own code answered this question too. The graph may have used either answer.",
)


@dataclass(frozen=True)
class CheckedSighting:
    """A sighting with its pauses ready to file, before the project's lock is taken."""

    thread_id: UUID
    filings: list[Filing] | None
    answered: list[str]
    problem: str | None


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
    changes: dict[str, Any] = {"holder": wanted.holder, "owner": actor.id, "inspect_at": Now()}
    if wanted.carried is not None:
        changes["carried"] = _checked_carried(wanted.carried)
    new = Thread(
        pk=thread_id, project_id=actor.project_id, graph=wanted.graph, name=wanted.thread_id
    )
    with atomic_write():
        Thread.objects.bulk_create([new], ignore_conflicts=True)
        # The same holder asks again when the first reply did not reach it.
        own = thread.filter(holder=wanted.holder, owner=actor.id, holder__isnull=False)
        if not (thread.unleased() | own).grant(**changes):
            raise ThreadBusy(f"Thread {wanted.thread_id!r} is being run by another process.")
        return Lease(token=thread.get().lease_token, seconds=settings.LEASE_SECONDS)


def report_thread(report: ThreadReport, *, actor: Actor) -> list[Request]:
    """File the thread's pauses, withdraw the requests that it no longer waits at, and let it go."""
    actor.require(Permission.WRITE, Permission.RESUME)
    actor.require_graph(report.graph)
    thread_id = Thread.id_for(actor.project_id, report.graph, report.thread_id)
    thread = Thread.objects.filter(pk=thread_id).first()
    if thread is None:
        raise LeaseLost("This thread was never leased.")
    sighting = check_sighting(thread, report, actor=actor)
    with writing(actor) as log:
        requests = apply_sighting(log, sighting, token=report.token)
        if Delivery.objects.waiting().filter(thread=thread).exists():
            wake_resumers(actor.project_id, report.graph)
    return requests


def check_sighting(thread: Thread, sighting: Sighting, *, actor: Actor) -> CheckedSighting:
    carried = thread.carried if sighting.carried is None else _checked_carried(sighting.carried)
    filings = []
    for index, pause in enumerate(sighting.pauses or ()):
        # Messages are cut to size, so they never keep a question from being filed.
        check_item_size(pause.as_input() | {"messages": []})
        try:
            filings.append(_prepare_pause(thread, pause, sighting, carried, actor))
        except Invalid as error:
            raise error.under(f"pauses.{index}") from None
    if len({filing.request.interrupt_id for filing in filings}) < len(filings):
        raise Invalid.field("pauses", "lists one `interrupt_id` twice")
    return CheckedSighting(
        thread.id,
        None if sighting.pauses is None else filings,
        sighting.answered,
        redact(sighting.problem),
    )


def _checked_carried(carried: dict[str, Any]) -> dict[str, Any]:
    if not same(redact(carried), carried):
        raise Invalid.field("carried", "holds a secret; look it up in `context` when resuming")
    return carried


def _prepare_pause(
    thread: Thread, pause: Pause, sighting: Sighting, carried: dict[str, Any], actor: Actor
) -> Filing:
    place = {
        "graph_id": thread.graph,
        "thread_id": thread.name,
        "interrupt_id": pause.interrupt_id,
        "checkpoint_id": sighting.checkpoint_id,
    }
    context = (pause.execution_context or ExecutionContext()).model_copy(update=place)
    # A pause has its own identity, and a key would tie it to some other question.
    draft = pause.model_copy(update={"execution_context": context, "idempotency_key": None})
    return prepare(
        draft,
        actor=actor,
        thread_id=thread.id,
        owner=thread.owner,
        interrupt_id=pause.interrupt_id,
        fingerprint=pause.fingerprint,
        graph_version=sighting.version,
        carried=carried,
        warnings=redact(pause.warnings) if pause.warnings else [],
    )


def apply_sighting(log: Log, sighting: CheckedSighting, *, token: int) -> list[Request]:
    """Give up the lease and bring the requests into step, or do neither."""
    thread = Thread.objects.filter(pk=sighting.thread_id)
    thread.release(token, **_after(sighting))
    paused_at = {filing.request.interrupt_id for filing in sighting.filings or ()}
    pending = Request.objects.filter(thread=sighting.thread_id, state=RequestState.PENDING)
    for request in pending.select_related("event").order_by("position"):
        if request.interrupt_id in sighting.answered:
            cancel(log, request, Request.Cause.ANSWERED_OUTSIDE)
        elif sighting.filings is not None and request.interrupt_id not in paused_at:
            cancel(log, request, Request.Cause.WITHDRAWN)
    if sighting.answered:
        _drop_overtaken_deliveries(log, sighting)
    return [_file_pause(log, sighting.thread_id, filing) for filing in sighting.filings or ()]


def _after(sighting: CheckedSighting) -> dict[str, Any]:
    """A thread's columns after a sighting. One that saw nothing calls for another look."""
    if sighting.filings is not None:
        paused_at = [filing.request.interrupt_id for filing in sighting.filings]
        return {
            "paused_at": paused_at,
            "inspect_at": None,
            "failed_inspections": 0,
            "problem": None,
        }
    failures = Thread.objects.get(pk=sighting.thread_id).failed_inspections + 1
    return {
        "failed_inspections": failures,
        "problem": sighting.problem,
        "inspect_at": in_seconds(back_off(failures)) if failures < _MOST_INSPECTIONS else None,
    }


def _drop_overtaken_deliveries(log: Log, sighting: CheckedSighting) -> None:
    """LangGraph may keep the caller's answer while still listing the pause, and would reuse it."""
    waiting = Delivery.objects.waiting().filter(thread=sighting.thread_id)
    for delivery in waiting.filter(request__interrupt_id__in=sighting.answered):
        record_outcome(log, delivery, _ANSWERED_TWICE if delivery.attempted else _OVERTAKEN)


def _file_pause(log: Log, thread_id: UUID, filing: Filing) -> Request:
    latest = latest_for_pause(thread_id, str(filing.request.interrupt_id))
    if latest is not None and latest.fingerprint == filing.request.fingerprint:
        return latest
    if latest is not None and latest.is_pending:
        cancel(log, latest, Request.Cause.SUPERSEDED)
    filing.request.supersedes = latest
    return file(log, filing)
