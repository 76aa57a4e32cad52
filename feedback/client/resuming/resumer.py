"""Claiming work for one graph or flow, and telling the desk how it went."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from feedback.client.errors import (
    Forbidden,
    Invalid,
    LeaseLost,
    TooLarge,
    Unavailable,
    describe_error,
)
from feedback.client.resuming.desk import ThreadDesk
from feedback.client.resuming.leases import HeldLease
from feedback.client.wire.deliveries import Assignment
from feedback.client.wire.threads import (
    Claim,
    ClaimRequest,
    Finish,
    LeaseRequest,
    Outcome,
    Renewal,
    Sighting,
    ThreadReport,
)

logger = logging.getLogger(__name__)

#: How the desk refuses what a graph gave it, as opposed to failing by itself.
REFUSALS = (Invalid, TooLarge, Forbidden)


@dataclass
class Turn:
    """One go at delivering an answer, under the thread's lease."""

    thread_id: str
    carried: dict[str, Any]
    delivery: Assignment
    lease: HeldLease
    desk: ThreadDesk = field(repr=False)

    def mark_attempted(self) -> None:
        """Call just before resuming, so that after a crash the next try knows to look first."""
        renewal = Renewal(token=self.lease.token, attempted=True)
        self.lease.renew(partial(self.desk.renew, self.delivery.id, renewal))


class Resumable(Protocol):
    """A graph or flow, as one framework resumes it."""

    @property
    def name(self) -> str: ...

    @property
    def version(self) -> str | None: ...

    @property
    def accepts_versions(self) -> Sequence[str | None]: ...

    def deliver(self, turn: Turn) -> Outcome:
        """Take the answer to its pause, and see what the thread waits for afterwards.

        What the user's run raises is an outcome. Anything raised from here is tried again later.
        """

    def inspect(self, thread_id: str) -> Sighting:
        """See what a thread waits for, without running it."""


class Resumer:
    def __init__(self, desk: ThreadDesk, target: Resumable, *, name: str) -> None:
        self._desk = desk
        self._target = target
        self.identity = ClaimRequest(
            graph=target.name,
            resumer=name,
            version=target.version,
            accepts_versions=list(target.accepts_versions),
        )

    def take_one(self) -> bool:
        """Do one piece of work. False if there was none."""
        claim = self.claim()
        if claim is not None:
            self.work_on(claim)
        return claim is not None

    def claim(self, *, wait: float = 0) -> Claim | None:
        return self._desk.claim(self.identity.model_copy(update={"wait": wait}))

    def work_on(self, claim: Claim) -> None:
        try:
            if claim.delivery is None:
                self._inspect(claim)
            else:
                self._deliver(claim, claim.delivery)
        except (LeaseLost, Unavailable) as error:
            logger.warning("Thread %r is left to the next resumer: %s", claim.thread_id, error)

    def _deliver(self, claim: Claim, delivery: Assignment) -> None:
        renew = partial(self._desk.renew, delivery.id, Renewal(token=claim.lease.token))
        with HeldLease(claim.lease, renew) as lease:
            try:
                outcome = self._target.deliver(
                    Turn(claim.thread_id, claim.carried, delivery, lease, self._desk)
                )
            except LeaseLost:
                raise
            except Exception as error:
                logger.warning("Thread %r could not be resumed", claim.thread_id, exc_info=True)
                outcome = Outcome(state="waiting", cause=describe_error(error))
            try:
                self._finish(claim, delivery, outcome)
            except REFUSALS as error:
                self._finish(claim, delivery, _refused(outcome, error))

    def _finish(self, claim: Claim, delivery: Assignment, outcome: Outcome) -> None:
        """Keeps trying while the lease may last: a `failed` that is lost would be run again."""
        finish = Finish(token=claim.lease.token, **dict(outcome))
        deadline = time.monotonic() + claim.lease.seconds
        while True:
            try:
                return self._desk.finish(delivery.id, finish)
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def _inspect(self, claim: Claim) -> None:
        held = {
            "graph": self._target.name,
            "thread_id": claim.thread_id,
            "token": claim.lease.token,
        }
        with HeldLease(claim.lease, partial(self._desk.lease, LeaseRequest.from_input(held))):
            try:
                sighting = self._target.inspect(claim.thread_id)
                self._desk.report(ThreadReport.from_input(held | sighting.as_input()))
            except (LeaseLost, Unavailable):
                raise
            except Exception as error:
                self._desk.report(
                    ThreadReport.from_input(held | {"problem": describe_error(error)})
                )


def _refused(outcome: Outcome, error: Exception) -> Outcome:
    """An outcome that the desk can take, in place of one that it would not."""
    cause = f"The desk refused this run's result or its next question: {error}"
    state = "needs_operator" if outcome.state == "delivered" else outcome.state
    return Outcome(state=state, cause=cause, run=outcome.run, thread=Sighting(problem=cause))
