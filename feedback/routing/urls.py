from django.urls import path

from feedback.routing import views

urlpatterns = [
    path("settings/routes/", views.routes, name="routes"),
    path("settings/routes/new/", views.new_route, name="new_route"),
    # These are under `named/`, so that a route can be called `new`.
    path("settings/routes/named/<name>/", views.route, name="route"),
    path("settings/routes/named/<name>/remove/", views.remove, name="remove_route"),
]
