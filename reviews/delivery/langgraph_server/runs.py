"""What one thread's runs tell of it, the desk's own among them."""

import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from itertools import dropwhile, islice, takewhile

from reviews.delivery.langgraph_server.remote import Remote, ServerError
from reviews.delivery.langgraph_server.replies import Run, State

_FIRST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 1.0


class Runs:
    def __init__(self, remote: Remote, thread_id: str, confirm_lease: Callable[[], None]) -> None:
        self._remote, self._thread_id, self._confirm_lease = remote, thread_id, confirm_lease

    def __iter__(self) -> Iterator[Run]:
        """Newest first."""
        return self._remote.runs(self._thread_id)

    @property
    def latest_id(self) -> str | None:
        return next((run.run_id for run in self), None)

    def unfinished(self) -> list[Run]:
        """Those since the last that succeeded. The graph may have kept their answers."""
        return list(takewhile(lambda run: not run.succeeded, self))

    def left_bare_answer(self, state: State) -> bool:
        """LangGraph keeps an answer without an id until the step ends, even once it is used.

        A run with no answer of its own would give it to the step's next question.
        """
        began = state.created_at
        since = takewhile(lambda run: began is None or run.created_at > began, self)
        return any(run.has_bare_answer for run in since)

    def before(self, run: Run) -> list[Run]:
        """Those that came between the look that a run was started on and the run itself."""
        older = islice(dropwhile(lambda each: each.run_id != run.run_id, self), 1, None)
        return list(takewhile(lambda each: each.run_id != run.marks.follows, older))

    def that_paused(self, paused: State) -> Run | None:
        """The run that began the paused step. A later one may be another client's, or a check."""
        if run_id := (paused.metadata or {}).get("run_id"):
            try:
                run = self._remote.run(self._thread_id, run_id)
            except ServerError as error:
                if error.http_status == HTTPStatus.NOT_FOUND:
                    return None
                raise
            if not run.marks.checks:
                return run
        return next((run for run in self if not run.marks.checks), None)

    def wait_for(self, run: Run) -> Run:
        """Bounded by the lease, which the desk takes back at `RESUME_TIMEOUT`."""
        pause = _FIRST_POLL_SECONDS
        while run.is_under_way:
            time.sleep(pause)
            self._confirm_lease()
            run = self._remote.run(self._thread_id, run.run_id)
            pause = min(1.5 * pause, _LONGEST_POLL_SECONDS)
        return run
