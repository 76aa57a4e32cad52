"""The console's routes. The API's are in `api`."""

from django.urls import include, path

from feedback.site import health, metrics

urlpatterns = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.metrics),
    path("", include("feedback.access.urls")),
    path("", include("feedback.routing.urls")),
    path("", include("feedback.learning.urls")),
    path("", include("reviews.console.urls")),
    path("", include("reviews.servers.urls")),
    path("", include("notifications.urls")),
]
