"""What "on this thread" means: to its story, its evidence, a search and an erasure alike."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from feedback.client.wire.events import FeedbackTargetType
from feedback.records.models import Event

type RunFinder = Callable[[UUID, str], "QuerySet[Any, Any]"]
type RunLocator = Callable[[UUID, Iterable[str]], dict[str, "RunPlace"]]
run_finders: list[RunFinder] = []
run_locators: list[RunLocator] = []


def on_thread(project_id: UUID, thread_id: str, path: str = "") -> Q:
    """A filter for events or, with a `path` such as `event__`, for rows that lead to one.

    An event is on a thread if it happened there, is aimed at it or is correlated with it. So is one
    that names no thread of its own, and happened in, cites or is aimed at one of the thread's runs.

    A thread's runs are known from its other events and its provenance. So an erasure must take
    what is only on a run before it takes those.
    """
    events = Event.objects.filter(project=project_id)
    runs = runs_on_thread(project_id, thread_id)
    # An agent may call a run `1` on every thread, so an event's own thread outranks its run.
    threadless = events.filter(thread_id=None).exclude(target_type=FeedbackTargetType.THREAD)
    ways = (
        events.filter(thread_id=thread_id),
        events.filter(target_type=FeedbackTargetType.THREAD, target_id=thread_id),
        events.filter(correlation_id=thread_id).exclude(_correlated_by_default(thread_id)),
        threadless.filter(run_id__in=runs),
        threadless.filter(cited_run_id__in=runs),
        threadless.filter(target_type=FeedbackTargetType.RUN, target_id__in=runs),
    )
    # Each part of a union has an index, where `OR` would have the database read every event.
    first, *others = (way.values("pk") for way in ways)
    return Q((f"{path}pk__in", first.union(*others, all=True)))


def correlated_with(event: Event) -> str | None:
    """Its correlation id, where `on_thread` would take that for a thread's."""
    own_ids = {event.run_id, event.checkpoint_id, str(event.id)}
    is_default = event.thread_id is None and event.correlation_id in own_ids
    return None if is_default else event.correlation_id


def _correlated_by_default(name: str) -> Q:
    """With no thread, an event is correlated with its run, its checkpoint or itself."""
    own_ids = Q(run_id=name) | Q(checkpoint_id=name)
    with suppress(ValueError):
        own_ids |= Q(pk=UUID(name))
    return Q(own_ids, thread_id=None)


def runs_on_thread(project_id: UUID, thread_id: str) -> QuerySet[Model, str | None]:
    """The agent's own ids of a thread's runs, with a None if some event names no run."""
    own = Event.objects.filter(project=project_id, thread_id=thread_id)
    return own.values_list("run_id", flat=True).union(
        own.values_list("cited_run_id"),
        *(find(project_id, thread_id) for find in run_finders),
    )


class RunPlace(NamedTuple):
    thread_id: str | None
    continuation_of: str | None


def add_run_finder(finder: RunFinder) -> None:
    """Ask a function, with a project's id and a thread's, for a subquery of that thread's runs."""
    run_finders.append(finder)


def add_run_locator(locator: RunLocator) -> None:
    """Ask a function, with a project's id and some of its runs' ids, where those runs were."""
    run_locators.append(locator)
