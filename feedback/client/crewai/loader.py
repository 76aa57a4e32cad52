"""Loading what `--flow` names: a flow's class, an instance, or a function that makes one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crewai.flow import Flow

from feedback.client.crewai.delivery import ResumableFlow, persistence_of
from feedback.client.crewai.options import steps_of
from feedback.client.errors import Misconfigured, describe_error


@contextmanager
def load(found: Any, *, name: str) -> Iterator[ResumableFlow]:
    flow = _instance(found, name)
    providers = [step.options for step in steps_of(type(flow)).values()]
    pausing = [options for options in providers if options.wait is None]
    if not pausing:
        raise Misconfigured(f"No method of {type(flow).__name__} pauses with a DeskProvider.")
    if other := next((options.name for options in pausing if options.name != name), None):
        raise Misconfigured(
            f"--flow calls this flow {name!r}, but a DeskProvider in it reports as {other!r}. "
            "Use the same name in both places."
        )
    if len({(options.version, *options.accepts_versions) for options in pausing}) > 1:
        raise Misconfigured(f"The DeskProviders of {name!r} must all name the same versions.")
    yield ResumableFlow(type(flow), persistence_of(flow), pausing[0])


def _instance(found: Any, name: str) -> Flow:
    """An instance is needed to see which persistence the flow uses."""
    try:
        made = found() if callable(found) and not isinstance(found, Flow) else found
    except TypeError as error:
        cause = f"--flow {name} cannot be called without arguments: {describe_error(error)}"
        raise Misconfigured(cause) from error
    if not isinstance(made, Flow):
        raise Misconfigured(
            f"--flow {name} must be a Flow class, an instance of one, or a function without "
            f"arguments that returns one. It is {type(made).__name__}."
        )
    return made
