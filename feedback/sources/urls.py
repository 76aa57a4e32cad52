from django.urls import path

from feedback.sources import views

urlpatterns = [
    path("", views.sources, name="sources"),
    path("<name>/", views.source, name="source"),
    path("<name>/rotate/", views.rotate, name="rotate_source"),
    path("<name>/remove/", views.remove, name="remove_source"),
]
