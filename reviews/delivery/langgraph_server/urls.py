from django.urls import path

from reviews.delivery.langgraph_server import views

urlpatterns = [
    path("graphs/servers/", views.save, name="save_server"),
    path("graphs/servers/<name>/", views.save, name="server"),
    path("graphs/servers/<name>/remove/", views.remove, name="remove_server"),
]
