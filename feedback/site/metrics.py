"""`/metrics`. Each scrape reads the database, so any `serve` process gives the same numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.utils.module_loading import import_string
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from feedback.access.api import KeyAuth
from feedback.client.errors import Unauthorized
from feedback.domain.actors import Permission
from feedback.log.metrics import Gauge
from feedback.log.models import Project
from feedback.log.transactions import snapshot
from feedback.site import problems

_MEASURES = (
    "reviews.metrics.measure",
    "feedback.log.metrics.measure",
    "feedback.routing.metrics.measure",
    "notifications.metrics.measure",
)
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_keys = KeyAuth()


@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        projects = _projects_for(request)
        with snapshot():
            gauges = [gauge for name in _MEASURES for gauge in import_string(name)(projects)]
    except Exception as error:
        return problems.handle(request, error)
    return HttpResponse(_exposition(gauges), content_type=_CONTENT_TYPE)


def _projects_for(request: HttpRequest) -> list[Project]:
    """All of them for the operator's token, and its own for a key."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthorized("Send a key, in the header `Authorization: Bearer KEY`.")
    if constant_time_compare(secret.strip(), settings.METRICS_TOKEN):
        return list(Project.objects.order_by("slug"))
    actor = _keys.authenticate(request, secret)
    actor.require(Permission.READ)
    return [Project.objects.get(pk=actor.project_id)]


def _exposition(gauges: Sequence[Gauge]) -> bytes:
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

    return generate_latest(Scrape())
