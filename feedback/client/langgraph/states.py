"""Facts that are read from a thread's state."""

from typing import Any

from langgraph.types import StateSnapshot

from feedback.client.wire.threads import Lease


def checkpoint_id_of(state: StateSnapshot) -> str | None:
    checkpoint_id: str | None = state.config["configurable"].get("checkpoint_id")
    return checkpoint_id


def metadata_of(state: StateSnapshot) -> dict[str, Any]:
    return dict(state.metadata or {})


def substates(state: StateSnapshot) -> list[StateSnapshot]:
    """The states of subgraphs at every depth, where they were read with `subgraphs=True`."""
    children = [task.state for task in state.tasks if isinstance(task.state, StateSnapshot)]
    return [each for child in children for each in (child, *substates(child))]


def was_cut_short(state: StateSnapshot) -> bool:
    """A step has tasks left to run, or has run them all and was not yet stored as done."""
    unfinished = any(not task.interrupts and task.result is None for task in state.tasks)
    return unfinished or (bool(state.tasks) and not state.interrupts)


def is_waiting(state: StateSnapshot, lease: Lease) -> bool:
    """Whether new input would drop a question, or a step that an answer has still to finish."""
    is_asking = any(interrupt.id not in lease.abandoned for interrupt in state.interrupts)
    return is_asking or (lease.has_answers and was_cut_short(state))
