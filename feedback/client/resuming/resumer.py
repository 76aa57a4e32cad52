"""Claiming work for one graph or flow, and telling the desk how it went."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol, runtime_checkable
from uuid import UUID

from feedback.client.errors import (
    DeskError,
    Forbidden,
    Invalid,
    LeaseLost,
    Misconfigured,
    TooLarge,
    Unavailable,
    describe_error,
)
from feedback.client.masks import mask_credentials
from feedback.client.resuming.desk import HttpThreads, ThreadDesk
from feedback.client.resuming.leases import HeldLease
from feedback.client.resuming.options import BaseOptions, claim_for
from feedback.client.resuming.outcomes import BatchOutcome, RequestOutcome, unfiled, unread
from feedback.client.resuming.tracebacks import masked_traceback
from feedback.client.resuming.visits import Visit
from feedback.client.wire.deliveries import Assignment, RunOutcome
from feedback.client.wire.threads import (
    Claim,
    Finish,
    Outcome,
    Renewal,
    Sighting,
)

logger = logging.getLogger(__name__)

# How the desk refuses what a graph gave it, as opposed to failing by itself.
_REFUSALS = (Invalid, TooLarge, Forbidden)

_resumed_here: set[str] = set()


@dataclass
class Turn:
    """One go at delivering a thread's answers, under its lease."""

    thread_id: str
    carried: dict[str, Any]
    delivery: Assignment
    lease: HeldLease
    desk: ThreadDesk = field(repr=False)
    #: The thread's further answers, for a target whose options say `takes_batches`.
    others: Sequence[Assignment] = ()

    def mark_attempted(self, deliveries: Sequence[Assignment] = ()) -> None:
        """Call just before resuming, so that after a crash the next try knows to look first."""
        ids = [each.id for each in deliveries or [self.delivery]]
        renewal = Renewal(token=self.lease.token, attempted=True, deliveries=ids)
        self.lease.renew(partial(self.desk.renew, self.delivery.id, renewal))


class Resumable(Protocol):
    """A graph or flow, as one framework resumes it."""

    @property
    def options(self) -> BaseOptions: ...

    def deliver(self, turn: Turn) -> Outcome:
        """Take the answer to its pause, and see what the thread waits for afterwards.

        What the user's run raises is an outcome. Anything raised from here is tried again later.
        A `BatchOutcome` also says how the turn's other answers ended.
        """

    def inspect(self, thread_id: str) -> Sighting:
        """See what a thread waits for, without running it."""


@runtime_checkable
class HoldsMessages(Protocol):
    def run_held(self, thread_id: str, lease: HeldLease, desk: ThreadDesk) -> bool:
        """Run the messages that were held for an answer that is not coming. True if any ran."""


@runtime_checkable
class ResumesInProcess(Protocol):
    def resume_with(self, target: Resumable) -> None: ...


def offer_to_stand_in(desk: ThreadDesk, target: Resumable) -> None:
    """A `FakeDesk` has no worker, so it resumes whatever has run against it."""
    if isinstance(desk, HttpThreads) and isinstance(desk.line, ResumesInProcess):
        desk.line.resume_with(target)
        _resumed_here.add(target.options.name)


def is_resumed_in_process(options: BaseOptions) -> bool:
    return options.name in _resumed_here


class Resumer:
    def __init__(self, desk: ThreadDesk, target: Resumable, *, name: str) -> None:
        self._desk = desk
        self._target = target
        self.identity = claim_for(target.options, resumer=name)
        _resumed_here.add(target.options.name)

    def take_one(self) -> bool:
        """Do one piece of work. False if there was none."""
        claim = self.claim()
        if claim is not None:
            self.work_on(claim)
        return claim is not None

    def claim(self, *, wait: float = 0) -> Claim | None:
        return self._desk.claim(self.identity.model_copy(update={"wait": wait}))

    def work_on(self, claim: Claim) -> list[RequestOutcome]:
        """How the claim's deliveries ended, once the desk has recorded it."""
        if claim.delivery is None:
            self._inspect(claim)
            return []
        try:
            return self._deliver(claim, claim.delivery)
        except DeskError as error:
            logger.warning("Thread %r is left to the next resumer: %s", claim.thread_id, error)
            return []

    def _deliver(self, claim: Claim, delivery: Assignment) -> list[RequestOutcome]:
        renew = partial(self._desk.renew, delivery.id, Renewal(token=claim.lease.token))
        options = self._target.options
        others = [each for each in claim.others if not _held_for_version(options, each)]
        with HeldLease(claim.lease, renew) as lease:
            outcome = self._try(
                Turn(claim.thread_id, claim.carried, delivery, lease, self._desk, others)
            )
            rest = outcome.others if isinstance(outcome, BatchOutcome) else {}
            while True:
                try:
                    self._finish(claim, delivery, outcome, rest)
                    break
                except _REFUSALS as error:
                    outcome = _plainer(outcome, error)
                    rest = {id_: _without_details(each) for id_, each in rest.items()}
        ended = [
            (delivery, outcome),
            *((each, rest[each.id]) for each in others if each.id in rest),
        ]
        # A run that raised has had its traceback logged.
        flagged = (o for _, o in ended if o.state in {"failed", "needs_operator"})
        for cause in {each.cause for each in flagged if each.run is not RunOutcome.ERROR}:
            said = mask_credentials(cause)
            logger.warning("An answer for thread %r needs a person: %s", claim.thread_id, said)
        return [RequestOutcome.of(each, how) for each, how in ended if how.state != "waiting"]

    def _try(self, turn: Turn) -> Outcome:
        # Before anything else: other code may no longer ask, and act as if it had been approved.
        if held := _held_for_version(self._target.options, turn.delivery):
            return held
        try:
            return self._target.deliver(turn)
        except LeaseLost:
            raise
        except Exception as error:
            said = masked_traceback(error)
            logger.warning("Thread %r could not be resumed\n%s", turn.thread_id, said)
            return Outcome(state="waiting", cause=describe_error(error))

    def _finish(
        self, claim: Claim, delivery: Assignment, outcome: Outcome, others: dict[UUID, Outcome]
    ) -> None:
        """Keeps trying while the lease may last: a `failed` that is lost would be run again."""
        finish = Finish.from_input(dict(outcome) | {"token": claim.lease.token, "others": others})
        deadline = time.monotonic() + claim.lease.seconds
        while True:
            try:
                return self._desk.finish(delivery.id, finish)
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def _inspect(self, claim: Claim) -> None:
        visit = Visit(self._desk, self.identity.graph, claim.thread_id)
        lease = visit.hold(claim.lease)
        try:
            visit.report(partial(self._look, claim, lease))
        except Exception as error:
            logger.warning("Thread %r could not be inspected: %s", claim.thread_id, error)

    def _look(self, claim: Claim, lease: HeldLease) -> Sighting:
        seen = self._target.inspect(claim.thread_id)
        if is_behind(seen.checkpoint_id, claim.checkpoint_id):
            raise Misconfigured(
                "This process's checkpointer has only an older thread of that name. Give the "
                "graph the same lasting checkpointer here as where the agent runs."
            )
        target, thread_id = self._target, claim.thread_id
        if isinstance(target, HoldsMessages) and target.run_held(thread_id, lease, self._desk):
            return target.inspect(thread_id)
        return seen


def is_behind(checkpoint_id: str | None, known_id: str | None) -> bool:
    """Checkpoints' ids only rise, so a thread that is behind the desk is not the agent's."""
    return checkpoint_id is not None and known_id is not None and checkpoint_id < known_id


def _plainer(outcome: Outcome, refusal: DeskError) -> Outcome:
    """An outcome that the desk refused, less its result or, failing that, its next questions."""
    if outcome.result is not None:
        cause = f"The run's result is not kept, being too large or not storable: {refusal}"
        return outcome.model_copy(update={"result": None, "cause": cause})
    if outcome.thread.pauses is None and not outcome.tools:
        raise refusal
    return unfiled(outcome.state, refusal.detail, run=outcome.run)


def _without_details(outcome: Outcome) -> Outcome:
    return outcome.model_copy(update={"result": None, "tools": []})


def _held_for_version(options: BaseOptions, delivery: Assignment) -> Outcome | None:
    """The outcome for a pause that another version made, unless this one accepts it."""
    if delivery.version in {options.version, *options.accepts_versions}:
        return None
    cause = (
        f"It paused under version {delivery.version!r}, and this resumer has {options.version!r}. "
        "Start a resumer of that version, or list it in `accepts_versions`. Then retry."
    )
    return unread("needs_operator", cause)
