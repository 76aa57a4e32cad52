"""A `FakeDesk`'s side of leases, reports and deliveries. Its leases never lapse."""

from datetime import UTC, datetime
from uuid import UUID

from feedback.client.errors import LeaseLost, ThreadBusy
from feedback.client.masks import mask_credentials
from feedback.client.testing.record import Filed, Record, Thread
from feedback.client.wire.deliveries import Assignment, Delivery, DeliveryState
from feedback.client.wire.events import ExecutionContext
from feedback.client.wire.threads import (
    Claim,
    ClaimReply,
    ClaimRequest,
    Finish,
    Lease,
    LeaseRequest,
    Pause,
    Renewal,
    Sighting,
    ThreadReply,
    ThreadReport,
)

_LEASE_SECONDS = 3600


class Threads:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._threads: dict[tuple[str, str], Thread] = {}

    def lease(self, wanted: LeaseRequest) -> Lease:
        thread = self._named(wanted.graph, wanted.thread_id)
        if wanted.token is not None:
            return _held(thread, wanted.token)
        if thread.is_leased and (wanted.holder is None or wanted.holder != thread.holder):
            raise ThreadBusy(f"Thread {thread.name!r} is being run by another process.")
        if wanted.carried is not None:
            thread.carried = wanted.carried
        return _grant(thread, wanted.holder)

    def report(self, report: ThreadReport) -> ThreadReply:
        filed = self._apply(self._named(report.graph, report.thread_id), report, report.token)
        return ThreadReply(requests=[each.request for each in filed])

    def claim(self, who: ClaimRequest) -> ClaimReply:
        held_back = set()
        for delivery_id, filed in self._record.to_deliver.items():
            thread = filed.thread
            if thread is None or thread.graph != who.graph or thread.name in held_back:
                continue
            if filed.is_flagged or thread.is_leased:
                held_back.add(thread.name)
            elif filed.delivery_state is DeliveryState.WAITING:
                lease, work = _grant(thread, who.resumer), _assignment(delivery_id, filed)
                claim = Claim(
                    thread_id=thread.name, lease=lease, carried=filed.carried, delivery=work
                )
                return ClaimReply(claim=claim)
        return ClaimReply()

    def renew(self, delivery_id: UUID, renewal: Renewal) -> Lease:
        filed, thread = self._claimed(delivery_id)
        lease = _held(thread, renewal.token)
        filed.attempted |= renewal.attempted
        return lease

    def finish(self, delivery_id: UUID, finish: Finish) -> Delivery:
        filed, thread = self._claimed(delivery_id)
        known = set(self._record.requests)
        pending = [each.request.id for each in self._apply(thread, finish.thread, finish.token)]
        filed.request.delivery = Delivery.from_reply(
            mask_credentials(
                finish.model_dump(mode="json", include={"cause", "run", "tools", "result"})
            )
            | {
                "id": delivery_id,
                # With no clock to back off by, a delivery that is handed back fails at once.
                "state": "failed" if finish.state == "waiting" else finish.state,
                "next_requests": [request_id for request_id in pending if request_id not in known],
                "finished_at": datetime.now(UTC),
            }
        )
        if finish.state == "delivered":
            self._record.settle(filed)
        return filed.request.delivery

    def _named(self, graph: str, name: str) -> Thread:
        return self._threads.setdefault((graph, name), Thread(graph, name))

    def _claimed(self, delivery_id: UUID) -> tuple[Filed, Thread]:
        filed = self._record.to_deliver.get(delivery_id)
        if filed is None or filed.thread is None:
            raise LeaseLost("This delivery was never claimed.")
        return filed, filed.thread

    def _apply(self, thread: Thread, sighting: Sighting, token: int) -> list[Filed]:
        _held(thread, token)
        on_thread = [each for each in self._record.requests.values() if each.thread is thread]
        latest = {each.id_in_context("interrupt_id"): each for each in on_thread}
        paused_at = {pause.interrupt_id for pause in sighting.pauses or ()}
        for interrupt_id, filed in latest.items():
            if filed.is_pending and interrupt_id in sighting.answered:
                self._record.cancel(filed, "answered_outside")
            elif filed.is_pending and sighting.pauses is not None and interrupt_id not in paused_at:
                self._record.cancel(filed, "withdrawn")
        pauses = sighting.pauses or ()
        requests = [self._file(thread, p, sighting, latest.get(p.interrupt_id)) for p in pauses]
        thread.is_leased = False
        return requests

    def _file(
        self, thread: Thread, pause: Pause, sighting: Sighting, latest: Filed | None
    ) -> Filed:
        if latest is not None and latest.dialect.question.fingerprint == pause.fingerprint:
            return latest
        if latest is not None and latest.is_pending:
            self._record.cancel(latest, "superseded")
        context = pause.execution_context = pause.execution_context or ExecutionContext()
        context.graph_id, context.thread_id = thread.graph, thread.name
        context.interrupt_id, context.checkpoint_id = pause.interrupt_id, sighting.checkpoint_id
        carried = thread.carried if sighting.carried is None else sighting.carried
        return self._record.file(
            pause,
            asked_as=pause.fingerprint,
            thread=thread,
            version=sighting.version,
            carried=carried,
        )


def _grant(thread: Thread, holder: str | None) -> Lease:
    thread.token, thread.holder, thread.is_leased = thread.token + 1, holder, True
    return _held(thread, thread.token)


def _held(thread: Thread, token: int) -> Lease:
    if not thread.is_leased or thread.token != token:
        raise LeaseLost("The lease has lapsed, so this process can change nothing more.")
    return Lease(token=token, seconds=_LEASE_SECONDS)


def _assignment(delivery_id: UUID, filed: Filed) -> Assignment:
    return Assignment(
        id=delivery_id,
        request_id=filed.request.id,
        interrupt_id=str(filed.id_in_context("interrupt_id")),
        checkpoint_id=filed.id_in_context("checkpoint_id"),
        fingerprint=filed.dialect.question.fingerprint,
        version=filed.version,
        dialect=filed.dialect.name,
        answer=filed.request.answer,
        refills=filed.request.refills,
        actions=[action.as_input() for action in filed.actions],
        attempted=filed.attempted,
    )
