from django.urls import path

from feedback.transfer import views

urlpatterns = [
    path("settings/data/", views.transfer, name="transfer"),
    path("settings/data/export/", views.download, name="export"),
    path("settings/data/<uuid:upload_id>/", views.upload, name="upload"),
]
