"""A runner: resumes graphs and flows beside the agent, over HTTP alone."""

import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Sequence

from feedback.client.errors import DeskError, Unavailable
from feedback.client.resuming.backlog import Backlog
from feedback.client.resuming.desk import ThreadDesk
from feedback.client.resuming.outcomes import RequestOutcome
from feedback.client.resuming.resumer import Resumable, Resumer
from feedback.client.wire.threads import Claim

logger = logging.getLogger(__name__)

# An open claim cannot be called back, so this is also how long an idle runner takes to stop.
_WAIT_SECONDS = 2.0
_RETRY_SECONDS = 1.0


class Runner:
    def __init__(
        self,
        desk: ThreadDesk,
        targets: Sequence[Resumable],
        *,
        concurrency: int = 4,
        on_outcome: Callable[[str, RequestOutcome], None] | None = None,
    ) -> None:
        """`concurrency` is how many threads of each target may be resumed at once."""
        self._desk, self._targets, self._concurrency = desk, targets, concurrency
        self._on_outcome = on_outcome
        self._name = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:4]}"
        self._stopping = threading.Event()
        self._pollers: list[threading.Thread] = []
        self._problems: dict[str, str] = {}

    @property
    def problem(self) -> str | None:
        """Why this runner is not taking work just now, or None if it is healthy."""
        if self._stopping.is_set():
            return "The runner is stopping."
        return next(iter(list(self._problems.values())), None)

    def start(self) -> None:
        """Raises if the desk refuses the key. A desk that is away is waited for."""
        for target in self._targets:
            resumer = Resumer(self._desk, target, name=self._name)
            try:
                first = resumer.claim()
            except Unavailable as error:
                self._note_problem(target.options.name, error)
                first = None
            poller = threading.Thread(target=self._poll, args=(resumer, first), daemon=True)
            self._pollers.append(poller)
            poller.start()
            Backlog(self._desk, target).work_off_in_background(keep_watch=True)

    def drain(self, timeout: float = 30) -> bool:
        """Take no more work, and wait for what is under way. False if time ran out first."""
        self._stopping.set()
        deadline = time.monotonic() + timeout
        for poller in self._pollers:
            poller.join(max(deadline - time.monotonic(), 0))
        return not any(poller.is_alive() for poller in self._pollers)

    def _poll(self, resumer: Resumer, first: Claim | None) -> None:
        slots = threading.Semaphore(self._concurrency)

        def work_on(claim: Claim) -> None:
            try:
                # These come first, because the desk forgets them once the claim is finished.
                self._tell(claim, [RequestOutcome(**dict(each)) for each in claim.endings])
                self._tell(claim, resumer.work_on(claim))
            finally:
                slots.release()

        while first or not self._stopping.is_set():
            slots.acquire()
            claim, first = first or self._next_claim(resumer), None
            if claim is None:
                slots.release()
            else:
                threading.Thread(target=work_on, args=(claim,), daemon=True).start()
        for _ in range(self._concurrency):
            slots.acquire()

    def _tell(self, claim: Claim, outcomes: list[RequestOutcome]) -> None:
        if self._on_outcome is not None:
            for outcome in outcomes:
                self._on_outcome(claim.thread_id, outcome)

    def _next_claim(self, resumer: Resumer) -> Claim | None:
        if self._stopping.is_set():
            return None
        try:
            claim = resumer.claim(wait=_WAIT_SECONDS)
        except DeskError as error:
            self._note_problem(resumer.identity.graph, error)
            self._stopping.wait(_RETRY_SECONDS)
            return None
        self._problems.pop(resumer.identity.graph, None)
        return claim

    def _note_problem(self, name: str, error: DeskError) -> None:
        if self._problems.get(name) != error.detail:
            logger.warning("%s The runner keeps trying.", error.detail)
        self._problems[name] = error.detail
