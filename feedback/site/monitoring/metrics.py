"""`/metrics`. The gauges are read from the database; the counts of calls are this process's."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.utils.module_loading import import_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from feedback.access.api import needs
from feedback.client.errors import Unauthorized
from feedback.db.transactions import snapshot
from feedback.domain.actors import Permission
from feedback.log.models import Project
from feedback.records.visibility import require_whole_project
from feedback.site.api import problems
from feedback.site.models import Scheduler
from feedback.site.monitoring import calls
from feedback.work.metrics import Gauge

_MEASURES = (
    "reviews.metrics.measure",
    "feedback.work.metrics.measure",
    "feedback.routing.metrics.measure",
    "notifications.metrics.measure",
)
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_keys = needs(Permission.READ)


@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        is_operator, projects = _projects_for(request)
        with snapshot():
            gauges = [gauge for name in _MEASURES for gauge in import_string(name)(projects)]
            gauges.append(_schedulers())
    except Exception as error:
        return problems.handle(request, error)
    return HttpResponse(_exposition(gauges, with_calls=is_operator), content_type=_CONTENT_TYPE)


def _projects_for(request: HttpRequest) -> tuple[bool, list[Project]]:
    """All of them for the operator's token, and its own for a key."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send a key, in the header `Authorization: Bearer KEY`.")
    if constant_time_compare(secret.strip(), settings.METRICS_TOKEN):
        return True, list(Project.objects.order_by("slug"))
    actor = _keys.authenticate(request, secret)
    require_whole_project(actor, "The metrics")
    return False, [Project.objects.get(pk=actor.project_id)]


def _schedulers() -> Gauge:
    alive = Scheduler.objects.alive().count()
    return Gauge("schedulers", "Schedulers that are alive.", (), {(): alive})


def _exposition(gauges: Sequence[Gauge], *, with_calls: bool) -> bytes:
    """Imported on use: most desks are never scraped."""
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    class Scrape:
        def collect(self) -> Iterator[Any]:
            for gauge in gauges:
                name = f"feedback_desk_{gauge.name}"
                kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
                family = kind(name, gauge.help, labels=gauge.labels)
                for labels, value in gauge.values.items():
                    family.add_metric(labels, value)
                yield family
            if with_calls:  # Calls are counted over all projects together.
                yield from _calls()

    return generate_latest(Scrape())


def _calls() -> Iterator[Any]:
    from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

    labels = ("method", "route")
    counted = CounterMetricFamily(
        "feedback_desk_http_requests", "Calls to this process.", labels=(*labels, "status")
    )
    for (method, route, status), count in calls.counts.copy().items():
        counted.add_metric((method, route, str(status)), count)
    timed = HistogramMetricFamily(
        "feedback_desk_http_request_seconds", "Their durations, waits aside.", labels=labels
    )
    bounds = [*map(str, calls.BUCKETS), "+Inf"]
    for key, taken in calls.durations.copy().items():
        buckets = list(zip(bounds, accumulate(taken.counts.copy()), strict=True))
        timed.add_metric(key, buckets, taken.seconds)
    yield from (counted, timed)
