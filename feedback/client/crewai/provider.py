"""Asking the desk from within a flow."""

import logging
import threading
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from crewai.flow import Flow, HumanFeedbackPending, PendingFeedbackContext

from feedback.client.crewai.branches import pausing
from feedback.client.crewai.delivery import (
    FILED_AT,
    FencedPersistence,
    ResumableFlow,
    persistence_of,
)
from feedback.client.crewai.options import FlowOptions
from feedback.client.crewai.questions import FlowQuestion, Reply, expect_reply
from feedback.client.dialects.base import EXPIRY_MESSAGE
from feedback.client.errors import Conflict, DeskError, Unavailable
from feedback.client.manager import async_side
from feedback.client.resuming.backlog import ThreadBacklog
from feedback.client.resuming.leases import LeasedThread
from feedback.client.resuming.targets import VERSION_MARK, register_with_fake_desk
from feedback.client.threads import desk_of
from feedback.client.wire.requests import RequestState, ReviewRequest
from feedback.client.wire.threads import Pause, ThreadState

logger = logging.getLogger(__name__)

_LEASE_TIMEOUT_SECONDS = 10
_SECONDS_BEFORE_A_LOOK = 2
# The flow waits past the request's deadline, so that the desk ends the wait and both agree on the
# outcome.
_SECONDS_PAST_THE_DEADLINE = 10


class NoAnswer(DeskError):
    """A flow waited, and its request closed with no answer that the flow could take."""

    code, title = "no-answer", "The request closed without an answer"


@dataclass(frozen=True, kw_only=True)
class DeskProvider(FlowOptions):
    """For `@human_feedback(provider=...)`. Pauses the flow, or with `wait=SECONDS` waits."""

    def request_feedback(self, context: PendingFeedbackContext, flow: Flow) -> Any:
        question = FlowQuestion(context, self)
        pause = question.as_pause(flow.state)
        if self.wait is not None:
            return self._wait(question, pause, context.method_name, flow, self.wait)
        context.metadata = context.metadata | {VERSION_MARK: self.version}
        with pausing(flow, context, withdraw=partial(self._file, [], context.flow_id, flow)):
            self._file([pause], context.flow_id, flow)
        raise HumanFeedbackPending(context)

    def _file(self, pauses: list[Pause], flow_id: str, flow: Flow) -> None:
        if isinstance(flow.persistence, FencedPersistence):
            return  # The runner has the lease, and files the pause once it is stored.
        desk = desk_of(self.manager)
        target = ResumableFlow(type(flow), persistence_of(flow), self)
        register_with_fake_desk(desk, target)
        leased = LeasedThread(desk, self.name, flow_id, {FILED_AT: time.time()})
        backlog = ThreadBacklog(desk, target)
        try:
            leased.lease(_LEASE_TIMEOUT_SECONDS)
            leased.report(lambda: ThreadState(pauses=pauses, version=self.version))
        except (Unavailable, Conflict) as error:
            if not backlog.is_kept:
                raise
            logger.warning("%s Flow %r pauses, and will be reported later.", error.detail, flow_id)
            # The report is delayed, because there is nothing to read until CrewAI has stored the
            # pause.
            later = threading.Timer(
                _SECONDS_BEFORE_A_LOOK, backlog.release, [backlog.reserve(flow_id, None)]
            )
            later.daemon = True
            later.start()
        else:
            backlog.send_in_background()

    async def _wait(
        self, question: FlowQuestion, pause: Pause, method_name: str, flow: Flow, seconds: float
    ) -> str:
        """CrewAI awaits this, so a wait blocks neither the event loop nor one of its threads."""
        fields = pause.as_input()
        fields["expires_in"] = min(pause.expires_in or seconds, seconds)
        del fields["interrupt_id"], fields["fingerprint"]
        timeout = seconds + _SECONDS_PAST_THE_DEADLINE
        request = await async_side(self.manager).ask(timeout=timeout, **fields)
        reply = _reply_to(question, request)
        expect_reply(flow, method_name, reply, request.id)
        return reply.feedback


def _reply_to(question: FlowQuestion, request: ReviewRequest) -> Reply:
    if request.state in {RequestState.PENDING, RequestState.EXPIRED}:
        if reply := question.refusal(EXPIRY_MESSAGE):
            return reply
    elif request.has_answer:
        comment = next((decision.comment for decision in reversed(request.decisions)), None)
        return question.read(request.answer, comment)
    raise NoAnswer(f"The request is {request.state}, with no answer for the flow: {request.url}")
