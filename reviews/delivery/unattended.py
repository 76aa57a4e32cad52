"""Telling the operator, in the worker's log, of answers that nothing is there to deliver."""

import logging

from django.db.models import Exists

from feedback.domain.actors import SYSTEM
from feedback.log.models import DEFAULT_PROJECT
from reviews.models import Delivery, Resumer

logger = logging.getLogger(__name__)

_MOST_NAMED = 10
_told_of: set[str] = set()


def warn_of_unattended() -> None:
    """Once for each graph, until it has had a resumer again."""
    # The desk's own threads are those of LangGraph Servers, for which there is nothing to start.
    waiting = Delivery.objects.waiting().exclude(thread__owner=SYSTEM)
    stuck = waiting.filter(~Exists(Resumer.objects.for_delivery()))
    graphs = stuck.values_list("project__slug", "thread__graph").distinct()
    resumers = Resumer.objects.alive().values_list("project__slug", "graph")
    resumed = {_as_in_a_spec(*graph) for graph in resumers}
    unattended = {_as_in_a_spec(*graph) for graph in graphs}
    for name in sorted(unattended - _told_of):
        logger.warning(
            "An answer waits for %r, which nothing resumes. Give `serve` or `worker` --graph %r, "
            "or start a runner. Resumed now: %s.",
            name,
            f"{name}=MODULE:ATTR",
            ", ".join(map(repr, sorted(resumed)[:_MOST_NAMED])) or "nothing",
        )
    _told_of.difference_update(resumed - unattended)
    _told_of.update(unattended)


def _as_in_a_spec(project: str, graph: str) -> str:
    return graph if project == DEFAULT_PROJECT else f"{project}/{graph}"
