"""Finding the pages for an id that was typed into a search box, among what the visitor may see."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlencode
from uuid import UUID

from feedback.access.visitors import Visit, url_of
from feedback.client.search_text import unquoted
from feedback.client.wire.events import FeedbackTargetType
from feedback.learning.queries.signals import signals_of
from feedback.provenance.models import Run
from feedback.provenance.queries import runs_of
from feedback.records.queries import MINOR_IDS, events_of, with_minor_id
from reviews.models import Decision, Delivery, Request, Revision
from reviews.queries import requests_of

_INDEXED = ("run_id", "subject_id", "target_id", "correlation_id", "idempotency_key")


@dataclass(frozen=True)
class IdMatch:
    label: str
    url: str


def page_named(term: str, visit: Visit) -> str | None:
    """The page for an id that the desk issued. Such an id names one thing, so no list is shown."""
    try:
        pk = UUID(unquoted(term))
    except ValueError:
        return None
    parts = (m.objects.filter(pk=pk).values("request") for m in (Decision, Delivery, Revision))
    ids = Request.objects.filter(pk=pk).values("pk").union(*parts)
    if request_id := requests_of(visit.actor).filter(pk__in=ids).values_list("pk").first():
        return url_of(visit, "request", *request_id)
    of_signal = signals_of(visit.actor).filter(pk=pk).values_list("event", flat=True)
    if event_id := events_of(visit.actor).filter(pk__in=[pk, *of_signal]).values_list("pk").first():
        return url_of(visit, "event", *event_id)
    return None


def matches_for(term: str, visit: Visit) -> list[IdMatch]:
    """Links for an id that an agent chose.

    Such an id may also be an ordinary word, so the links are offered beside the search results.
    """
    if not term or visit.is_refresh:
        return []
    term = unquoted(term)
    threads = [*_threads(term, visit)]
    # A thread's page already shows the feedback that targets the thread or is correlated with it.
    # But a thread is often named after an order, and the page lacks what targets that order.
    covered = {"target_id", "correlation_id"} if threads else set()
    namesakes = events_of(visit.actor).filter(target_id=term)
    if covered and namesakes.exclude(target_type=FeedbackTargetType.THREAD).exists():
        covered.remove("target_id")
    return threads + [match for name, match in _events(term, visit) if name not in covered]


def _threads(term: str, visit: Visit) -> Iterator[IdMatch]:
    actor = visit.actor
    events = events_of(actor)
    aimed_at_it = events.filter(target_type=FeedbackTargetType.THREAD, target_id=term)
    ways = (events.filter(thread_id=term), aimed_at_it, runs_of(actor).filter(thread_id=term))
    if any(way.exists() for way in ways):
        yield IdMatch("The thread's story", url_of(visit, "thread", term))
    run = runs_of(actor).filter(pk=Run.id_for(actor.project_id, term), thread_id__isnull=False)
    for thread_id in run.values_list("thread_id", flat=True):
        yield IdMatch("The story of the run's thread", url_of(visit, "thread", thread_id))


def _events(term: str, visit: Visit) -> Iterator[tuple[str, IdMatch]]:
    events = events_of(visit.actor).order_by("-position")
    minor = events.filter(with_minor_id(visit.actor.project_id, term))
    held = [*minor.values(*MINOR_IDS)[:1]]
    for name in (*_INDEXED, *(n for row in held for n, value in row.items() if value == term)):
        rows = minor if name in MINOR_IDS else events
        found = list(rows.filter(**{name: term}).values_list("pk", "request")[:2])
        noun = name.removesuffix("_id").replace("_", " ")
        if len(found) > 1:
            url = f"{url_of(visit, 'feedback')}&{urlencode({name: term})}"
            yield name, IdMatch(f"All feedback with this {noun}", url)
        elif found and (request_id := found[0][1]):
            yield (
                name,
                IdMatch(f"The request with this {noun}", url_of(visit, "request", request_id)),
            )
        elif found:
            yield (
                name,
                IdMatch(f"The feedback with this {noun}", url_of(visit, "event", found[0][0])),
            )
