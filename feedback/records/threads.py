"""What "on this thread" means. Pages, evidence, search and erasure all use this definition."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from feedback.client.wire.events import FeedbackTargetType
from feedback.records.models import Event


class RunPlace(NamedTuple):
    thread_id: str | None
    continuation_of: str | None


type RunFinder = Callable[[UUID, str], QuerySet[Any, Any]]
type RunLocator = Callable[[UUID, Iterable[str]], dict[str, RunPlace]]
run_finders: list[RunFinder] = []
run_locators: list[RunLocator] = []


def add_run_finder(finder: RunFinder) -> None:
    """Register a function that takes a project's id and a thread's, and returns its runs' ids.

    It returns a query, which is used as a subquery.
    """
    run_finders.append(finder)


def add_run_locator(locator: RunLocator) -> None:
    """Register a function that takes a project's id and run ids, and says where each run was."""
    run_locators.append(locator)


def on_thread(project_id: UUID, thread_id: str, path: str = "") -> Q:
    """A filter for events or, with a `path` such as `event__`, for rows that refer to an event.

    An event is on a thread if it happened there, targets the thread or is correlated with it. An
    event that names no thread is also on the thread if it happened in, cites or targets one of the
    thread's runs.

    A thread's runs are known only from its other events and its provenance. So an erasure must take
    the events that name only a run first.
    """
    events = Event.objects.filter(project=project_id)
    runs = runs_on_thread(project_id, thread_id)
    # An agent may reuse a run id on every thread, so an event's own thread outranks its run.
    threadless = events.filter(thread_id=None).exclude(target_type=FeedbackTargetType.THREAD)
    ways = (
        events.filter(thread_id=thread_id),
        events.filter(target_type=FeedbackTargetType.THREAD, target_id=thread_id),
        events.filter(correlation_id=thread_id).exclude(_correlated_by_default(thread_id)),
        threadless.filter(run_id__in=runs),
        threadless.filter(cited_run_id__in=runs),
        threadless.filter(target_type=FeedbackTargetType.RUN, target_id__in=runs),
    )
    # Each part of the union can use an index. With `OR`, the database would read every event.
    first, *others = (way.values("pk") for way in ways)
    return Q((f"{path}pk__in", first.union(*others, all=True)))


def correlated_with(event: Event) -> str | None:
    """The event's correlation id, if `on_thread` would treat it as a thread's id."""
    own_ids = {event.run_id, event.checkpoint_id, str(event.id)}
    is_default = event.thread_id is None and event.correlation_id in own_ids
    return None if is_default else event.correlation_id


def _correlated_by_default(name: str) -> Q:
    """By default, an event with no thread is correlated with its run, its checkpoint or itself."""
    own_ids = Q(run_id=name) | Q(checkpoint_id=name)
    with suppress(ValueError):
        own_ids |= Q(pk=UUID(name))
    return Q(own_ids, thread_id=None)


def runs_on_thread(project_id: UUID, thread_id: str) -> QuerySet[Model, str | None]:
    """The agent's ids of a thread's runs. They include None if some event names no run."""
    own = Event.objects.filter(project=project_id, thread_id=thread_id)
    return own.values_list("run_id", flat=True).union(
        own.values_list("cited_run_id"),
        *(find(project_id, thread_id) for find in run_finders),
    )
