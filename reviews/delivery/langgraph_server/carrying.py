"""What a resume takes over from the run that paused, since the server restores none of it."""

import re
from typing import Any

from reviews.delivery.langgraph_server.remote import Remote
from reviews.delivery.langgraph_server.replies import Run

# The server ignores its own `strict_resume`, but hands this to LangGraph, which then refuses an
# id that is no longer pending. It guards the moment between our look and our run.
_STRICT = {"__pregel_strict_resume": True}
_CONTEXT_WAS_GIVEN = "__context_provided__"

# A checkpoint would fork the thread. Other names that start with `__` are the caller's secrets.
_OF_ONE_RUN = re.compile(r"checkpoint_(id|ns|map)|__pregel_.*|__event_streaming_v2|__.*__")
_SET_BY_THE_SERVER = re.compile(
    r"(run|thread|graph|assistant|langgraph_request)_id|langgraph_auth_(user|user_id|permissions)"
)
_NOT_THE_CALLERS_METADATA = re.compile(r"(run|thread|assistant|cron)_id|desk_.*")


def options_like(paused: Run | None, remote: Remote) -> dict[str, Any]:
    """They go straight back to the server. The desk stores none, as they may hold secrets.

    The server takes `context` or `configurable`, and copies that one into the other. It drops
    from a `context` whatever the graph's schema lacks, so only `configurable` keeps the guard.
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


def _values_seen_by(run: Run, remote: Remote) -> dict[str, Any]:
    """Its `configurable`, which holds its context and its configurable headers too."""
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
