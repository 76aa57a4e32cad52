"""A `FakeDesk`'s side of tool calls. Nothing lapses until the test says so."""

from collections.abc import Callable
from datetime import UTC, datetime
from uuid import UUID

from feedback.client import call_rules
from feedback.client.attachments.intake import FileIntake
from feedback.client.errors import Conflict, Invalid, LeaseLost, NotFound
from feedback.client.masks import mask_credentials
from feedback.client.testing.receipts import FakeReceipts
from feedback.client.testing.record import FakeCall, FakeRecord, FakeRequest
from feedback.client.wire.calls import CallDraft, CallReply, CallReport, CallStatus, CallWithdrawal
from feedback.client.wire.deliveries import DeliveryState
from feedback.client.wire.requests import RequestState, ReviewRequest
from feedback.client.wire.threads import Lease, Outcome

_LEASE = Lease(token=1, seconds=3600)
_STATUSES = {
    DeliveryState.RUNNING: CallStatus.RUNNING,
    DeliveryState.DELIVERED: CallStatus.FINISHED,
    DeliveryState.NEEDS_OPERATOR: CallStatus.UNKNOWN,
}


class FakeCalls:
    def __init__(self, record: FakeRecord) -> None:
        self._record, self.receipts = record, FakeReceipts()
        self._latest: dict[str, FakeRequest] = {}
        self._held: dict[str, FakeRequest] = {}
        #: It is given each new call's request, before the caller hears that it was filed.
        self.reviewer: Callable[[ReviewRequest], object] | None = None

    def file(self, draft: CallDraft) -> CallReply:
        draft = call_rules.checked_call(draft)
        key = call_rules.key_of(draft, "agent")
        filed = self._latest.get(key or "")
        is_repeat = filed is not None and self._held.get(draft.holder or "") is filed
        if filed is None or not (is_repeat or _status(filed) in call_rules.UNFINISHED):
            filed = self._store(draft, key)
        return self.claim(filed.request.id, draft.holder) if draft.holder else _reply(filed)

    def _store(self, draft: CallDraft, key: str | None) -> FakeRequest:
        call, asked_as = FakeCall(key, draft.collect_within), call_rules.fingerprint_of(draft)
        files = FileIntake([draft.attachments], mask_credentials).files_of()
        masked = [("args", *path) for path in draft.masked]
        filed = self._record.file(draft, files, asked_as=asked_as, masked=masked, call=call)
        if filed.call is not call:
            return filed
        for other in self._record.search(graph_id=filed.id_in_context("graph_id")):
            is_twin = other.call and other.dialect.question.fingerprint == asked_as
            if is_twin and other.blocks_thread:
                filed.request.warnings = [call_rules.MAY_HAVE_RUN.format(url=other.request.url)]
        if key is not None:
            self._latest[key] = filed
        if self.reviewer is not None:
            self.reviewer(filed.snapshot())
        return filed

    def read(self, request_id: UUID, seconds: float) -> CallReply:
        filed, busy = self._find(request_id), {CallStatus.PENDING, CallStatus.RUNNING}
        self._record.changed.wait_for(lambda: _status(filed) not in busy, seconds)
        return _reply(filed)

    def claim(self, request_id: UUID, holder: str) -> CallReply:
        filed = self._find(request_id)
        if self._held.get(holder, filed) is not filed:
            raise Invalid.field("holder", call_rules.HOLDER_IN_USE)
        status, request = _status(filed), filed.request
        is_repeat = status is CallStatus.RUNNING and holder in self._held
        if request.delivery is None or not (status is CallStatus.READY or is_repeat):
            return _reply(filed)
        self._held[holder] = filed
        if request.state is not RequestState.APPROVED:
            return self._end(filed, call_rules.TOLD)
        filed.attempted, request.delivery.state = True, DeliveryState.RUNNING
        claim = call_rules.claim_of(filed.dialect, request.answer, _LEASE)
        claim.receipt = self.receipts.sign(filed, claim)
        return CallReply(status=CallStatus.CLAIMED, request=request, claim=claim)

    def renew(self, holder: str) -> Lease:
        if holder not in self._held or _status(self._held[holder]) is not CallStatus.RUNNING:
            raise LeaseLost("This holder has no call that is running.")
        return _LEASE

    def report(self, report: CallReport) -> CallReply:
        report = call_rules.shown_report(report, mask_credentials)
        filed = self._held.get(report.holder)
        if filed is None or not filed.attempted or (delivery := filed.request.delivery) is None:
            raise LeaseLost("This holder has no approved call.")
        if not call_rules.is_news(report, delivery.state, [t.status for t in delivery.tools]):
            return _reply(filed)
        if report.status != "released":
            tool, call_id = filed.request.prompt["action"], filed.id_in_context("tool_call_id")
            return self._end(filed, call_rules.outcome_of_report(report, tool, call_id))
        if delivery.dismissed:
            return self._end(filed, call_rules.WITHDRAWN)
        self._reopen(filed)
        return _reply(filed)

    def withdraw(self, request_id: UUID, withdrawal: CallWithdrawal) -> CallReply:
        filed = self._find(request_id)
        status, is_theirs = _status(filed), self._held.get(withdrawal.holder or "") is filed
        is_claimed = status in {CallStatus.RUNNING, CallStatus.UNKNOWN}
        if status is CallStatus.PENDING:
            self._record.cancel(filed, withdrawal.reason or "cancelled")
        elif status is CallStatus.READY or (is_claimed and is_theirs):
            self._end(filed, call_rules.WITHDRAWN)
        return _reply(filed)

    def lapse(self, filed: FakeRequest) -> None:
        outcomes = {CallStatus.READY: call_rules.LAPSED, CallStatus.RUNNING: call_rules.SILENT}
        with self._record.changed:
            if filed.call is None or _status(filed) not in outcomes:
                raise Conflict("Only a tool call that is decided and unfinished can lapse.")
            self._end(filed, outcomes[_status(filed)])

    def retry(self, filed: FakeRequest) -> None:
        with self._record.changed:
            if filed.call is None or self._latest.get(filed.call.key or "") is not filed:
                raise Conflict("This call has no key, or has been asked again since.")
            self._reopen(filed)

    def _reopen(self, filed: FakeRequest) -> None:
        self._held = {holder: other for holder, other in self._held.items() if other is not filed}
        filed.attempted = False
        self._record.await_delivery(filed)
        self._record.changed.notify_all()

    def _end(self, filed: FakeRequest, outcome: Outcome) -> CallReply:
        if (delivery := filed.request.delivery) is not None:
            needs_a_person = outcome.state == "needs_operator" or outcome.loses_an_approval
            delivery.is_flagged = needs_a_person and filed.approves and not delivery.dismissed
            delivery.state, delivery.cause = DeliveryState(outcome.state), outcome.cause
            delivery.tools, delivery.result = outcome.tools, outcome.result
            delivery.finished_at = datetime.now(UTC)
        if outcome.state == "delivered":
            self._record.settle(filed)
        self._record.changed.notify_all()
        return _reply(filed)

    def _find(self, request_id: UUID) -> FakeRequest:
        if (filed := self._record.find(request_id)).call is None:
            raise NotFound(f"The request {request_id} was not filed as a tool call.")
        return filed


def _status(filed: FakeRequest) -> CallStatus:
    if filed.is_pending:
        return CallStatus.PENDING
    if filed.delivery_state is DeliveryState.WAITING:
        return CallStatus.READY
    if filed.request.state is not RequestState.APPROVED or filed.delivery_state is None:
        return CallStatus.REFUSED
    return _STATUSES.get(filed.delivery_state, CallStatus.REFUSED)


def _reply(filed: FakeRequest) -> CallReply:
    request = filed.request
    reply = CallReply(status=_status(filed), request=request)
    if reply.status is CallStatus.REFUSED:
        said = request.answer["comment"] if request.has_answer else request.reason
        cause = request.delivery.cause if request.delivery else None
        reply.refusal = call_rules.refusal_of(request.state, said, cause)
    return reply
