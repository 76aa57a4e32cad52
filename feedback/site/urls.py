"""The console's routes. The API's are in `api`."""

from django.urls import include, path

from feedback.access.audit.site import audit_site
from feedback.client.signatures import KEYS_PATH
from feedback.signing.views import jwks
from feedback.site.monitoring import health, metrics

urlpatterns = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.metrics),
    path(KEYS_PATH, jwks, name="jwks"),
    path("admin/", audit_site.urls),
    path("", include("feedback.access.urls")),
    path("", include("feedback.records.erasure.urls")),
    path("", include("feedback.routing.urls")),
    path("", include("feedback.learning.urls")),
    path("", include("feedback.transfer.urls")),
    path("", include("reviews.console.urls")),
    path("", include("reviews.delivery.langgraph_server.views")),
    path("", include("notifications.urls")),
    path("settings/sources/", include("feedback.sources.urls")),
]
