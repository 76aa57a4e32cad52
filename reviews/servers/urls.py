from django.urls import path

from reviews.servers import views

urlpatterns = [
    path("graphs/servers/", views.save, name="save_server"),
    path("graphs/servers/<name>/", views.save, name="server"),
    path("graphs/servers/<name>/remove/", views.remove, name="remove_server"),
]
