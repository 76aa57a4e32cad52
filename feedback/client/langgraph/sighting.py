"""Reading what a thread is waiting for from its state."""

from collections import defaultdict
from typing import Any

import langgraph.types
from langgraph.types import Interrupt, PregelTask, StateSnapshot

from feedback.client.errors import Misconfigured, describe_error
from feedback.client.langgraph.checkpointers import not_the_agents
from feedback.client.langgraph.conversation import last_messages
from feedback.client.langgraph.driver import Driver
from feedback.client.langgraph.options import Options, thread_config
from feedback.client.langgraph.recording import reference_for
from feedback.client.resuming.options import VERSION_MARK
from feedback.client.resuming.outcomes import UNKNOWN_NODE
from feedback.client.resuming.pauses import pause_from
from feedback.client.wire.threads import Pause, Sighting

NO_SUCH_THREAD = "has no such thread"


def sight(
    state: StateSnapshot, options: Options, *, version: str | None, run_id: str | None = None
) -> Sighting:
    """`run_id` is langgraph-xai's, of the run that has just left the thread so."""
    pauses = {
        interrupt.id: _pause(interrupt, task, state, options, run_id)
        for task in state.tasks
        for interrupt in task.interrupts
    }
    return Sighting(
        pauses=list(pauses.values()), checkpoint_id=checkpoint_id_of(state), version=version
    )


def look_at(driver: Driver, options: Options, thread_id: str) -> Sighting:
    """Sight a thread that this process did not run, and so might misread."""
    state = driver.state(thread_config(thread_id))
    if state.created_at is None:
        raise Misconfigured(not_the_agents(driver.graph, driver.loop, NO_SUCH_THREAD))
    if not state.tasks and hidden_interrupts(driver, state):
        raise Misconfigured(UNKNOWN_NODE)
    version = metadata_of(state).get(VERSION_MARK, options.version) or None
    return sight(state, options, version=version)


def _pause(
    interrupt: Interrupt,
    task: PregelTask,
    state: StateSnapshot,
    options: Options,
    run_id: str | None,
) -> Pause:
    try:
        described = options.describe(interrupt, state.values) if options.describe else None
    except Exception as error:
        # Filing it undescribed could put it in a laxer queue than the author meant.
        raise Misconfigured(f"`describe` raised {describe_error(error)}") from error
    schema = interrupt.response_schema
    reference = reference_for(state, task.id, options, run_id)
    place = {"node_id": task.name, "task_id": task.id}
    pause = pause_from(
        interrupt.value,
        interrupt_id=interrupt.id,
        graph=options.name,
        response_schema=schema if isinstance(schema, dict) else None,
        place=place | ({"run_id": reference.run_id} if reference else {}),
        described=described,
    )
    # What `describe` gives comes first.
    if reference and pause.provenance is None:
        pause.provenance = reference
    if "messages" not in pause.model_fields_set and (
        said := last_messages(state.values, count=options.last_messages, prompt=pause.prompt)
    ):
        pause.messages = said
    return pause


def checkpoint_id_of(state: StateSnapshot) -> str | None:
    checkpoint_id: str | None = state.config["configurable"].get("checkpoint_id")
    return checkpoint_id


def metadata_of(state: StateSnapshot) -> dict[str, Any]:
    return dict(state.metadata or {})


def pending_interrupt(state: StateSnapshot, interrupt_id: str) -> Interrupt | None:
    return next((each for each in state.interrupts if each.id == interrupt_id), None)


def hidden_interrupts(driver: Driver, state: StateSnapshot) -> set[str]:
    """Unanswered interrupts that the checkpoint holds, of tasks that this code cannot see."""
    known = {task.id for task in state.tasks}
    unknown = [task for id_, task in _writes_by_task(driver, state).items() if id_ not in known]
    unanswered = [task["__interrupt__"] for task in unknown if [*task] == ["__interrupt__"]]
    hidden = {interrupt.id for interrupts in unanswered for interrupt in interrupts}
    return hidden - {interrupt.id for interrupt in state.interrupts}


def has_stored_answer(driver: Driver, state: StateSnapshot, interrupt_id: str) -> bool:
    """A node that raises after it was answered keeps the answer, while its id stays listed."""
    # Private, but the only way to tell which of a node's questions an id stands for.
    id_of_question = getattr(langgraph.types, "_interrupt_id", None)
    for task in state.tasks:
        if id_of_question and task.error and any(i.id == interrupt_id for i in task.interrupts):
            answers = _writes_by_task(driver, state)[task.id].get("__resume__", [])
            parent = state.config["configurable"].get("checkpoint_ns")
            namespace = "|".join(filter(None, (parent, f"{task.name}:{task.id}")))
            return interrupt_id in (id_of_question(namespace, n) for n in range(len(answers)))
    return False


def _writes_by_task(driver: Driver, state: StateSnapshot) -> defaultdict[str, dict[str, Any]]:
    stored = driver.stored(state.config) if state.created_at else None
    writes: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for task_id, channel, value in (stored and stored.pending_writes) or ():
        writes[task_id][channel] = value
    return writes


def substates(state: StateSnapshot) -> list[StateSnapshot]:
    """The states of subgraphs at every depth, where they were read with `subgraphs=True`."""
    children = [task.state for task in state.tasks if isinstance(task.state, StateSnapshot)]
    return [each for child in children for each in (child, *substates(child))]
