"""Every private name of LangGraph that the desk relies on. `test_internals.py` pins each fact.

LangGraph has no public way to see which task reads which answer, or to keep one paused task from
running while another resumes. So the function that prepares each task is wrapped. The wrapper does
nothing unless the run's config holds a `TaskHook`, which only supervised runs put there.
"""

import itertools
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeAlias, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph._internal._config import ensure_config, merge_configs
from langgraph.channels import LastValue
from langgraph.constants import START
from langgraph.pregel import Pregel, _algo, _loop
from langgraph.pregel._retry import _should_retry_on
from langgraph.pregel._task_status import read_task_statuses
from langgraph.pregel.main import _coerce_context
from langgraph.types import Interrupt, PregelExecutableTask, _interrupt_id

#: What the keys of `configurable` that LangGraph keeps for itself start with.
PRIVATE_KEYS = "__pregel_"
#: A key in the config of whatever runs within a node.
WITHIN_A_TASK = "__pregel_task_id"
#: Makes LangGraph refuse an answer to an interrupt that is not pending.
STRICT_RESUME = "__pregel_strict_resume"
#: The hook's key in `configurable`, which subgraphs inherit. Keys that start with `__` are never
#: stored.
HOOK = "__desk_hook"

_SCRATCHPAD, _RESUME_MAP = "__pregel_scratchpad", "__pregel_resume_map"
_RESUME, _ERROR = "__resume__", "__error__"
_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")
_MIDDLEWARE = "langchain.agents.middleware.human_in_the_loop"

TaskHook: TypeAlias = Callable[["PreparedTask"], PregelExecutableTask]
Writes: TypeAlias = Iterable[tuple[str, str, Any]]


def merged_config(*configs: RunnableConfig | None) -> RunnableConfig:
    return ensure_config(*configs)


def with_handler(config: RunnableConfig, handler: BaseCallbackHandler) -> RunnableConfig:
    return merge_configs(config, {"callbacks": [handler]})


def coerced_context(schema: Any, context: Any) -> Any:
    """What nodes get as `runtime.context`: a dict becomes the schema's dataclass or model."""
    return _coerce_context(schema, context)


def pending_by_task(writes: Writes) -> dict[str, tuple[Interrupt, ...]]:
    return {task: status.pending_interrupts for task, status in read_task_statuses(writes).items()}


def any_failed(writes: Writes) -> bool:
    return any(channel == _ERROR for _, channel, _ in writes)


def is_task_function(kind: type, attributes: Mapping[str, Any]) -> bool:
    """Whether an object is what `@task` returns. Its attribute `func` is the user's function."""
    return kind.__module__ == "langgraph.func" and "func" in attributes


def is_interrupt_id(text: str) -> bool:
    return _INTERRUPT_ID.fullmatch(text) is not None


def this_run_of_the_task(config: RunnableConfig) -> Any:
    """An object that lives as long as the task's list of answers, and can be weakly held."""
    return config["configurable"][_SCRATCHPAD].get_null_resume


@dataclass(frozen=True)
class InterruptCall:
    """A call of `interrupt` that is about to look for its answer."""

    value: Any
    by_middleware: bool


class PreparedTask:
    """A task that is about to run, with what its checkpoint has stored for it."""

    def __init__(self, task: PregelExecutableTask, prepared_with: Mapping[str, Any]) -> None:
        self.prepared = task
        self.configurable: dict[str, Any] = task.config["configurable"]
        self.namespace: str = self.configurable["checkpoint_ns"]
        #: The id of the checkpoint that the outermost graph is at.
        self.top_checkpoint_id: str = self.configurable["checkpoint_map"].get("", "")
        self.has_checkpointer = prepared_with["checkpointer"] is not None
        own = [write for write in prepared_with["pending_writes"] if write[0] == task.id]
        #: The task's questions, and those of the tasks within it, as of its last pause.
        self.interrupts = pending_by_task(own).get(task.id, ())
        self.has_failed = any_failed(own)
        self._channels, self._checkpoint = prepared_with["channels"], prepared_with["checkpoint"]
        self._scratchpad = self.configurable[_SCRATCHPAD]
        #: The answers that the task has read, in the order of their arrival.
        self.answers: list[Any] = self._scratchpad.resume
        self._next_call: Callable[[], int] = self._scratchpad.call_counter

    @property
    def path(self) -> list[str]:
        """The names of the nodes or tasks, from the outermost down to this one."""
        parts = self.namespace.split("|")
        return [part.partition(":")[0] for part in parts if not part.isdigit()]

    @property
    def is_subgraph(self) -> bool:
        """Whether the node is a compiled graph, with no function of the user's around it."""
        steps = getattr(self.prepared.proc, "steps", [self.prepared.proc])
        return isinstance(steps[0], Pregel)

    @property
    def remembered_messages(self) -> Any:
        """The kept messages of a subgraph with `checkpointer=True`, if this task starts one."""
        if self.prepared.name != START or "|" not in self.namespace:
            return None
        channel = self._channels.get("messages")
        is_added_to = channel is not None and not isinstance(channel, LastValue)
        return channel.get() if is_added_to and channel.is_available() else None

    @property
    def checkpoint_before(self) -> dict[str, Any]:
        """The arguments with which a checkpointer lists the checkpoint before this task's."""
        place = {"thread_id": self.configurable["thread_id"]}
        place["checkpoint_ns"] = self.namespace.rpartition("|")[0]
        before = {"configurable": place | {"checkpoint_id": self._checkpoint["id"]}}
        return {"config": {"configurable": place}, "before": before, "limit": 1}

    def interrupt_id(self, slot: int) -> str:
        """The id of the question that the answer at this place in `answers` is for."""
        return _interrupt_id(self.namespace, slot)

    def run_by(self, runnable: Any, *, cached: bool) -> PregelExecutableTask:
        key = self.prepared.cache_key if cached else None
        # Supervised runs have their own keys, because an unsupervised run may have cached a step
        # together with a person's answer.
        key = key and key._replace(key=f"desk:{key.key}")
        return replace(self.prepared, proc=runnable, cache_key=key)

    def count_from_the_start(self) -> None:
        """Have this try reach the same subgraph runs and `@task` calls as the last one did."""
        self._next_call = itertools.count().__next__
        self._patch_scratchpad(subgraph_counter=itertools.count().__next__)

    def before_each_call(self, hear: Callable[[int], None]) -> None:
        """`hear` gets the number of each `@task` call, from 0, and stops the call if it raises."""

        def next_call() -> int:
            hear(number := self._next_call())
            return number

        self._patch_scratchpad(call_counter=next_call)

    def config_with(self, config: RunnableConfig, slot_for: Callable[[InterruptCall], int]) -> Any:
        """A config in which `interrupt` takes the answer at `slot_for`, or else pauses."""

        def next_slot() -> int:
            interrupt = sys._getframe(1)
            caller = interrupt.f_back.f_globals.get("__name__") if interrupt.f_back else None
            return slot_for(InterruptCall(interrupt.f_locals["value"], caller == _MIDDLEWARE))

        scratchpad = replace(self._scratchpad, interrupt_counter=next_slot)
        return {**config, "configurable": {**config["configurable"], _SCRATCHPAD: scratchpad}}

    @property
    def has_bare_answer(self) -> bool:
        """The caller gave `Command(resume=value)`, which the next question to pause will take."""
        return self._scratchpad.get_null_resume(False) is not None

    def forget_bare_answer(self) -> None:
        """Hide a bare answer that the checkpoint has kept, or a later question would get it."""
        self._patch_scratchpad(get_null_resume=lambda consume=False: None)

    def _patch_scratchpad(self, **fields: Any) -> None:
        self._scratchpad = self.configurable[_SCRATCHPAD] = replace(self._scratchpad, **fields)

    def store_answers(self, answers: Sequence[Any]) -> None:
        """Store these answers.

        `interrupt` itself would drop those after the one that it read last.
        """
        writes = self.prepared.writes
        if any(channel == _RESUME for channel, _ in writes):
            others = [write for write in writes if write[0] != _RESUME]
            writes.clear()
            writes.extend([(_RESUME, list(answers)), *others] if answers else others)

    def discard_writes(self) -> None:
        self.prepared.writes.clear()

    def is_tried_again(self, error: BaseException, tries: int) -> bool:
        policies = self.prepared.retry_policy or ()
        matching = (each for each in policies if _should_retry_on(each, cast(Exception, error)))
        return (policy := next(matching, None)) is not None and tries < policy.max_attempts


class ResumeMap(dict[str, Any]):
    """Answers by interrupt id, which the hook hands out. LangGraph would match them by position."""


class _NothingToStore:
    """With `durability="sync"`, as in every resume, LangGraph waits after each step for a future
    that a subgraph with `checkpointer=False` never sets. This is that future's default.
    """

    def result(self) -> None:
        return None

    def __await__(self) -> Iterator[None]:
        return iter(())


def _hooked(prepare: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(prepare)
    def prepare_with_hook(*args: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        configurable = config.get("configurable", {})
        if (hook := configurable.get(HOOK)) is None:
            return prepare(*args, config=config, **kwargs)
        if isinstance(configurable.get(_RESUME_MAP), ResumeMap):
            config = {**config, "configurable": {**configurable, _RESUME_MAP: None}}
        task = prepare(*args, config=config, **kwargs)
        return hook(PreparedTask(task, kwargs)) if isinstance(task, PregelExecutableTask) else task

    return prepare_with_hook


for _module, _name in (
    (_algo, "prepare_single_task"),
    (_loop, "prepare_single_task"),
    (_loop, "prepare_node_error_handler_task"),
):
    setattr(_module, _name, _hooked(getattr(_module, _name)))
_loop.PregelLoop._put_checkpoint_fut = _NothingToStore()  # type: ignore[assignment]
