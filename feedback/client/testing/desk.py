"""`FakeDesk`: the reviewer's side of a desk that lives in the test's own process."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from feedback.client import connection
from feedback.client.dialects.base import EXPIRY_MESSAGE
from feedback.client.documents import to_json
from feedback.client.errors import Conflict, Misconfigured, NotFound
from feedback.client.manager import SyncFeedbackManager
from feedback.client.resuming.resumer import Resumer
from feedback.client.testing.record import FakeRecord, FakeRequest
from feedback.client.testing.routes import FakeRoutes
from feedback.client.threads import HttpThreads
from feedback.client.wire.attachments import Attachment
from feedback.client.wire.deliveries import Delivery
from feedback.client.wire.events import FeedbackEvent
from feedback.client.wire.provenance import Message
from feedback.client.wire.requests import RequestState, ReviewRequest, VoteDraft
from feedback.client.wire.signals import CapturedSignal


class FakeDesk:
    """Within `with FakeDesk() as desk:`, every client in this process talks to it.

    A decision is checked by the real dialects and delivered by the real resumer before it returns.
    Where `request` is left out, it is the only one pending. There are no queues, keys or clocks.
    """

    def __init__(self, *, signal_actions: Sequence[str] = ()) -> None:
        """`signal_actions` are those that the project adds to the built-in ones."""
        self._record = FakeRecord(signal_actions)
        self._routes = FakeRoutes(self._record)
        self._threads = HttpThreads(self._routes)

    def __enter__(self) -> Self:
        connection.fake_desks.append(self._routes)
        return self

    def __exit__(self, *_: object) -> None:
        connection.fake_desks.remove(self._routes)

    @property
    def manager(self) -> SyncFeedbackManager:
        """A client of this desk, which needs no `with`."""
        return SyncFeedbackManager._on(self._routes)

    @property
    def events(self) -> list[FeedbackEvent]:
        """The feedback that was submitted, oldest first."""
        return self._record.events.submitted()

    @property
    def signals(self) -> list[CapturedSignal]:
        """The signals that were captured, oldest first. Decisions add none here."""
        return [signal.model_copy(deep=True) for signal in list(self._record.signals.all.values())]

    @property
    def requests(self) -> list[ReviewRequest]:
        """Every request as it stands now, oldest first."""
        return [filed.snapshot() for filed in list(self._record.requests.values())]

    def pending(self, thread_id: str | None = None) -> list[ReviewRequest]:
        found = self._record.search(state=RequestState.PENDING, thread_id=thread_id)
        return [filed.snapshot() for filed in found]

    def get(self, request: ReviewRequest) -> ReviewRequest:
        return self._find(request).snapshot()

    def held_messages(self, request: ReviewRequest | None = None) -> list[Message]:
        """What was written to the request's thread while it is paused, as a reviewer sees it."""
        thread = self._find(request).thread
        return [each.model_copy(deep=True) for each in thread.held_messages] if thread else []

    def read(self, attachment: Attachment) -> bytes:
        """The content of one of a request's `attachments`, as a reviewer would get it."""
        if attachment.sha256 not in self._record.files:
            raise NotFound(f"{attachment.name!r} was left out (`{attachment.left_out}`).")
        return self._record.files[attachment.sha256]

    def approve(
        self, request: ReviewRequest | None = None, *, comment: str | None = None
    ) -> ReviewRequest:
        return self._decide(request, decision="approve", comment=comment)

    def edit(
        self,
        request: ReviewRequest | None = None,
        args: Mapping[str, Any] | None = None,
        *,
        comment: str | None = None,
    ) -> ReviewRequest:
        """Approve with some arguments changed. Those that `args` leaves out stay as they are."""
        asked = self._find(request).dialect.items[0].args
        return self._decide(
            request, decision="edit", value={**asked, **(args or {})}, comment=comment
        )

    def reject(
        self, request: ReviewRequest | None = None, *, comment: str | None = None
    ) -> ReviewRequest:
        return self._decide(request, decision="reject", comment=comment)

    def respond(self, request: ReviewRequest | None = None, value: Any = None) -> ReviewRequest:
        """Pick an option, fill in a form, or answer in a tool's place."""
        return self._decide(request, decision="respond", value=value)

    def decide(
        self, request: ReviewRequest | None = None, actions: Sequence[Mapping[str, Any]] = ()
    ) -> ReviewRequest:
        """One decision for each tool call, each with `decision` and maybe `value` or `comment`."""
        return self._decide(request, actions=actions)

    def expire(self, request: ReviewRequest | None = None) -> ReviewRequest:
        filed = self._find(request)
        self._record.close(filed, RequestState.EXPIRED, filed.dialect.refusal(EXPIRY_MESSAGE))
        return self._deliver(filed)

    def cancel(
        self, request: ReviewRequest | None = None, *, reason: str | None = None
    ) -> ReviewRequest:
        """Close the request with no answer, as an admin can. Its graph stays paused."""
        filed = self._find(request)
        self._record.cancel(filed, reason or "cancelled")
        return self._deliver(filed)

    def retry(self, request: ReviewRequest) -> ReviewRequest:
        """Try a delivery again that failed or needs an operator."""
        filed = self._find(request)
        if not filed.blocks_thread:
            raise Conflict("Only a delivery that failed or needs an operator can be retried.")
        if filed.call is None:
            self._record.await_delivery(filed)
        else:
            self._routes.calls.retry(filed)
        return self._deliver(filed)

    def on_call(self, review: Callable[[ReviewRequest], object] | None) -> None:
        """Have each new tool call decided as it is filed, as in `desk.on_call(desk.approve)`."""
        self._routes.calls.reviewer = review

    def lapse(self, request: ReviewRequest) -> ReviewRequest:
        """Let a tool call's time run out: an unclaimed answer lapses, or its claimant is lost."""
        filed = self._find(request)
        self._routes.calls.lapse(filed)
        return filed.snapshot()

    def deliver_anyway(self, request: ReviewRequest) -> ReviewRequest:
        """Accept the risk for which a delivery is held."""
        filed = self._find(request)
        override = _flagged_delivery(filed).override
        if override is None:
            raise Conflict("This delivery is not held for a risk that a person can accept.")
        self._record.await_delivery(filed, override)
        return self._deliver(filed)

    def dismiss(self, request: ReviewRequest) -> ReviewRequest:
        """Give up on a flagged delivery, and let its thread's later ones go ahead."""
        filed = self._find(request)
        delivery = _flagged_delivery(filed)
        if filed.blocks_thread:
            filed.note_ending("dismissed", delivery.cause)
        delivery.dismissed, delivery.is_flagged = True, False
        return self._deliver(filed)

    def _decide(self, request: ReviewRequest | None, **fields: Any) -> ReviewRequest:
        filed = self._find(request)
        self._record.decide(
            filed, VoteDraft.from_input(to_json(fields) | {"digest": filed.request.digest})
        )
        return self._deliver(filed)

    def _deliver(self, filed: FakeRequest) -> ReviewRequest:
        if filed.thread is not None and (target := self._routes.targets.get(filed.thread.graph)):
            resumer = Resumer(self._threads, target, name="FakeDesk")
            while resumer.take_one():
                pass
        return filed.snapshot()

    def _find(self, request: ReviewRequest | None) -> FakeRequest:
        if request is not None:
            return self._record.find(request.id)
        pending = self._record.search(state=RequestState.PENDING)
        if len(pending) != 1:
            raise Misconfigured(f"{len(pending)} requests are pending, so say which one is meant.")
        return pending[0]


def _flagged_delivery(filed: FakeRequest) -> Delivery:
    if filed.request.delivery is None or not filed.is_flagged:
        raise Conflict("This request has no flagged delivery.")
    return filed.request.delivery
