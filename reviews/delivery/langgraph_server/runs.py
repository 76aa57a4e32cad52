"""A thread's runs on a server, and the settings that a resume keeps from the run that paused."""

import re
import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from itertools import dropwhile, islice, takewhile
from typing import Any

from reviews.delivery.langgraph_server.remote import Remote, ServerError
from reviews.delivery.langgraph_server.replies import RemoteRun, RemoteState

_FIRST_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 1.0

# The server ignores its own `strict_resume`, but passes this on to LangGraph, which then refuses an
# id that is no longer pending. That covers the time between reading a thread and running it.
_STRICT = {"__pregel_strict_resume": True}
_CONTEXT_WAS_GIVEN = "__context_provided__"

# Keys that are not kept: a checkpoint id would fork the thread. Other names that start with `__`
# are the caller's secrets, and are kept.
_OF_ONE_RUN = re.compile(r"checkpoint_(id|ns|map)|__pregel_.*|__event_streaming_v2|__.*__")
_SET_BY_THE_SERVER = re.compile(
    r"(run|thread|graph|assistant|langgraph_request)_id|langgraph_auth_(user|user_id|permissions)"
)
_NOT_THE_CALLERS_METADATA = re.compile(r"(run|thread|assistant|cron)_id|desk_.*")


class Runs:
    def __init__(self, remote: Remote, thread_id: str, confirm_lease: Callable[[], None]) -> None:
        self._remote, self._thread_id, self._confirm_lease = remote, thread_id, confirm_lease

    def __iter__(self) -> Iterator[RemoteRun]:
        """Newest first."""
        return self._remote.runs(self._thread_id)

    @property
    def latest_id(self) -> str | None:
        return next((run.run_id for run in self), None)

    def unfinished(self) -> list[RemoteRun]:
        """The runs since the last successful one. The graph may have kept their answers."""
        return list(takewhile(lambda run: not run.succeeded, self))

    def left_bare_answer(self, state: RemoteState) -> bool:
        """LangGraph keeps an answer without an id until the step ends, even once it is used.

        A run with no answer of its own would give it to the step's next question.
        """
        began = state.created_at
        since = takewhile(lambda run: began is None or run.created_at > began, self)
        return any(run.has_bare_answer for run in since)

    def before(self, run: RemoteRun) -> list[RemoteRun]:
        """The runs that others started between the desk's reading of the thread and this run."""
        older = islice(dropwhile(lambda each: each.run_id != run.run_id, self), 1, None)
        return list(takewhile(lambda each: each.run_id != run.marks.follows, older))

    def that_paused(self, paused: RemoteState) -> RemoteRun | None:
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

    def wait_for(self, run: RemoteRun) -> RemoteRun:
        """Poll until a run ends.

        The desk ends the wait at `RESUME_TIMEOUT`, by taking the lease.
        """
        pause = _FIRST_POLL_SECONDS
        while run.is_under_way:
            time.sleep(pause)
            self._confirm_lease()
            run = self._remote.run(self._thread_id, run.run_id)
            pause = min(1.5 * pause, _LONGEST_POLL_SECONDS)
        return run


def options_kept_from(paused: RemoteRun | None, remote: Remote) -> dict[str, Any]:
    """The paused run's settings, as options for the resume. The server restores none itself.

    The desk does not store them, as they may hold secrets. The server takes either `context` or
    `configurable`, and copies it into the other. It drops from a `context` whatever the graph's
    schema lacks, so only `configurable` can hold `_STRICT`.
    """
    if paused is None:
        return {"config": {"configurable": _STRICT}, "metadata": {}}
    given = paused.given
    config = _without(re.compile("metadata|run_id"), given.get("config") or {})
    config["configurable"] = _without(_OF_ONE_RUN, _values_seen_by(paused, remote)) | _STRICT
    return {
        **{name: given.get(name) for name in ("interrupt_before", "interrupt_after", "webhook")},
        "config": config,
        "metadata": _without(_NOT_THE_CALLERS_METADATA, paused.metadata),
    }


def _values_seen_by(run: RemoteRun, remote: Remote) -> dict[str, Any]:
    """The run's `configurable`, which also holds its context and its configurable headers."""
    context = run.given.get("context") or {}
    values = (run.given.get("config") or {}).get("configurable") or {}
    if values.get(_CONTEXT_WAS_GIVEN) and (fields := remote.context_fields(run.assistant_id)):
        dropped = {name for name in context.keys() - fields if values.get(name) == context[name]}
        values = {name: value for name, value in values.items() if name not in dropped}
    # A context may have a field of its own with one of the server's names.
    own = {name: context[name] for name in filter(_SET_BY_THE_SERVER.fullmatch, context)}
    return _without(_SET_BY_THE_SERVER, values) | own


def _without(names: re.Pattern[str], values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if not names.fullmatch(name)}
