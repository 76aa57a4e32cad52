"""The answers of one claim, how each ends, and the causes that people are shown."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn
from uuid import UUID

from feedback.client.dialects import Dialect
from feedback.client.resuming import outcomes
from feedback.client.resuming.outcomes import TurnOutcome
from feedback.client.resuming.targets import Turn
from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import Outcome, ThreadState
from feedback.log.models import Entry
from reviews.delivery.leases import lease_on
from reviews.models import Request, Thread

_TRIED_AGAIN = ("delivery.retried", "delivery.overridden")

NO_SUCH_THREAD = "The server has no such thread."
BUSY = "Another run is under way on this thread."
BEHIND_OTHERS = "Other answers for this thread went first."
ANSWERED_BY_ANOTHER = (
    "Another client answered this question, and its run did not finish. The server may have kept "
    "that answer, and would give ours to the next question. Run the thread without input, then "
    "retry."
)
BARE_ANSWER_REUSED = (
    "Another client answered first, without an interrupt id, just as the desk ran the thread. "
    "LangGraph may have given that answer to the next question too. Check what the thread did."
)
SETTINGS_GONE = (
    "The server does not have the run that paused, as after a thread is copied, so its context "
    "and other settings are unknown. If you deliver anyway, the thread runs with its defaults."
)
_IF_STILL_GATED = (
    "The call would run as the model made it if a deploy has stopped gating its tool. Deliver "
    "anyway if you know that the tool is still gated."
)
CANNOT_WRITE = (
    "The desk cannot write this decision into the conversation, as when the agent runs inside a "
    "tool, or another tool of the same turn is paused midway. " + _IF_STILL_GATED
)
WRITE_REFUSED = "The desk may not write this decision into the conversation. {said} " + (
    _IF_STILL_GATED
)
UNDECIDED_CALL = (
    "Another tool call on this thread has no answer to go with this one, and any run comes to it. "
    + _IF_STILL_GATED
)
NOT_AS_WRITTEN = (
    "The thread does not show the decision as the desk wrote it, so no run was started. Another "
    "client may have changed the thread at the same moment. Check its state before you run it."
)
ASKS_OTHERWISE = (
    "Run again, the node asked a different question, which is filed as a new request. If a deploy "
    "changed it, dismiss this answer and decide on that request. If only something harmless "
    "differs from run to run, such as a time, deliver anyway."
)
DID_NOT_ASK = (
    "Run again, a paused node finished without asking, so it never read its answer. The thread "
    "was stopped after that node, or after the subgraph that holds it. Check what the node did, "
    "and correct the thread's state before you run it on."
)
RAN_REJECTED = "`{name}` ran although it was rejected: the graph no longer asks as it did."


class EndOfTry(Exception):
    """The try is over. Answers that have no outcome by now go on waiting."""


class AnswerBatch:
    def __init__(self, turn: Turn) -> None:
        self.all = [turn.delivery, *turn.others]
        #: By interrupt id, the answers that are still on their way.
        self.open: dict[str, Assignment] = {}
        for delivery in self.all:
            self.open.setdefault(delivery.interrupt_id, delivery)
        self._ended: dict[UUID, Outcome] = {}
        self._waits_because = BEHIND_OTHERS

    @property
    def first(self) -> list[str]:
        """The first open answer.

        Flagging it holds back the rest, and one Retry then takes them all.
        """
        return list(self.open)[:1]

    def end(self, interrupt_ids: Iterable[str], state: Any, cause: str | None, **more: Any) -> None:
        for interrupt_id in list(interrupt_ids):
            if delivery := self.open.pop(interrupt_id, None):
                self._ended[delivery.id] = Outcome(state=state, cause=cause, **more)

    def stop(self, state: str, cause: str, **more: Any) -> NoReturn:
        self.end(self.first, state, cause, **more)
        raise EndOfTry

    def wait(self, cause: str) -> NoReturn:
        self._waits_because = cause
        raise EndOfTry

    def accepts(self, interrupt_id: str, risk: str) -> bool:
        return risk in _accepted_by(self.open[interrupt_id])

    def hold(self, interrupt_ids: Iterable[str], risk: str, cause: str) -> bool:
        """Flag the answers for which nobody has accepted this risk. False if there are none."""
        held = [each for each in interrupt_ids if not self.accepts(each, risk)]
        for each in held:
            # A delivery stores only one override, so the new one includes the earlier risks.
            override = "+".join(sorted({risk, *_accepted_by(self.open[each])}))
            self.end([each], "needs_operator", cause, override=override)
        return bool(held)

    def hold_all(self, risk: str, cause: str) -> None:
        if self.hold(self.first, risk, cause):
            raise EndOfTry

    def outcome(self, read_state: Callable[[], ThreadState]) -> TurnOutcome:
        others = dict(self._ended)
        first = others.pop(self.all[0].id, Outcome(state="waiting", cause=self._waits_because))
        fields = {name: value for name, value in first if name not in {"state", "thread"}}
        return TurnOutcome(**dict(outcomes.ended(first.state, read_state, **fields)), others=others)


def _accepted_by(delivery: Assignment) -> list[str]:
    return delivery.overridden.split("+") if delivery.overridden else []


@dataclass(frozen=True)
class RequestFacts:
    """What the desk knows of one thread's requests, beyond what a claim says."""

    forms: dict[UUID, Dialect]
    #: How often a person has retried each request's delivery.
    retries: dict[UUID, int]
    #: The thread's interrupts to which no answer is coming.
    abandoned: set[str]


def request_facts(request_ids: Sequence[UUID]) -> RequestFacts:
    requests = list(Request.objects.select_related("event").filter(pk__in=request_ids))
    retried = Entry.objects.filter(about__in=[r.event_id for r in requests], type__in=_TRIED_AGAIN)
    counts = Counter(retried.values_list("about", flat=True))
    return RequestFacts(
        forms={request.id: request.form for request in requests},
        retries={request.id: counts[request.event_id] for request in requests},
        abandoned=set(lease_on(Thread.objects.get(request=request_ids[0])).abandoned),
    )
