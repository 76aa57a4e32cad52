"""What a resume takes over from the run before it, since the server restores none of it."""

from typing import Any

from reviews.servers.replies import Run

# The server ignores its own `strict_resume`, but hands this to LangGraph, which then refuses an
# id that is no longer pending. It guards the moment between our look and our run.
_STRICT = {"__pregel_strict_resume": True}


def options_after(earlier: Run | None) -> dict[str, Any]:
    """They go straight back to the server. The desk stores none, as they may hold secrets."""
    given = earlier.given if earlier else {}
    config = given.get("config") or {}
    breakpoints = ("interrupt_before", "interrupt_after")
    options: dict[str, Any] = {name: given.get(name) for name in breakpoints}
    options["config"] = {k: config[k] for k in ("recursion_limit", "tags") if k in config}
    # The server takes only one of the two, and copies it into the other.
    values = (given.get("context") or {}) | _STRICT
    if (config.get("configurable") or {}).get("__context_provided__"):
        options["context"] = values
    else:
        options["config"]["configurable"] = values
    return options
