"""The console's routes. The API's are in `api`."""

from django.urls import include, path

from feedback.site import health

urlpatterns = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("", include("feedback.access.urls")),
    path("", include("reviews.console.urls")),
    path("", include("reviews.servers.urls")),
]
