"""Taking an answer to a thread on a server, or saying why it could not be.

The server runs the graph, and goes on if this worker dies. So each try first looks for a run that
carries this delivery's id, and starts from how that ended.
"""

import time
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from itertools import takewhile
from typing import Any

from feedback.client.documents import fingerprint, plain_text
from feedback.client.masks import refill
from feedback.client.resuming import Turn, outcomes
from feedback.client.resuming.options import DELIVERY_MARK, BaseOptions
from feedback.client.wire.deliveries import RunOutcome
from feedback.client.wire.requests import Verdict
from feedback.client.wire.threads import Outcome, Sighting
from feedback.log.transactions import borrowed_connection
from reviews.servers import tools
from reviews.servers.carrying import options_after
from reviews.servers.models import Server
from reviews.servers.queries import request_and_retries
from reviews.servers.remote import Remote, ServerError, connected
from reviews.servers.replies import ANSWER_MARK, RETRIES_MARK, Run
from reviews.servers.sighting import is_in_unknown_node, sight

_FIRST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 1.0
_FINAL_REFUSALS = {HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY}

_NO_SUCH_THREAD = "The server has no such thread."
_BUSY = "Another run is under way on this thread."
_ANSWERED_BY_ANOTHER = (
    "Another client answered this question, and its run did not finish. The server may have kept "
    "that answer, and would give ours to the next question. Run the thread without input, then "
    "retry."
)
_RAN_REJECTED = "`{name}` ran although it was rejected: the graph no longer asks as it did."


@dataclass(frozen=True)
class ResumableServer:
    server: Server

    @property
    def options(self) -> BaseOptions:
        return BaseOptions(name=self.server.graph)

    def deliver(self, turn: Turn) -> Outcome:
        with connected(self.server) as remote:
            try:
                return _Try(remote, turn, self.server.graph).outcome()
            except _Ended as ended:
                return ended.outcome

    def inspect(self, thread_id: str) -> Sighting:
        with connected(self.server) as remote:
            if (thread := remote.thread(thread_id)) is None:
                return Sighting(pauses=[])
            return sight(thread, remote.state(thread_id), self.server.graph)


class _Ended(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _Try:
    def __init__(self, remote: Remote, turn: Turn, graph: str) -> None:
        self._remote, self._turn, self._graph = remote, turn, graph
        self._delivery, self._thread_id = turn.delivery, turn.thread_id
        with borrowed_connection():
            self._request, self._retries = request_and_retries(turn.delivery.request_id)
        self._read()

    def outcome(self) -> Outcome:
        runs = self._remote.runs(self._thread_id) if self._delivery.attempted else ()
        earlier = next(filter(self._is_ours, runs), None)
        return self._resume() if earlier is None else self._take_up(self._wait_for(earlier))

    def _resume(self) -> Outcome:
        wanted = self._delivery.interrupt_id
        if self._thread.is_busy:
            return Outcome(state="waiting", cause=_BUSY)
        if is_in_unknown_node(self._thread, self._state):
            return self._ended("needs_operator", outcomes.UNKNOWN_NODE)
        if (interrupt := self._state.interrupts.get(wanted)) is None:
            return self._ended("stale", outcomes.MOVED_ON)
        if fingerprint(interrupt.value) != self._delivery.fingerprint:
            return self._ended("changed", outcomes.CHANGED)
        unfinished = takewhile(lambda run: not run.succeeded, self._remote.runs(self._thread_id))
        if any(run.answers(wanted) for run in unfinished):
            return self._ended("needs_operator", _ANSWERED_BY_ANOTHER)
        answer = refill(self._delivery.answer, self._delivery.refills, interrupt.value)
        return self._after(self._run(command={"resume": {wanted: answer}}))

    def _take_up(self, earlier: Run) -> Outcome:
        """A run that failed is repeated only if a person has asked for that since it started."""
        if earlier.succeeded or earlier.metadata.get(RETRIES_MARK) == self._retries:
            return self._after(earlier)
        if not self._is_ours(next(self._remote.runs(self._thread_id), earlier)):
            return self._ended("needs_operator", outcomes.DRIVEN_BY_ANOTHER)
        if not self._state.next and (error := self._task_error):
            return self._ended("needs_operator", outcomes.ROUTER_FAILED.format(error=error))
        # The answer may be stored although its id is listed, so it must not be sent again yet.
        return self._after(self._run())

    def _after(self, run: Run) -> Outcome:
        if not run.succeeded:
            return self._failed(run)
        if self._delivery.interrupt_id not in self._state.interrupts:
            return self._delivered()
        if run.metadata.get(ANSWER_MARK, True):
            return self._ended("failed", outcomes.NOT_TAKEN)
        return self._resume()

    def _run(self, command: dict[str, Any] | None = None) -> Run:
        latest = next(self._remote.runs(self._thread_id), None)
        assistant = latest.assistant_id if latest else self._thread.label("graph_id")
        marks = {
            DELIVERY_MARK: str(self._delivery.id),
            RETRIES_MARK: self._retries,
            ANSWER_MARK: command is not None,
        }
        options = options_after(latest) | {"command": command, "metadata": marks}
        self._turn.mark_attempted()
        try:
            run = self._remote.start(self._thread_id, assistant, **options)
        except ServerError as error:
            if error.http_status in _FINAL_REFUSALS:
                raise _Ended(self._ended("failed", error.detail)) from None
            raise
        return self._wait_for(run)

    def _wait_for(self, run: Run) -> Run:
        """Bounded by the lease, which the desk takes back at `RESUME_TIMEOUT`."""
        pause = _FIRST_POLL_SECONDS
        while run.is_under_way:
            time.sleep(pause)
            self._turn.lease.confirm()
            run = self._remote.run(self._thread_id, run.run_id)
            pause = min(1.5 * pause, _LONGEST_POLL_SECONDS)
        self._read()
        return run

    def _read(self) -> None:
        if (thread := self._remote.thread(self._thread_id)) is None:
            raise _Ended(Outcome(state="failed", cause=_NO_SUCH_THREAD, thread=Sighting(pauses=[])))
        self._thread, self._state = thread, self._remote.state(self._thread_id)

    def _is_ours(self, run: Run) -> bool:
        return run.metadata.get(DELIVERY_MARK) == str(self._delivery.id)

    @property
    def _task_error(self) -> str | None:
        errors = (str(task.error) for task in self._state.tasks if task.error)
        return next((plain_text(error, longest=1000) for error in errors), None)

    def _failed(self, run: Run) -> Outcome:
        error = self._thread.error if isinstance(self._thread.error, dict) else {}
        if error.get("error") == "UnknownInterruptError":
            return self._ended("stale", outcomes.MOVED_ON)
        said = ": ".join(str(error[key]) for key in ("error", "message") if error.get(key))
        cause = f"The run ended as `{run.status}`. {self._task_error or said}".strip()
        outcome = self._ended("failed", plain_text(cause, longest=2000))
        outcome.run = RunOutcome.ERROR
        return outcome

    def _delivered(self) -> Outcome:
        outcome = self._ended("delivered")
        paused = bool(self._state.interrupts or self._state.next)
        outcome.run = RunOutcome.PAUSED if paused else RunOutcome.FINISHED
        if tools.gates_tools(self._request.form):
            self._add_tool_statuses(outcome)
        return outcome

    def _add_tool_statuses(self, outcome: Outcome) -> None:
        paused = self._remote.state(self._thread_id, self._delivery.checkpoint_id)
        items, actions = self._request.form.items, self._delivery.actions
        for verdict, status in tools.endings(items, actions, paused, self._state):
            if verdict in {Verdict.APPROVE, Verdict.EDIT}:
                outcome.tools.append(status)
            elif verdict is Verdict.REJECT and status.status == "success":
                outcome.state = "needs_operator"
                outcome.cause = _RAN_REJECTED.format(name=status.name)

    def _ended(self, state: str, cause: str | None = None) -> Outcome:
        look = partial(sight, self._thread, self._state, self._graph)
        return outcomes.ended(state, look, cause=cause)
