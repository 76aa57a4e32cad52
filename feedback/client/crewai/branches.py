"""Refusing a pause that would lose another of the flow's questions.

A pause ends all of a flow's branches, and CrewAI resumes only the branch that asked. CrewAI keeps
the methods that have still to run only on its call stack, which a pause unwinds. So they are worked
out here, from the flow's definition and the methods that have finished.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self, TypeAlias

from crewai.flow import Flow, PendingFeedbackContext
from crewai.hooks.dispatch import InterceptionPoint

from feedback.client.crewai.internals import INTERCEPT, finished_methods, wrapped
from feedback.client.crewai.options import steps_of
from feedback.client.errors import DeskError, Misconfigured

#: An event's name, or `{"and": [...]}` or `{"or": [...]}` of further conditions.
Condition: TypeAlias = str | Mapping[str, Any]

_WOULD_LOSE = (
    "{flow} cannot pause at `{method}`, because {lost} would never be asked: a pause ends the "
    "flow's other branches, and CrewAI resumes only the one that asked. Ask one question "
    "after another, with each method listening to the one before, or give every DeskProvider in "
    "these branches `wait=SECONDS`."
)
_IGNORED = (
    "{flow} did not pause at `{method}`, so its question was not asked: CrewAI ignores a pause "
    "in, beside or after listeners that race for an `or_`. Move the question out of the race, or "
    "give its DeskProvider `wait=SECONDS`."
)


@dataclass(frozen=True)
class _Method:
    starts: bool
    listens_to: Condition | None
    restarts_on: Condition | None
    #: The labels that the method may route to. None unless the method is a router.
    outcomes: frozenset[str] | None
    asks: bool

    @property
    def fires_once(self) -> bool:
        """An `or_` listener that is not a router runs only for the first of its events."""
        either = self.listens_to.get("or", ()) if isinstance(self.listens_to, Mapping) else ()
        return len(either) > 1 and self.outcomes is None


def _methods_of(flow: Flow) -> dict[str, _Method]:
    defined = flow.flow_definition().methods
    declared = {
        name: frozenset((each.human_feedback and each.human_feedback.emit) or each.emit or ())
        for name, each in defined.items()
    }
    heard = {event for each in defined.values() for event in _events_in([each.listen, each.start])}
    # A router that does not declare its outcomes may return any label that has no other source.
    unexplained = frozenset(heard.difference(defined, *declared.values()))
    has_plain_start = any(each.start is True for each in defined.values())
    return {
        name: _Method(
            starts=each.start is True if has_plain_start else bool(each.start),
            listens_to=each.listen,
            restarts_on=None if isinstance(each.start, bool) else each.start,
            outcomes=(declared[name] or unexplained) if each.router else None,
            asks=each.human_feedback is not None,
        )
        for name, each in defined.items()
    }


class _Schedule:
    def __init__(self, methods: Mapping[str, _Method]) -> None:
        self._methods = methods
        #: Methods that are running, or have been triggered and wait for their turn.
        self.due: Counter[str] = Counter()
        self._heard: defaultdict[str, set[str]] = defaultdict(set)
        self._fired: set[str] = set()
        self._finished: set[str] = set()

    def kick_off(self) -> None:
        self.due.update(name for name, method in self._methods.items() if method.starts)

    def resume(self, name: str, outcomes: Iterable[str] | None) -> None:
        """After a pause, a router triggers only the listeners of its outcome."""
        self._finished.add(name)
        for event in outcomes or [name]:
            self._emit(event, is_outcome=bool(outcomes))

    def finish(self, name: str, outcomes: Iterable[str] | None) -> None:
        self.due -= Counter([name])
        self._finished.add(name)
        self._emit(name, is_outcome=False)
        for outcome in outcomes or ():
            self._emit(outcome, is_outcome=True)

    def outcomes_in(self, name: str, result: Any) -> list[str]:
        method = self._methods.get(name)
        if method is None or method.outcomes is None or result is None:
            return []
        return [str(result.value if isinstance(result, Enum) else result)]

    def copy(self) -> Self:
        return deepcopy(self, {id(self._methods): self._methods})

    def within_reach(self, *, stopping_at: str | None = None) -> set[str]:
        """The methods that may yet run, whichever way the routers go."""
        future, reached = self.copy(), set[str]()
        while name := next((name for name in future.due if name not in reached), None):
            reached.add(name)
            if name != stopping_at:
                future.finish(name, self._methods[name].outcomes)
        return reached

    def _emit(self, event: str, *, is_outcome: bool) -> None:
        for name, method in self._methods.items():
            listens = event in _events_in([method.listens_to]) and self._hears(name, event)
            if listens and method.fires_once:
                listens = is_outcome or name not in self._fired
                self._fired.add(name)
            if listens or (is_outcome and _is_met(method.restarts_on, {event})):
                self.due[name] += 1
                if name in self._finished:  # A loop has come round, so `or_` may fire again.
                    self._finished.remove(name)
                    self._fired &= {name}

    def _hears(self, name: str, event: str) -> bool:
        self._heard[name].add(event)
        if is_met := _is_met(self._methods[name].listens_to, self._heard[name]):
            del self._heard[name]
        return is_met


def _events_in(conditions: Iterable[Any]) -> set[str]:
    events = set()
    for condition in conditions:
        if isinstance(condition, str):
            events.add(condition)
        elif isinstance(condition, Mapping):
            events |= _events_in(*condition.values())
    return events


def _is_met(condition: Condition | None, events: set[str]) -> bool:
    if not isinstance(condition, Mapping):
        return condition in events
    combine = all if "and" in condition else any
    return combine(_is_met(part, events) for parts in condition.values() for part in parts)


@contextmanager
def pausing(
    flow: Flow, context: PendingFeedbackContext, *, withdraw: Callable[[], None]
) -> Iterator[None]:
    """Wrap the filing of a question. `withdraw` undoes the filing if CrewAI ignores the pause."""
    watch = wrapped(flow, INTERCEPT, _PauseWatch)
    names = {"flow": type(flow).__name__, "method": context.method_name}
    pause = _Pause(context, Misconfigured(_IGNORED.format(**names)))
    try:
        if lost := _questions_lost(flow, context.method_name):
            listed = ", ".join(f"`{name}`" for name in sorted(lost))
            raise Misconfigured(_WOULD_LOSE.format(lost=listed, **names))
        watch.raise_if_ignored()
        yield
        pause.withdraw = withdraw
    except Exception as error:
        pause.error = error
        raise
    finally:
        watch.pauses.append(pause)


def _questions_lost(flow: Flow, asking: str) -> set[str]:
    """The questions that the flow could reach now, but not after pausing at `asking`."""
    methods = _methods_of(flow)
    now = _schedule_of(flow, _Schedule(methods))
    now.due -= Counter([asking])
    in_other_branches = now.within_reach(stopping_at=asking)
    unpaused, resumed = now.copy(), _Schedule(methods)
    unpaused.finish(asking, methods[asking].outcomes)
    resumed.resume(asking, methods[asking].outcomes)
    behind_joins = unpaused.within_reach() - resumed.within_reach()
    return {name for name in in_other_branches | behind_joins if methods[name].asks}


def _schedule_of(flow: Flow, schedule: _Schedule) -> _Schedule:
    """Replay the run since its kickoff or its last pause.

    CrewAI forgets what came before a pause.
    """
    finished = [(name, schedule.outcomes_in(name, out)) for name, out in finished_methods(flow)]
    pauses = {name for name, step in steps_of(type(flow)).items() if step.options.wait is None}
    last = max((index for index, (name, _) in enumerate(finished) if name in pauses), default=-1)
    if last < 0:
        schedule.kick_off()
    else:
        schedule.resume(*finished[last])
    for name, outcomes in finished[last + 1 :]:
        schedule.finish(name, outcomes)
    return schedule


@dataclass
class _Pause:
    context: PendingFeedbackContext
    error: Exception
    withdraw: Callable[[], None] = lambda: None

    @property
    def is_stored(self) -> bool:
        """CrewAI adds the outputs just before it stores a pause."""
        return self.context.method_outputs is not None


class _PauseWatch:
    """Fails a run that reaches its end although one of its methods paused, or failed to pause."""

    def __init__(self, intercept: Callable[[InterceptionPoint, Any], bool]) -> None:
        self._intercept = intercept
        self.pauses: list[_Pause] = []

    def __call__(self, point: InterceptionPoint, details: Any) -> bool:
        if point is InterceptionPoint.EXECUTION_START:
            self.pauses.clear()
        elif point is InterceptionPoint.OUTPUT:
            self.raise_if_ignored()
        return self._intercept(point, details)

    def raise_if_ignored(self) -> None:
        if ignored := next((pause for pause in self.pauses if not pause.is_stored), None):
            with suppress(DeskError):
                ignored.withdraw()
            raise ignored.error
