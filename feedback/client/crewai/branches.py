"""A pause ends all of a flow's branches, and CrewAI resumes only the one that asked.

So a flow that would lose a question by pausing fails instead.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from crewai.flow import Flow, PendingFeedbackContext
from crewai.hooks.dispatch import InterceptionPoint

from feedback.client.crewai.internals import INTERCEPT, finished_methods, wrapped
from feedback.client.crewai.options import steps_of
from feedback.client.crewai.schedule import Schedule, methods_of
from feedback.client.errors import DeskError, Misconfigured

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


@contextmanager
def pausing(
    flow: Flow, context: PendingFeedbackContext, *, withdraw: Callable[[], None]
) -> Iterator[None]:
    """Surrounds the filing of a question. `withdraw` undoes that, if CrewAI ignores the pause."""
    watch = wrapped(flow, INTERCEPT, _PauseWatch)
    names = {"flow": type(flow).__name__, "method": context.method_name}
    pause = _Pause(context, Misconfigured(_IGNORED.format(**names)))
    try:
        if lost := questions_lost(flow, context.method_name):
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


def questions_lost(flow: Flow, asking: str) -> set[str]:
    """The questions that the flow might come to, but not once it has paused at this one."""
    methods = methods_of(flow)
    now = _schedule_of(flow, Schedule(methods))
    now.due -= Counter([asking])
    in_other_branches = now.within_reach(stopping_at=asking)
    unpaused, resumed = now.copy(), Schedule(methods)
    unpaused.finish(asking, methods[asking].outcomes)
    resumed.resume(asking, methods[asking].outcomes)
    behind_joins = unpaused.within_reach() - resumed.within_reach()
    return {name for name in in_other_branches | behind_joins if methods[name].asks}


def _schedule_of(flow: Flow, schedule: Schedule) -> Schedule:
    """Replays the run since its kickoff or, as CrewAI forgets the rest, since its last pause."""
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
    """Fails a run that comes to its end although one of its methods paused or could not."""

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
