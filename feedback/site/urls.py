"""The console's routes. The API's are in `api`."""

from django.urls import path

from feedback.site import health

urlpatterns = [
    path("healthz", health.healthz),
    path("readyz", health.readyz),
]
